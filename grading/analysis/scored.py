"""A run's responses with their scores under one grader, as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson
from django.db.models import Count, QuerySet

from grading.analysis import caching, loading
from grading.analysis.loading import Facet
from grading.stats import scores
from grading.stats.arrays import MISSING, Bools, Floats, Ints, ratio, sum_by
from reviews import judgments
from reviews.core import bulk
from reviews.datasets import checklists
from reviews.judgments import graders
from reviews.models import Dataset, Item, Project, Rater, Response, RubricItem, Run

# For each tag on a criterion: the ids of the responses that have a score over that tag's criteria, and those scores.
ByTag = dict[str, tuple[Ints, Floats]]


@dataclass(frozen=True)
class Lines:
    """A row for each item that bears on a response's score, in the order of their ids."""

    ids: Ints
    # The response's row.
    response: Ints
    rubric_item: Ints
    criterion: Ints
    points: Floats
    tags: Facet
    # The highest level of its scale.
    top: Ints

    def shares(self, levels: Ints) -> Floats:
        """How far up its scale each is, or `MISSING`."""
        return np.where(levels == MISSING, MISSING, levels / self.top)

    def met_by(self, rater: Rater | None) -> Floats:
        """The mean of `shares` over each one's judgments."""
        given = loading.given_on(self.ids, rater)
        size = len(self.ids)
        means = ratio(sum_by(given.row, given.level, size), np.bincount(given.row, minlength=size) * self.top)
        return np.nan_to_num(means, nan=MISSING)


@dataclass(frozen=True, eq=False)
class RunScores:
    """A row for each response, in the order of their ids."""

    ids: Ints
    conversation_id: Ints
    length: Ints
    # NaN if a verdict is missing, or if the rubric has no positive points.
    score: Floats
    # With the missing verdicts at their worst and at their best.
    worst: Floats
    best: Floats

    @property
    def incomplete(self) -> int:
        return int((np.isnan(self.score) & ~np.isnan(self.worst)).sum())

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The run's score with its missing verdicts at their worst, and at their best."""
        low, high = scores.run_score(self.worst), scores.run_score(self.best)
        return None if low is None or high is None else (low, high)

    def to(self, conversation_ids: Ints) -> "RunScores":
        """Only the responses to these conversations."""
        return self.where(np.isin(self.conversation_id, conversation_ids))

    def where(self, rows: Bools) -> "RunScores":
        return RunScores(*(column[rows] for column in vars(self).values()))

    def within(self, dataset: Dataset | None, subgroup: str = "") -> "RunScores":
        return self.to(loading.conversation_ids(dataset, subgroup)) if dataset else self

    def aligned(self, ids: Ints, values: Floats) -> Floats:
        """The values of the responses with these ids, in their rows; NaN in the others."""
        found, is_here = np.full(len(self.ids), np.nan), np.isin(ids, self.ids)
        found[np.searchsorted(self.ids, ids[is_here])] = values[is_here]
        return found


@dataclass(frozen=True)
class GradedRun:
    """All that a run's scores are computed from. It is many times their size, so it is never cached."""

    ids: Ints
    conversation_id: Ints
    length: Ints
    lines: Lines
    # For each line, how far it is met, or `MISSING`.
    verdicts: Floats

    @classmethod
    def read(cls, run: Run, grader: Rater | None) -> "GradedRun":
        ids, conversation, length, lines = load_lines(run)
        return cls(ids, conversation, length, lines, lines.met_by(grader))

    def scored(self) -> RunScores:
        readings = self.verdicts, *scores.extreme_verdicts(self.lines.points, self.verdicts)
        plain, worst, best = (score(self.lines, verdicts, len(self.ids)) for verdicts in readings)
        return RunScores(self.ids, self.conversation_id, self.length, plain, worst, best)

    def by_tag(self) -> ByTag:
        lines, size, found = self.lines, len(self.ids), {}
        is_scored = ~np.isnan(score(lines, self.verdicts, size))
        for tag, has_it in tag_masks(lines.tags).items():
            values = scores.response_scores(lines.response[has_it], lines.points[has_it], self.verdicts[has_it], size)
            rows = is_scored & ~np.isnan(values)
            found[tag] = self.ids[rows], values[rows]
        return found


def load_lines(run: Run) -> tuple[Ints, Ints, Ints, Lines]:
    """The responses' ids, conversation ids and lengths, and their rubric items."""
    ids, conversation, length = loading.by_id(run.responses.all(), "conversation", "length")
    # Bounded by the responses just read, since a job may be adding more.
    items = Item.objects.filter(response__run=run, response__lte=ids.max(initial=0))
    return ids, conversation, length, _lines(run, ids, items)


def lines_on(run: Run, response_ids: Ints) -> Lines:
    """Of some of its responses, whose ids are in order."""
    return _lines(run, response_ids, Item.objects.filter(response__among=response_ids))


def _lines(run: Run, response_ids: Ints, items: QuerySet[Item]) -> Lines:
    with_points = _but_pointless(items.filter(rubric_item__isnull=False), run)
    item, response, rubric_item = loading.by_id(with_points, "response", "rubric_item")
    # Samples of one conversation share their rubric items, which are read once.
    distinct, line = np.unique(rubric_item, return_inverse=True)
    criterion, points, tags = _rubric_items(run.project, distinct)
    return Lines(
        item,
        np.searchsorted(response_ids, response),
        distinct[line],
        criterion[line],
        points[line],
        tags.at(line),
        loading.tops(criterion, run.project)[line],
    )


