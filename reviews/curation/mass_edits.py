"""Changing many rubrics at one press, and undoing that at one press."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, QuerySet

from reviews.core import bulk
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.core.records import digest
from reviews.curation import editing, withdrawing
from reviews.datasets import conversations, rubrics, versions
from reviews.models import AuditEvent, Criterion, Edit, Entry, Membership, RubricItem
from reviews.people import audit

MAX_OFFERED = 20
Found = list[tuple[int, int | None]]


class Plan(NamedTuple):
    proposals: list[editing.Proposal]
    # How many rubrics keep the criterion, since without it they would have no positive points.
    kept: int

    @property
    def fingerprint(self) -> str:
        return digest([(one.base_id, [tuple(line) for line in one.lines]) for one in self.proposals])


def criteria_in(found: Found, words: Sequence[str]) -> list[tuple[Criterion, int]]:
    """Those of the found rubrics that hold every word, the most used first, each with its number of rubrics."""
    lines = RubricItem.objects.filter(rubric__among=[rubric for _, rubric in found if rubric])
    uses = lines.values_list("criterion").annotate(n=Count("rubric", distinct=True)).order_by("-n", "criterion")
    offered = dict(islice(_holding(uses.iterator(), words), MAX_OFFERED))
    criteria = Criterion.objects.in_bulk(offered)
    return [(criteria[pk], count) for pk, count in offered.items()]


def _holding(uses: Iterable[tuple[int, int]], words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Of criteria's ids and counts, in their order. Texts are read only as far as the caller goes."""
    for chunk in bulk.chunks(uses, 1000):
        texts = dict(Criterion.objects.filter(pk__among=dict(chunk)).values_list("pk", "text"))
        yield from ((pk, count) for pk, count in chunk if all(word in texts[pk].casefold() for word in words))


def plan(found: Found, criterion: Criterion, new_text: str) -> Plan:
    """No text means that the criterion is removed."""
    having = RubricItem.objects.filter(criterion=criterion, rubric__among=[rubric for _, rubric in found if rubric])
    having = having.exclude(rubric__conversation__in=conversations.withheld(criterion.project_id))
    lines, old_text = rubrics.lines_by_rubric(bulk.ids_of(having, "rubric")), criterion.text
    proposals = []
    for conversation, rubric in found:
        if rubric in lines:
            changed = [
                line._replace(criterion=new_text) if line.criterion == old_text else line for line in lines[rubric]
            ]
            left = [line for line in changed if line.criterion]
            if rubrics.may_replace(left, lines[rubric]):
                proposals.append(
                    editing.Proposal(conversation, rubric, left, [(old_text, new_text)] if new_text else [])
                )
    return Plan(proposals, len(lines) - len(proposals))


@transaction.atomic
def save_together(
    author: Membership, name: str, proposals: Sequence[editing.Proposal], *, reason: str
) -> AuditEvent | None:
    """Returns the entry of the audit log by which they are undone, unless nothing has changed."""
    edits = editing.save(author, name, proposals, reason=reason)
    if not edits:
        return None
    description = f"Changed {counted(len(edits), 'rubric')} of {name} together"
    event = audit.record(author.project, author.user, description, target=edits[0])
    Edit.objects.filter(pk__among=[edit.pk for edit in edits]).update(event=event)
    return event


def standing(event: AuditEvent) -> QuerySet[Edit]:
    """Its edits whose rubrics have not been changed again."""
    first = event.edits.select_related("dataset").first()
    newest = versions.newest(first.dataset.project, first.dataset.name) if first else None
    return event.edits.filter(after__in=Entry.objects.filter(dataset=newest).values("rubric"))


@transaction.atomic
def undo(event: AuditEvent, author: Membership) -> int:
    """As further edits. A conversation that they brought is withdrawn. Returns how many rubrics went back."""
    project = author.project
    project.bump_revision()
    edits = list(
        standing(event).exclude(after__conversation__in=conversations.withheld(project)).select_related("after")
    )
    if not edits:
        raise UserError("Each of these rubrics has been changed again since, so nothing was undone.")
    name, reason = edits[0].dataset.name, f"Undid “{edits[0].reason[:200]}”"
    lines = rubrics.lines_by_rubric(edit.before_id for edit in edits if edit.before_id)
    back = [
        editing.Proposal(edit.after.conversation_id, edit.after_id, lines[edit.before_id])
        for edit in edits
        if edit.before_id
    ]
    editing.save(author, name, back, reason=reason)
    withdrawing.take_out(project, name, [edit.after.conversation_id for edit in edits if not edit.before_id], reason)
    audit.record(project, author.user, f"Undid a change to {counted(len(edits), 'rubric')} of {name}")
    return len(edits)
