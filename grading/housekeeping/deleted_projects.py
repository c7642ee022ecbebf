"""A project has too many rows to delete in one transaction, during which other projects' saves would wait.

So it is first put out of everyone's reach, and `Project.objects` leaves it out. Its rows then go in turns.
"""

import math
import time
from itertools import chain

from django.db import transaction
from django.db.models import F, Model, QuerySet

from grading.models import Job
from reviews.core import bulk, deleting
from reviews.core.turns import in_turns
from reviews.datasets import detached
from reviews.models import Conversation, Image, Project, Response

# Fewer than usual, since their rows are large.
ROWS_A_TURN: dict[type[Model], int] = {Image: 10, Conversation: 500, Response: 500}
# How long whoever deletes it waits for its rows to go.
SECONDS_TO_WAIT = 20


def every() -> QuerySet[Project]:
    return Project._base_manager.filter(is_deleted=True)


def discard(project: Project) -> None:
    """Nobody and nothing can reach it any more, and its slug is free."""
    deleting.purge(project.members.all())
    deleting.purge(project.tokens.all())
    project.trials.update(is_archived=True, token_digest="")
    project.jobs.filter(state__in=Job.ACTIVE).update(state=Job.State.CANCELLED)
    # No slug that a person can give has a space.
    Project.objects.filter(pk=project.pk).update(is_deleted=True, is_archived=True, slug=f"deleted {project.pk}")


def clear_away(project: Project, *, seconds: float = math.inf) -> None:
    """The worker does whatever is left after that time."""
    deadline = time.monotonic() + seconds
    row = every().filter(pk=project.pk)
    # Responses go first, or else a rater's judgments or an import's items would all be listed at once.
    runs = bulk.ids_of(project.runs.all()) | bulk.ids_of(detached.of(project))
    starts = [*(Response.objects.filter(run=run) for run in sorted(runs)), row]
    parts = chain.from_iterable(deleting.in_parts(rows, ROWS_A_TURN) for rows in starts)
    for (part,) in in_turns(parts, 1):
        with transaction.atomic():
            row.update(revision=F("revision") + 1)  # which tells the worker that somebody is at it
            deleting.purge(part)
        if time.monotonic() > deadline:
            return