@caching.cached(caching.of_project)
def _rubric_items(project: Project, ids: Ints) -> tuple[Ints, Floats, Facet]:
    """Their criteria, points and tags. The runs of one dataset all ask for the same ones."""
    rows = RubricItem.objects.filter(pk__among=ids).order_by("pk")
    criterion, points, tags = loading.transposed(
        rows.values_list("criterion", "points", loading.json_as_text("tags")), 3
    )
    return loading.integers(criterion), np.array(points, float), Facet.of(tags)


def _but_pointless(items: QuerySet[Item], run: Run) -> QuerySet[Item]:
    """A checklist's criterion without points, or a rating, is no part of a score and cannot leave one incomplete."""
    pointless = bulk.ids_of(checklists.lines_for(run).filter(points=0))
    return items.exclude(rubric_item__in=pointless) if pointless else items


def rubric_sizes(response_ids: Ints) -> Ints:
    """How many criteria with points each of these responses has."""
    items = Item.objects.filter(response__among=response_ids, rubric_item__isnull=False).exclude(rubric_item__points=0)
    sizes = dict(items.values_list("response").annotate(Count("pk")))
    return loading.integers(sizes.get(pk, 0) for pk in response_ids.tolist())


def score(lines: Lines, verdicts: Floats, size: int) -> Floats:
    is_incomplete = sum_by(lines.response, verdicts == MISSING, size) > 0
    return np.where(is_incomplete, np.nan, scores.response_scores(lines.response, lines.points, verdicts, size))


@dataclass(frozen=True)
class _Source:
    """Read at most once, and only if something is not cached."""

    run: Run
    grader: Rater | None

    @cached_property
    def graded(self) -> GradedRun:
        return GradedRun.read(self.run, self.grader)

    @caching.cached(caching.of_run)
    def scores(self) -> RunScores:
        return self.graded.scored()

    @caching.cached(caching.of_run)
    def by_tag(self) -> ByTag:
        return self.graded.by_tag()

    @caching.cached(caching.of_run)
    def met_rates(self) -> tuple[Ints, Floats]:
        known = self.graded.verdicts != MISSING
        return shares_met(self.graded.lines.criterion[known], self.graded.verdicts[known])


@caching.cached(caching.of_run)
def graders_of(run: Run) -> list[Rater]:
    return graders.on_run(run)


def graders_on(runs: Iterable[Run]) -> list[Rater]:
    return sorted({grader for run in runs for grader in graders_of(run)}, key=lambda grader: grader.pk)


def scorers_on(project: Project, runs: Sequence[Run]) -> list[Rater]:
    """Their graders, and the physicians if any of them has labels that count."""
    is_labelled = not _runs_with_imported_labels(project).isdisjoint(run.pk for run in runs)
    is_labelled = is_labelled or judgments.counting_assignments(project).filter(response__run__in=runs).exists()
    return [*graders_on(runs), *([Rater.all_physicians(project)] if is_labelled else [])]


@caching.cached(caching.of_project)
def _runs_with_imported_labels(project: Project) -> set[int]:
    """From the labels' items, since PostgreSQL plans a join with the judgments as a pass over all verdicts."""
    items, *_ = loading.imported_labels(project, False)
    on_rubrics = Item.objects.filter(pk__among=np.unique(items), rubric_item__isnull=False)
    responses = Response.objects.filter(pk__among=bulk.ids_of(on_rubrics.distinct(), "response"))
    return bulk.ids_of(responses.distinct(), "run")


def load(run: Run, grader: Rater | None) -> RunScores:
    return _Source(run, grader).scores()


def load_if_judged(run: Run, grader: Rater) -> RunScores | None:
    """None if the grader has no verdict that bears on any score."""
    source = _Source(run, grader)
    criteria, _ = source.met_rates()
    return source.scores() if len(criteria) else None


def load_with_tags(run: Run, grader: Rater | None) -> tuple[RunScores, ByTag]:
    """The two are kept apart, since a ranking of many runs needs only the first, which is far smaller."""
    source = _Source(run, grader)
    return source.scores(), source.by_tag()


def tag_masks(lists: Facet) -> dict[str, Bools]:
    """For each tag, which rows carry it."""
    parsed = [orjson.loads(text) for text in lists.names]
    every = sorted({tag for code in lists.occurring() for tag in parsed[code]})
    return {tag: np.array([tag in found for found in parsed])[lists.codes] for tag in every}


def tag_scores(
    found: RunScores, by_tag: ByTag, conversations: loading.Conversations, prefix: str = ""
) -> dict[str, Floats]:
    """For each tag with this prefix that has any, each response's score, or NaN. Conversations' tags come first."""
    masks = tag_masks(conversations.tags.at(conversations.rank(found.conversation_id)))
    every = {tag: np.where(has_it, found.score, np.nan) for tag, has_it in masks.items() if tag.startswith(prefix)}
    every |= {tag: found.aligned(*own) for tag, own in by_tag.items() if tag.startswith(prefix)}
    return {tag: values for tag, values in every.items() if not np.isnan(values).all()}


def shares_met(keys: Ints, verdicts: Floats) -> tuple[Ints, Floats]:
    """The distinct keys, and the mean of each one's verdicts."""
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, sum_by(index, verdicts, len(distinct)) / np.bincount(index, minlength=len(distinct))


def met_rates(run: Run, grader: Rater) -> tuple[Ints, Floats]:
    """The criteria that have verdicts in the run, and the share of each one's verdicts that are "met"."""
    return _Source(run, grader).met_rates()


def prepare(run: Run, grader: Rater) -> None:
    """Cache all that is kept of a run, from one reading of it."""
    source = _Source(run, grader)
    source.scores()
    source.by_tag()
    source.met_rates()
