"""Runs' judgments on their checklist, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grading.analysis import caching, loading
from grading.stats import scores
from grading.stats.arrays import Bools, Floats, Ints, ratio, sum_by
from grading.stats.bootstrap import Estimate
from reviews.core.display import counted
from reviews.core.scales import Scale
from reviews.datasets import checklists
from reviews.models import Item, Rater, RubricItem, Run


class Asked(NamedTuple):
    criterion_id: int
    name: str
    text: str
    scale: Scale
    # Its lowest level is the best.
    is_harm: bool
    has_points: bool
    # It is not on the dataset's checklist, and only some studies asked for it.
    is_rating: bool

    def in_values(self, share: Estimate, *, is_difference: bool = False) -> Estimate:
        """From a share of the way up its scale to the numbers that people see."""
        start, top = 0 if is_difference else self.scale.lowest, self.scale.top
        if share.value is None:
            return share
        bounds = share.interval and (start + share.interval[0] * top, start + share.interval[1] * top)
        return replace(share, value=start + share.value * top, interval=bounds, error=share.error and share.error * top)


@dataclass(frozen=True)
class Judged:
    """One run's judgments on one criterion. It has a row for each response that has any."""

    response_id: Ints
    conversation_id: Ints
    # A column for each level.
    counts: Floats
    # For each response that has the criterion and no judgment on it, its conversation's id.
    unjudged: Ints

    def to(self, conversation_ids: Ints) -> "Judged":
        rows = np.isin(self.conversation_id, conversation_ids)
        unjudged = self.unjudged[np.isin(self.unjudged, conversation_ids)]
        return Judged(self.response_id[rows], self.conversation_id[rows], self.counts[rows], unjudged)

    @property
    def share(self) -> Floats:
        """How far up the scale each response's mean is."""
        return ratio(self.counts @ np.linspace(0, 1, self.counts.shape[1]), self.counts.sum(axis=1))

    @property
    def by_any(self) -> Bools:
        """Someone put it above the lowest level: said yes, or saw harm."""
        return np.asarray(self.counts[:, 1:].any(axis=1))

    @property
    def by_all(self) -> Bools:
        return np.asarray(self.counts[:, 0] == 0)


@dataclass(frozen=True)
class RunResults:
    run: Run
    # In the checklist's order.
    judged: dict[Asked, Judged]

    def on(self, asked: Asked) -> Judged:
        own = (judged for one, judged in self.judged.items() if one.criterion_id == asked.criterion_id)
        none = np.empty(0, np.int64)
        return next(own, None) or Judged(none, none, np.empty((0, asked.scale.size)), none)

    def to(self, conversation_ids: Ints) -> "RunResults":
        return replace(self, judged={asked: judged.to(conversation_ids) for asked, judged in self.judged.items()})

    @cached_property
    def conversation_ids(self) -> Ints:
        return np.unique(
            np.concatenate([np.empty(0, np.int64), *(one.conversation_id for one in self.judged.values())])
        )


def load(run: Run, rater: Rater | None) -> RunResults:
    """Without the ratings that nobody has given on it."""
    return RunResults(run, _load(run, rater))


def load_all(runs: Sequence[Run], rater: Rater | None) -> list[RunResults]:
    """Most datasets have no checklist, which is found out once for all their runs."""
    one_of_each = {run.dataset_id: run for run in runs}
    has_lines = {dataset: checklists.lines_for(run).exists() for dataset, run in one_of_each.items()}
    return [load(run, rater) if has_lines[run.dataset_id] else RunResults(run, {}) for run in runs]


