"""A run has too many rows to make or delete in one transaction, during which saves would wait.

So that is done in many, while the run belongs to no project and nothing lists or scores it. Its dataset still says
whose it is. One that is being made joins its project in the last transaction. One that is archived is to be deleted.
"""

from django.db import transaction
from django.db.models import QuerySet

from reviews.core import bulk, deleting
from reviews.core.turns import in_turns
from reviews.models import Item, Project, Response, Run

RESPONSES_A_TURN = 100


def of(project: Project) -> QuerySet[Run]:
    return Run.objects.filter(project=None, dataset__project=project)


def is_self_contained(run: Run) -> bool:
    """Whether all its conversations and criteria are its dataset's, so that none goes with it."""
    return bool(run.dataset_id) and not Item.objects.filter(response__run=run, rubric_item=None).exists()


def discard(runs: QuerySet[Run]) -> None:
    """They are gone at once for every reader. `undoing.clear_away` then deletes their rows."""
    runs.update(project=None, is_archived=True, carried_from=None)


def discarded(project: Project) -> QuerySet[Run]:
    return of(project).filter(is_archived=True)


def empty(runs: QuerySet[Run]) -> None:
    """Delete their responses, with all that is on them. Any number of processes may be at this."""
    for ids in in_turns(sorted(bulk.ids_of(Response.objects.filter(run__in=runs))), RESPONSES_A_TURN):
        with transaction.atomic():
            Run.bump_revision(bulk.ids_of(runs))  # so that they take turns
            deleting.purge(Response.objects.filter(pk__among=ids))
