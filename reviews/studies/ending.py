"""Closing a study, by hand or because it has stopped itself, and opening it again."""

from collections.abc import Collection
from itertools import chain

from django.db import transaction
from django.db.models import F, Q

from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.models import Project, Purpose, Study, StudyQuestion, User
from reviews.people import audit
from reviews.studies import progress, routing

Ending = Study.Ending
CAUSES = {
    Ending.SETTLED: "its question is settled",
    Ending.DISCORD: "its physicians agree too little with each other to test any grader",
    Ending.ARCHIVED: "a run or a dataset that it needs was archived",
    Ending.BUDGET: "its budget is spent",
    Ending.EXHAUSTED: "all its responses have been graded",
}


@transaction.atomic
def set_open(study: Study, *, is_open: bool, actor: User) -> None:
    study.project.bump_revision()
    if is_open and progress.is_over_budget(study):
        raise UserError("This study has spent its budget. Edit it to raise that, and it will open again.")
    is_ending_a_pause = not is_open and Study.objects.get(pk=study.pk).is_paused
    changing = Study.objects.filter(pk=study.pk).exclude(Q() if is_ending_a_pause else Q(is_open=is_open))
    if changing.update(is_open=is_open, is_archived=False, ending="", is_ending_untold=False):
        if is_open:  # it is to be settled afresh
            study.cases.filter(was_done_when_settled=True).update(was_done_when_settled=False)
        audit.record(study.project, actor, f"{'Reopened' if is_open else 'Closed'} the study “{study}”")


def resume_if_able(study: Study, *, actor: User) -> None:
    """Once it has been given what it stopped for want of."""
    if study.is_paused and what_it_lacks(study) is None:
        set_open(study, is_open=True, actor=actor)


def what_it_lacks(study: Study) -> Study.Ending | None:
    """Why it cannot go on, whatever its labels say."""
    if progress.is_over_budget(study):
        return Ending.BUDGET
    has_room = routing.with_room(study).exists()
    is_archived = Q(response__run__is_archived=True) | Q(response__run__dataset__is_archived=True)
    # One run of a pair is no use without the other.
    if (study.question == StudyQuestion.BETTER or not has_room) and study.cases.filter(
        is_archived, open_slots__gt=0
    ).exists():
        return Ending.ARCHIVED
    return Ending.EXHAUSTED if not has_room and progress.is_complete(study) else None


@transaction.atomic
def stop(study: Study, ending: Study.Ending, settled_on: Collection[int] = ()) -> None:
    """`settled_on` has the ids of the responses that settled it.

    If anyone has changed the project since the study was read, it is left for the next look.
    """
    project = study.project
    if not Project.objects.filter(pk=project.pk, revision=project.revision).update(revision=F("revision") + 1):
        return
    Study.objects.filter(pk=study.pk).update(is_open=False, ending=ending, is_ending_untold=True)
    study.cases.filter(purpose=Purpose.GRADING, response__among=settled_on).update(was_done_when_settled=True)
    audit.record(project, None, f"The study “{study}” stopped, since {CAUSES[ending]}", subject=audit.AUTOMATIC)


def overrun(study: Study) -> tuple[int, ...]:
    """The ids of the responses that were completed after it was found to be settled."""
    if not (earlier := bulk.ids_of(study.cases.filter(was_done_when_settled=True), "response")):
        return ()
    return tuple(sorted(set(chain(*progress.completed(study))) - earlier))
