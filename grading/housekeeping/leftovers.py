"""What the worker clears up: old uploads, rows that a killed process left hidden, and the traces of erased text."""

import logging
import threading

from django.db import connection

from grading.housekeeping import traces
from reviews.datasets import detached
from reviews.exchange import undoing, uploads
from reviews.models import Project, Run

logger = logging.getLogger(__name__)
LOOK_EVERY = 60.0


def keep_clearing(stop: threading.Event) -> None:
    revisions: dict[int, int] = {}
    while not stop.wait(LOOK_EVERY):
        try:
            uploads.sweep()
            revisions = clear_runs(revisions)
            traces.clear_if_due()
        except Exception as error:  # the next round tries again
            logger.warning("Could not clear leftovers: %s", type(error).__name__)
            connection.close()


def clear_runs(earlier: dict[int, int]) -> dict[int, int]:
    """A run that is being made, and has not grown since the last look, never will. Returns this look's revisions."""
    runs = Run.objects.filter(project=None)
    for pk, revision in earlier.items():
        detached.discard(runs.filter(pk=pk, revision=revision))
    for project in Project.objects.filter(pk__in=runs.values("dataset__project")):
        undoing.clear_away(project)
    return dict(runs.values_list("pk", "revision"))
