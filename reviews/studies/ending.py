"""Closing a study, by hand or because it has stopped itself, and opening it again."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import F

from reviews.core.errors import UserError
from reviews.models import Project, Purpose, Study, User
from reviews.people import audit
from reviews.studies import progress, routing

Ending = Study.Ending
STOPPED_ITSELF = "stopped itself"
CAUSES = {
    Ending.SETTLED: "its question is settled",
    Ending.BUDGET: "its budget is spent",
    Ending.EXHAUSTED: "all its responses have been graded",
}


@transaction.atomic
def set_open(study: Study, *, is_open: bool, actor: User) -> None:
    study.project.bump_revision()
    if is_open and progress.is_over_budget(study):
        raise UserError("This study has spent its budget. Edit it to raise that, and it will open again.")
    changing = Study.objects.filter(pk=study.pk).exclude(is_open=is_open)
    if changing.update(is_open=is_open, is_archived=False, ending="", is_ending_untold=False):
        audit.record(study.project, actor, f"{'Reopened' if is_open else 'Closed'} the study “{study}”")


def resume_if_able(study: Study, *, actor: User) -> None:
    """Once it has been given what it stopped for want of."""
    was_short = not study.is_open and study.ending in (Ending.BUDGET, Ending.EXHAUSTED)
    if was_short and not progress.is_over_budget(study) and routing.with_room(study).exists():
        set_open(study, is_open=True, actor=actor)


def what_it_lacks(study: Study) -> Study.Ending | None:
    """Why it cannot go on, whatever its labels say."""
    if progress.is_over_budget(study):
        return Ending.BUDGET
    return Ending.EXHAUSTED if not routing.with_room(study).exists() and progress.is_complete(study) else None


@transaction.atomic
def stop(study: Study, ending: Study.Ending, settled_on: Collection[int] = ()) -> None:
    """`settled_on` has the ids of the responses that settled it.

    If anyone has changed the project since the study was read, it is left for the next look.
    """
    project = study.project
    if not Project.objects.filter(pk=project.pk, revision=project.revision).update(revision=F("revision") + 1):
        return
    Study.objects.filter(pk=study.pk).update(is_open=False, ending=ending, is_ending_untold=True)
    study.cases.filter(was_done_when_settled=True).update(was_done_when_settled=False)
    study.cases.filter(purpose=Purpose.GRADING, response__among=settled_on).update(was_done_when_settled=True)
    audit.record(project, None, f"The study “{study}” stopped, since {CAUSES[ending]}", subject=STOPPED_ITSELF)


def overrun(study: Study) -> tuple[int, ...]:
    """The ids of the responses that were finished after it was found to be settled."""
    if not study.cases.filter(was_done_when_settled=True).exists():
        return ()
    later = progress.finished(study).filter(case__was_done_when_settled=False)
    return tuple(sorted(set(later.values_list("response", flat=True))))
