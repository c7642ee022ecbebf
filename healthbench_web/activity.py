"""Where each entry of the recent activity can be undone."""

from collections.abc import Iterable

from grading.housekeeping.kinds import KEEPERS
from grading.rendering import links
from grading.rendering.links import Url
from reviews.curation import mass_edits
from reviews.models import AuditEvent, Membership, Withdrawal
from reviews.people import access


def with_undo(member: Membership, newest_first: Iterable[AuditEvent]) -> list[tuple[AuditEvent, Url]]:
    """Only the last change to a thing is offered."""
    listed, seen = [], set()
    for event in newest_first:
        target = event.target_kind, event.target_id
        listed.append((event, "" if target in seen else _page(member, event)))
        seen.add(target)
    return listed


def _page(member: Membership, event: AuditEvent) -> Url:
    project, kind, pk = member.project, event.target_kind, event.target_id or 0
    if keeper := KEEPERS.get(kind):
        is_there = access.allows(member, keeper.right) and keeper.every(project).filter(pk=pk).exists()
        return links.to(project, f"manage-{kind}", pk) if is_there else ""
    if kind == "import" and project.imports.filter(pk=pk, undone=None).exists():
        return links.to(project, "import", pk)
    if kind == "setaside" and project.set_asides.in_force().filter(pk=pk).exists():
        return links.to(project, "set-aside")
    if kind == "withdrawal" and (withdrawal := Withdrawal.objects.filter(pk=pk).first()):
        return links.to(project, "conversation", withdrawal.conversation_id)
    if kind == "edit" and mass_edits.standing(event).exists():
        return links.to(project, "mass-edit", event.pk)
    return ""
