"""A run's responses with their scores under one grader, as arrays."""

from dataclasses import dataclass

import numpy as np
import orjson

from grading.reports import caching, columns
from grading.reports.columns import Facet
from grading.stats import scores
from grading.stats.arrays import MISSING, Floats, Ints, sum_by
from reviews import bulk, exporting
from reviews.models import Item, Project, Rater, RubricItem, Run


@dataclass(frozen=True)
class Lines:
    """A row for each rubric item of each response, in the order of the items' ids."""

    ids: Ints
    # The response's row.
    response: Ints
    rubric_item: Ints
    criterion: Ints
    points: Floats
    tags: Facet


@dataclass(frozen=True, eq=False)
class Scored:
    """A row for each response, in the order of their ids."""

    ids: Ints
    conversation_id: Ints
    length: Ints
    # NaN if a verdict is missing, or if the rubric has no positive points.
    score: Floats
    # With the missing verdicts at their worst and at their best.
    worst: Floats
    best: Floats
    # For each tag on a criterion: the rows that have a score over that tag's criteria, and those scores.
    by_tag: dict[str, tuple[Ints, Floats]]

    @property
    def incomplete(self) -> int:
        return int((np.isnan(self.score) & ~np.isnan(self.worst)).sum())

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The run's score with its missing verdicts at their worst, and at their best."""
        low, high = scores.run_score(self.worst), scores.run_score(self.best)
        return None if low is None or high is None else (low, high)

    def over(self, tag: str) -> Floats:
        """Each response's score over the criteria with this tag, or NaN."""
        values = np.full(len(self.ids), np.nan)
        values[self.by_tag[tag][0]] = self.by_tag[tag][1]
        return values


def load_lines(run: Run) -> tuple[Ints, Ints, Ints, Lines]:
    """The responses' ids, conversation ids and lengths, and their rubric items."""
    ids, conversation, length = columns.integer_columns([run.responses.order_by("pk")], "pk", "conversation", "length")
    # Bounded by the responses just read, since a job may be adding more.
    items = Item.objects.filter(response__run=run, response__lte=ids.max(initial=0), rubric_item__isnull=False)
    item, response, rubric_item = columns.integer_columns([items], "pk", "response", "rubric_item")
    # Samples of one conversation share their rubric items, which are read once.
    distinct, line = np.unique(rubric_item, return_inverse=True)
    lines_of_rubrics = RubricItem.objects.filter(pk__in=bulk.Ids(distinct.tolist())).order_by("pk")
    criterion, points, tag_lists = columns.transposed(
        bulk.rows(lines_of_rubrics, "criterion", "points", columns.tags_as_text("tags")), 3
    )
    order = np.argsort(item)
    line = line[order]
    lines = Lines(
        item[order],
        np.searchsorted(ids, response[order]),
        distinct[line],
        columns.integers(criterion)[line],
        np.array(points, float)[line],
        Facet.of(tag_lists).at(line),
    )
    return ids, conversation, length, lines


def score(lines: Lines, verdicts: Ints, size: int) -> Floats:
    is_incomplete = sum_by(lines.response, verdicts == MISSING, size) > 0
    return np.where(is_incomplete, np.nan, scores.response_scores(lines.response, lines.points, verdicts, size))


def runs_of(project: Project) -> list[Run]:
    """Those that have rubrics, and so scores."""
    return list(project.runs.exclude(dataset=None).select_related("dataset").order_by("pk"))


def graders_of(run: Run) -> list[Rater]:
    return caching.cached_for_run(run, "graders", lambda: exporting.graders_of(run))


def load(run: Run, grader: Rater | None) -> Scored:
    return caching.cached_for_run(run, ("scored", grader and grader.pk), lambda: _load(run, grader))


def _load(run: Run, grader: Rater | None) -> Scored:
    ids, conversation, length, lines = load_lines(run)
    verdicts, size = columns.verdicts_at(lines.ids, grader), len(ids)
    overall = score(lines, verdicts, size)
    worst, best = (score(lines, extreme, size) for extreme in scores.extreme_verdicts(lines.points, verdicts))
    by_tag = {}
    for tag, has_it in tag_masks(lines.tags).items():
        values = scores.response_scores(lines.response[has_it], lines.points[has_it], verdicts[has_it], size)
        rows = np.flatnonzero(~np.isnan(values + overall))
        by_tag[tag] = rows, values[rows]
    return Scored(ids, conversation, length, overall, worst, best, by_tag)


def tag_masks(lists: Facet) -> dict[str, Ints]:
    """For each tag, the rows that carry it."""
    parsed = [orjson.loads(text) for text in lists.names]
    every = sorted({tag for code in np.unique(lists.codes) for tag in parsed[code]})
    return {tag: np.flatnonzero(np.array([tag in found for found in parsed])[lists.codes]) for tag in every}


def tag_scores(scored: Scored, conversations: columns.Conversations) -> dict[str, Floats]:
    """For every tag that has any, each response's score, or NaN. Conversations' tags come first."""
    of_conversations = tag_masks(conversations.tags.at(conversations.rank(scored.conversation_id)))
    found = {
        tag: np.where(np.isin(np.arange(len(scored.ids)), rows), scored.score, np.nan)
        for tag, rows in of_conversations.items()
    }
    found |= {tag: scored.over(tag) for tag in scored.by_tag}
    return {tag: values for tag, values in found.items() if not np.isnan(values).all()}


def met_rates(run: Run, grader: Rater) -> tuple[Ints, Floats]:
    """The criteria that have verdicts in the run, and the share of each one's verdicts that are "met"."""

    def compute() -> tuple[Ints, Floats]:
        lines = load_lines(run)[3]
        verdicts = columns.verdicts_at(lines.ids, grader)
        criteria, index = np.unique(lines.criterion[verdicts != MISSING], return_inverse=True)
        return criteria, sum_by(index, verdicts[verdicts != MISSING], len(criteria)) / np.bincount(
            index, minlength=len(criteria)
        )

    return caching.cached_for_run(run, ("met", grader.pk), compute)
