"""The audit log. Each write action takes its actor, and records here what they did."""

from datetime import timedelta
from typing import Any

from django.db.models import Case, Model, QuerySet, TextField, Value, When
from django.db.models.functions import Concat
from django.utils import timezone

from reviews.models import AuditEvent, Edit, Flag, Membership, Project, User

# A script that reads one address over and over leaves one entry in this time.
SAME_READ = timedelta(minutes=10)
# The subject of sign-ins, reads and downloads, which change nothing in the project.
ACCESS = "access"
# That of a project's deletion, which outlasts the project.
DELETED = "deleted"
# That of what the site did of its own accord, and who is then said to have done it.
AUTOMATIC, THE_SITE = "automatic", "The site"


def record(
    project: Project, actor: User | None, description: str, *, subject: str = "", target: Model | None = None
) -> AuditEvent:
    """No actor means the operator, at the command line. `target` is what it made or changed, if that can be undone."""
    named = {"target_kind": target._meta.model_name, "target_id": target.pk} if target else {}
    return project.audit_events.create(actor=actor, subject=subject, description=description, **named)


def record_read(reader: Membership, description: str) -> None:
    latest = reader.project.audit_events.order_by("-pk").values_list("actor", "description", "created")[:20]
    since = timezone.now() - SAME_READ
    if (reader.user_id, description) not in [(actor, text) for actor, text, created in latest if created > since]:
        record(reader.project, reader.user, description, subject=ACCESS)


def record_for_account(user: User, description: str) -> None:
    """In each project that they are in just now, where it stays if they leave."""
    project_ids: list[int | None] = list(user.memberships.filter(is_active=True).values_list("project", flat=True))
    for project_id in project_ids or [None]:
        AuditEvent.objects.create(project_id=project_id, actor=user, subject=ACCESS, description=description)


def latest_changes(project: Project) -> QuerySet[AuditEvent]:
    return project.audit_events.exclude(subject=ACCESS).select_related("actor").order_by("-pk")


def of(project: Project) -> QuerySet[Any, Any]:
    """When, who and what, newest first."""
    # An edit is its own record, so that no way of making one can leave it out.
    words = Value("Changed the rubric of “"), "after__conversation__prompt_id", Value("” in "), "dataset__name"
    flagged = Flag.objects.withholding().values("conversation")
    edits = (
        Edit.objects.filter(dataset__project=project)
        .exclude(after__conversation__in=flagged)
        .annotate(what=Concat(*words, Value(": "), "reason", output_field=TextField()))
    )
    who = Case(When(subject=AUTOMATIC, then=Value(THE_SITE)), default="actor__email", output_field=TextField())
    return (
        project.audit_events.values_list("created", who, "description")
        .union(edits.values_list("created", "author__member__user__email", "what"), all=True)
        .order_by("-created")
    )
