"""What the worker clears up: old uploads, rows that a killed process left hidden, and the traces of erased text.

It also keeps the disk's ballast.
"""

from grading.housekeeping import traces
from grading.jobs.chores import Routine
from reviews.core import disk
from reviews.datasets import detached
from reviews.exchange import undoing, uploads
from reviews.models import Project, Run

LOOK_EVERY = 60.0


def routine() -> Routine:
    revisions: dict[int, int] = {}

    def clear_stalled_runs() -> None:
        nonlocal revisions
        revisions = clear_runs(revisions)

    return Routine(
        {
            "tend the ballast": disk.tend_ballast,
            "clear old uploads": uploads.sweep,
            "clear hidden runs": clear_stalled_runs,
            "clear the traces of erased text": traces.clear_if_due,
        },
        LOOK_EVERY,
    )


def clear_runs(earlier: dict[int, int]) -> dict[int, int]:
    """A run that is being made, and has not grown since the last look, never will. Returns this look's revisions."""
    runs = Run.objects.filter(project=None)
    for pk, revision in earlier.items():
        detached.discard(runs.filter(pk=pk, revision=revision))
    for project in Project.objects.filter(pk__in=runs.values("dataset__project")):
        undoing.clear_away(project)
    return dict(runs.values_list("pk", "revision"))
