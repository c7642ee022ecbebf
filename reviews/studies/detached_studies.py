"""A study of every response has too many cases to add or delete in one transaction, during which saves would wait.

So that is done in many, while the study is closed and belongs to no project. One that is being opened joins its
project in the last transaction. One that is archived is to be deleted.
"""

from collections.abc import Container, Mapping, Sequence

from django.db import transaction
from django.db.models import QuerySet

from reviews.core import bulk, deleting, disk
from reviews.core.errors import UserError
from reviews.core.turns import in_turns
from reviews.models import Assignment, Case, Enrolment, Project, ReadingTime, Response, SetAside, Study
from reviews.studies.candidates import Candidate, insert_cases

CASES_A_TURN = 1000
INTERRUPTED = "Its responses changed meanwhile, so the study was not opened. Try again."


def every() -> QuerySet[Study]:
    return Study.objects.filter(project=None)


def begin(like: Study) -> Study:
    """It has only what its cases are made from."""
    return Study.objects.create(is_open=False, selection=like.selection, per_response=like.per_response)


def fill(
    study: Study,
    project: Project,
    pool: Sequence[Candidate],
    item_ids: Mapping[int, list[int]],
    *,
    start: int,
    unasked: Container[int],
) -> None:
    """As `insert_cases`, in turns."""
    for part in in_turns(pool, CASES_A_TURN):
        with disk.sparing_reserve(), transaction.atomic():
            project.lock()
            hold(study)
            if Response.objects.filter(pk__among=[one.response_id for one in part]).count() < len(part):
                raise UserError(INTERRUPTED)
            insert_cases(study, part, item_ids, start=start, unasked=unasked)
        start += len(part)
    bulk.refresh_statistics(Case)


def hold(study: Study) -> None:
    """Inside a transaction, during which nobody can discard it."""
    if not every().filter(pk=study.pk, is_archived=False).update(is_archived=False):
        raise UserError(INTERRUPTED)


def discard(study: Study) -> None:
    """It is gone at once for every reader, with all but its cases. `clear_away` then deletes those."""
    deleting.purge(Assignment.objects.filter(case__study=study))
    for model in Enrolment, ReadingTime, SetAside:
        deleting.purge(model.objects.filter(study=study))
    closed = {"is_open": False, "is_archived": True, "is_ending_untold": False}
    Study.objects.filter(pk=study.pk).update(project=None, grader=None, physician=None, **closed)


def clear_away(study_id: int) -> None:
    """If it is discarded. Any number of processes may be at this."""
    for (part,) in in_turns(deleting.in_parts(every().filter(pk=study_id, is_archived=True), {}), 1):
        with transaction.atomic():
            deleting.purge(part)
