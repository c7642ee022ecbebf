"""A run's responses with their scores under one grader, as arrays."""

from dataclasses import dataclass

import numpy as np
import orjson

from grading.reports import columns
from grading.reports.columns import Facet
from grading.stats import scores
from grading.stats.arrays import MISSING, Floats, Ints, sum_by
from reviews import bulk
from reviews.models import Item, Rater, Run


@dataclass(frozen=True)
class Lines:
    """A row for each rubric item of each response, in the order of the items' ids."""

    ids: Ints
    # The response's row.
    response: Ints
    points: Floats
    tags: Facet


@dataclass(frozen=True)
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


def load_lines(run: Run) -> tuple[Ints, Ints, Ints, Lines]:
    """The responses' ids, conversation ids and lengths, and their rubric items."""
    ids, conversation, length = columns.integer_columns([run.responses.order_by("pk")], "pk", "conversation", "length")
    # Bounded by the responses just read, since a job may be adding more.
    items = Item.objects.filter(response__run=run, response__lte=ids.max(initial=0), rubric_item__isnull=False)
    rows = sorted(bulk.rows(items, "pk", "response", "rubric_item__points", columns.tags_as_text("rubric_item__tags")))
    item_ids, response, points, tag_lists = columns.transposed(rows, 4)
    lines = Lines(
        columns.integers(item_ids), np.searchsorted(ids, response), np.array(points, float), Facet.of(tag_lists)
    )
    return ids, conversation, length, lines


def score(lines: Lines, verdicts: Ints, size: int) -> Floats:
    is_incomplete = sum_by(lines.response, verdicts == MISSING, size) > 0
    return np.where(is_incomplete, np.nan, scores.response_scores(lines.response, lines.points, verdicts, size))


def load(run: Run, grader: Rater | None) -> Scored:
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
    found = {}
    of_conversations = tag_masks(conversations.tags.at(conversations.rank(scored.conversation_id)))
    for tag, (rows, values) in ({t: (r, scored.score[r]) for t, r in of_conversations.items()} | scored.by_tag).items():
        if not np.isnan(values).all():
            found[tag] = np.full(len(scored.ids), np.nan)
            found[tag][rows] = values
    return found
