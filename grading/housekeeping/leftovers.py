"""What the worker clears up: old uploads, rows that a killed process left hidden, and the traces of erased text.

It also keeps the disk's ballast.
"""

from collections.abc import Callable

from grading.housekeeping import deleted_projects, traces
from grading.jobs.chores import Routine
from reviews.core import disk
from reviews.datasets import detached, hidden_lines
from reviews.exchange import undoing, uploads
from reviews.models import HiddenLine, Project, Run
from reviews.studies import detached_studies

LOOK_EVERY = 60.0
# By id.
Revisions = dict[int, int]


def routine() -> Routine:
    return Routine(
        {
            "tend the ballast": disk.tend_ballast,
            "clear old uploads": uploads.sweep,
            "clear hidden runs": _remembering(clear_runs),
            "clear hidden lines": _remembering(clear_lines),
            "clear hidden studies": _remembering(clear_studies),
            "clear deleted projects": _remembering(clear_projects),
            "clear the traces of erased text": traces.clear_if_due,
        },
        LOOK_EVERY,
    )


def _remembering(look: Callable[[Revisions], Revisions]) -> Callable[[], None]:
    """Each look is given what the one before returned."""
    revisions: Revisions = {}

    def look_again() -> None:
        nonlocal revisions
        revisions = look(revisions)

    return look_again


def clear_runs(earlier: Revisions) -> Revisions:
    """A run that is being made, and has not grown since the last look, never will. Returns this look's revisions."""
    runs = Run.objects.filter(project=None)
    for pk, revision in earlier.items():
        detached.discard(runs.filter(pk=pk, revision=revision))
    for project in Project.objects.filter(pk__in=runs.values("dataset__project")):
        undoing.clear_away(project)
    return dict(runs.values_list("pk", "revision"))


def clear_lines(earlier: Revisions) -> Revisions:
    """The same for a line that was joining or leaving a checklist."""
    for pk, revision in earlier.items():
        stalled = HiddenLine.objects.filter(pk=pk, revision=revision)
        stalled.update(is_discarded=True)
        for project in Project.objects.filter(pk__in=stalled.values("line__criterion__project")):
            hidden_lines.clear_away(project)
    return dict(HiddenLine.objects.values_list("pk", "revision"))


def clear_studies(earlier: Revisions) -> Revisions:
    """The same for a study that was being opened or deleted. Its number of cases stands for a revision."""
    studies = detached_studies.every()
    for study in studies.filter(pk__in=earlier):
        if study.cases.count() == earlier[study.pk]:
            studies.filter(pk=study.pk).update(is_archived=True)
            detached_studies.clear_away(study.pk)
    return {study.pk: study.cases.count() for study in studies}


def clear_projects(earlier: Revisions) -> Revisions:
    """The same for a project that was being deleted."""
    for pk, revision in earlier.items():
        for project in deleted_projects.every().filter(pk=pk, revision=revision):
            deleted_projects.clear_away(project)
    return dict(deleted_projects.every().values_list("pk", "revision"))
