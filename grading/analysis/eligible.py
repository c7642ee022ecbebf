"""The responses that a study could ask about, which are kept run by run since a project may have millions of items."""

from grading.analysis import caching, loading, scored
from reviews.datasets import rubrics
from reviews.models import Criteria, Project, Run
from reviews.studies import fitting
from reviews.studies.fitting import Need
from reviews.studies.pools import Ints


def reader(project: Project) -> fitting.RunReader:
    # A criterion that is given a name is no longer case-specific, and no run changes with that.
    named = list(rubrics.named_or_scaled(project))

    def read(run: Run, need: Need | None) -> Ints:
        return _read_run(run, need, named if need and need.criteria == Criteria.SPECIFIC else [])

    return read


def _revisions(run: Run) -> object:
    """A run without a dataset holds what came with labels, and may lose it to any other run's import."""
    return caching.of_run(run) if run.dataset_id else (caching.of_run(run), caching.of_project(run.project))


@caching.cached(_revisions)
def _read_run(run: Run, need: Need | None, _named: list[int]) -> Ints:
    return fitting.read_run(run, need)


def prepare(project: Project) -> None:
    """For a study in the free form, and for a test of any grader."""
    read, kinds = reader(project), loading.kinds_of_criteria(project)
    for run in project.runs.listed():
        read(run, Need(Criteria.ALL))
        for kind in kinds:
            for grader_id in None, *(grader.pk for grader in scored.graders_of(run)):
                read(run, Need(kind, grader_id=grader_id))
