"""Where two runs differ: the criteria that move the most points, and their responses side by side."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet

from grading.analysis import caching, scored
from grading.rendering.document import Answer, Cell, Column, Document, Link, Table, columns
from grading.reports.agreement.answer import with_standing
from grading.reports.runs.board import Leaderboard
from grading.reports.runs.comparison import column_for_each
from grading.stats import scores
from grading.stats.arrays import Floats, Ints, defined, sum_by
from reviews.core.display import cut_to, opening
from reviews.datasets.responses import in_order
from reviews.models import Conversation, Criterion, Item, Judgment, Rater, Response, Run

MAX_CHANGES = 25


@dataclass(frozen=True)
class _Change:
    """One text may stand in many rubrics, as a consensus criterion does: its changes add up."""

    criterion: int
    uses: int
    met_by_first: float
    met_by_second: float
    points: float
    # The id of the conversation on which it moved the most.
    example: int


class _Rates(NamedTuple):
    """A row for each criterion of each conversation, in an order that two runs share."""

    conversation_id: Ints
    criterion: Ints
    points: Floats
    # The share of the run's responses that meet it.
    met: Floats


def _met_rates(run: Run, grader: Rater | None, conversation_ids: Ints) -> _Rates:
    graded = scored.GradedRun.read(run, grader)
    lines = graded.lines
    conversation = graded.conversation_id[lines.response]
    keep = np.isin(conversation, conversation_ids)
    conversation, criterion, points = conversation[keep], lines.criterion[keep], lines.points[keep]
    first, index = _distinct_rows(conversation, criterion, points)
    _, met = scored.shares_met(index, graded.verdicts[keep])
    # One text may stand twice in a rubric, and then its points count twice.
    repeats = np.bincount(index) / np.bincount(graded.conversation_id)[conversation[first]]
    return _Rates(conversation[first], criterion[first], points[first] * repeats, met)


def _distinct_rows(*keys: Ints | Floats) -> tuple[Ints, Ints]:
    """Where each first occurs, in sorted order, and which of them each row is. `np.unique` is slow along an axis."""
    ranks = [np.unique(key, return_inverse=True)[1] for key in keys]
    combined = np.ravel_multi_index(ranks, [rank.max(initial=0) + 1 for rank in ranks])
    _, first, index = np.unique(combined, return_index=True, return_inverse=True)
    return first, index


@caching.cached(caching.of_labels)
def _greatest_changes(board: Leaderboard, tag: str) -> list[_Change]:
    standings = board.standings()
    shared = np.intersect1d(standings.shared_ids, standings.conversations.having(tag)) if tag else standings.shared_ids
    if len(standings.runs) < 2 or not len(shared):
        return []
    first, second = (_met_rates(run, board.grader, shared) for run in board.runs)
    criteria, index = np.unique(first.criterion, return_inverse=True)
    gain = (first.met - second.met) * first.points
    totals = sum_by(index, gain, len(criteria))
    found = []
    for n in np.argsort(-np.abs(totals), kind="stable")[:MAX_CHANGES]:
        if abs(totals[n]) > scores.TIE:
            own = np.flatnonzero(index == n)
            example = first.conversation_id[own[np.argmax(gain[own] * np.sign(totals[n]))]]
            rates = float(first.met[own].mean()), float(second.met[own].mean())
            found.append(_Change(int(criteria[n]), len(own), *rates, float(totals[n]), int(example)))
    return found


def report(board: Leaderboard, tag: str) -> Document:
    """This shows verdicts and conversations, so it is never a file to share."""
    (a, b), found = board.runs, _greatest_changes(board, tag)
    title = f"Where {a} and {b} differ"
    if not found:
        return Document(title, [Answer("No criterion with points differs on the conversations complete in both.")])
    criteria = Criterion.objects.in_bulk([change.criterion for change in found])
    examples = Conversation.objects.in_bulk([change.example for change in found])
    shown = Response.objects.filter(run__in=board.runs, conversation__in=examples)
    rows: list[list[Cell]] = []
    for change in found:
        url = board.url("side-by-side", change.example, a=a.pk, b=b.pk)
        figures = change.uses, change.met_by_first, change.met_by_second, change.points
        rows.append(
            [cut_to(criteria[change.criterion].text, 200), *figures, Link(opening(examples[change.example]), url)]
        )
    text = f"The criteria that move the most points between {a} and {b}."
    reveals = list(shown.values_list("pk", flat=True))
    heads = columns("Criterion", "Conversations|number")
    heads += column_for_each(board, "Met by the first", "By the second", "percent", "Met by ")
    heads += [Column("Points gained by the first", "signed", f"Points gained by {a}"), Column("Side by side")]
    table = Table("changes", "Criteria that changed most", heads, rows, reveals=reveals)
    return with_standing(Document(title, [Answer(text), table]), a.project, board.grader)


@dataclass(frozen=True)
class Sides:
    # Each with its score.
    responses: list[tuple[Response, float | None]]
    # Each item of the first response, with the judgments of that criterion on each response.
    lines: list[tuple[Item, list[list[Judgment]]]]


def side_by_side(responses: list[Response], grader: Rater, given: Iterable[QuerySet[Judgment]]) -> Sides:
    """Of responses that share a rubric, from the judgments of them."""
    said = defaultdict(list)
    for one in chain.from_iterable(query.select_related("item") for query in given):
        said[one.item.response_id, one.item.criterion_id, one.item.occurrence].append(one)
    items = in_order(responses[0].items.exclude(rubric_item=None)).select_related("criterion", "rubric_item")

    def score(response: Response) -> float | None:
        found = scored.load(response.run, grader)
        return defined(next(iter(found.score[found.ids == response.pk]), np.nan))

    return Sides(
        [(response, score(response)) for response in responses],
        [(item, [said[one.pk, item.criterion_id, item.occurrence] for one in responses]) for item in items],
    )