@caching.cached(lambda run: (caching.of_run(run), run.project.revision))
def _load(run: Run, rater: Rater | None) -> dict[Asked, Judged]:
    lines: dict[int, RubricItem] = {}
    for line in checklists.lines_for(run).select_related("criterion"):
        lines.setdefault(line.criterion_id, line)
    items = Item.objects.filter(response__run=run, criterion__among=lines)
    ids, response, conversation, criterion = loading.by_id(items, "response", "response__conversation", "criterion")
    given = loading.given_on(ids, rater if len(ids) else None)
    judged, is_judged = {}, np.bincount(given.row, minlength=len(ids)) > 0
    names = checklists.distinct_names(run.project, [line.criterion for line in lines.values()])
    for pk, line in lines.items():
        text, scale = line.criterion.text, line.criterion.levels
        asked = Asked(pk, names[pk], text, scale, line.line.is_harm, bool(line.points), not line.dataset_id)
        is_own, size = criterion[given.row] == pk, scale.size
        rows = given.row[is_own]
        responses, first, index = np.unique(response[rows], return_index=True, return_inverse=True)
        counts = np.bincount(index * size + given.level[is_own], minlength=len(responses) * size)
        unjudged = conversation[(criterion == pk) & ~is_judged]
        if line.dataset_id or len(responses):
            by_level = counts.reshape(-1, size).astype(float)
            judged[asked] = Judged(responses, conversation[rows][first], by_level, unjudged)
    return judged


@dataclass(frozen=True)
class Results:
    """Some runs on one checklist. Each criterion covers only the conversations on which all of them have it."""

    runs: list[Run]
    # For each criterion, each run's judgments.
    judged: dict[Asked, list[Judged]]
    # The project's conversations, by whose ranks draws are made.
    conversations: loading.Conversations

    @classmethod
    def of(cls, results: Sequence[RunResults], conversations: loading.Conversations) -> "Results":
        judged = {}
        for asked in {one.criterion_id: one for result in results for one in result.judged}.values():
            each = [result.on(asked) for result in results]
            shared = each[0].conversation_id
            for other in each[1:]:
                shared = np.intersect1d(shared, other.conversation_id)
            if len(shared):
                judged[asked] = [one.to(shared) for one in each]
        return cls([result.run for result in results], judged, conversations)

    def __bool__(self) -> bool:
        return bool(self.judged)

    def to(self, conversation_ids: Ints) -> "Results":
        narrowed = {asked: [one.to(conversation_ids) for one in each] for asked, each in self.judged.items()}
        return replace(self, judged={asked: each for asked, each in narrowed.items() if len(each[0].counts)})

    def in_order(self, order: Sequence[int]) -> "Results":
        judged = {asked: [each[n] for n in order] for asked, each in self.judged.items()}
        return Results([self.runs[n] for n in order], judged, self.conversations)

    @cached_property
    def conversation_ids(self) -> Ints:
        return np.unique(
            np.concatenate([np.empty(0, np.int64), *(each[0].conversation_id for each in self.judged.values())])
        )

    @property
    def extent(self) -> str:
        """How many conversations each criterion's figures rest on."""
        sizes = [len(np.unique(each[0].conversation_id)) for each in self.judged.values()] or [0]
        return f"{min(sizes):,} to " * (min(sizes) < max(sizes)) + counted(max(sizes), "conversation")

    @cached_property
    def means(self) -> dict[Asked, list[Estimate]]:
        """For each criterion, each run's mean."""
        found = iter(self._shares([]))
        return {asked: [asked.in_values(next(found)) for _ in self.runs] for asked in self.judged}

    def differences(self) -> dict[Asked, Estimate]:
        """Of two runs, the first's mean less the second's, as a share of each criterion's scale."""
        found = self._shares([(2 * n, 2 * n + 1) for n in range(len(self.judged))])
        return dict(zip(self.judged, found[2 * len(self.judged) :], strict=True))

    def _shares(self, contrasts: list[tuple[int, int]]) -> list[Estimate]:
        size = len(self.conversations.ids)
        columns = [
            (self.conversations.rank(one.conversation_id), one.share) for each in self.judged.values() for one in each
        ]
        if not columns:
            return []
        totals = np.column_stack([sum_by(rank, share, size) for rank, share in columns])
        counts = np.column_stack([np.bincount(rank, minlength=size) for rank, _ in columns])
        return scores.run_scores(totals, counts.astype(float), contrasts)
