"""Faults that physicians have reported."""

from django.db import transaction
from django.db.models import QuerySet

from reviews.models import Flag, Project, User
from reviews.people import audit


def unresolved(project: Project) -> QuerySet[Flag]:
    return Flag.objects.filter(rater__project=project, is_resolved=False)


@transaction.atomic
def resolve(project: Project, flag_id: int, *, actor: User) -> None:
    """One for patient details ends only when its conversation is erased or released."""
    project.bump_revision()
    if unresolved(project).filter(pk=flag_id, is_about_patient=False).update(is_resolved=True):
        audit.record(project, actor, "Marked a flag as dealt with")
