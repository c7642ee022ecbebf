"""How much a grader has done and has left, which is kept run by run since a project may have millions of items."""

import numpy as np
from django.db.models import Count

from grading.analysis import caching, loading
from grading.graders import definitions, grading
from grading.graders.work import Extent, unjudged
from grading.llm.estimates import CostEstimate
from grading.models import Grader
from grading.stats.arrays import Ints
from reviews import judgments
from reviews.core import bulk
from reviews.datasets import detached
from reviews.models import Judgment, Project, Rater, Run

# In place of a grader's id: one that has judged nothing.
NOBODY = 0


@caching.cached(lambda grader: (caching.of_project(grader.project), grader.revision))
def verdict_count(grader: Rater) -> int:
    """By subtraction, which reads only indexes."""
    ties = judgments.ties(grader.project).filter(rater=grader)
    unseen = judgments.verdicts(grader).filter(item__response__run__among=bulk.ids_of(detached.of(grader.project)))
    with bulk.snapshot():
        return Judgment.objects.filter(rater=grader).count() - ties.count() - unseen.count()


def estimate(project: Project, spec: grading.GradeSpec) -> CostEstimate | None:
    """What `grading.estimate` gives, but sooner for all items of all runs."""
    if spec.extent != Extent():
        return grading.estimate(project, spec)
    members = [member.pk for member in definitions.members(Grader.objects.get(pk=spec.grader))]
    left = [
        _left(run, member if member in _judges(run) else NOBODY) for run in project.runs.listed() for member in members
    ]
    responses, counts = np.hstack([np.empty((2, 0), np.int64), *left])
    return grading.estimate(project, spec, (np.unique(responses).tolist(), int(counts.sum())))


def prepare(run: Run) -> None:
    for grader_id in NOBODY, *_judges(run):
        _left(run, grader_id)


@caching.cached(caching.of_run)
def _judges(run: Run) -> set[int]:
    """The ids of the models that have judged any of it."""
    models = bulk.ids_of(run.project.raters.filter(method=Rater.Method.MODEL))
    if not models:
        return set()
    on_run = Judgment.objects.filter(judgments.is_on_run(run), assignment=None)
    return {pk for pk in models if on_run.filter(rater=pk).exists()}


@caching.cached(caching.of_run)
def _left(run: Run, grader_id: int) -> Ints:
    """The ids of the responses that have items for it to judge, and how many each has."""
    items = Extent(run=run.pk).items(run.project)
    counts = (unjudged(items, grader_id) if grader_id else items).values_list("response").annotate(n=Count("pk"))
    return np.array([loading.integers(column) for column in loading.transposed(counts, 2)])
