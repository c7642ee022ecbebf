"""Agreement counts pairs: one rater's judgment against each other physician's label on the same item.

A table of pairs is four counts on the last axis: both met, only the first, only the second, neither.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grading.stats.arrays import Bools, Floats, Ints, ratio, sum_by

BOTH, ONLY_FIRST, ONLY_SECOND, NEITHER = range(4)


@dataclass(frozen=True)
class Cells:
    """What each physician said of each item. An imported file may hold several labels in one cell."""

    item: Ints
    physician: Ints
    met: Floats
    unmet: Floats
    first_is_met: Bools


@dataclass(frozen=True)
class Labels:
    item: Ints
    physician: Ints
    is_met: Bools
    item_count: int

    @cached_property
    def met(self) -> Floats:
        return sum_by(self.item, self.is_met, self.item_count)

    @cached_property
    def unmet(self) -> Floats:
        return sum_by(self.item, ~self.is_met, self.item_count)

    @cached_property
    def cells(self) -> Cells:
        keys = self.item * (int(self.physician.max(initial=0)) + 1) + self.physician
        _, first, index = np.unique(keys, return_index=True, return_inverse=True)
        met, unmet = (sum_by(index, side, len(first)) for side in (self.is_met, ~self.is_met))
        return Cells(self.item[first], self.physician[first], met, unmet, self.is_met[first])

    @cached_property
    def pairs_by_cell(self) -> Floats:
        """Each physician first, against the other physicians on the item."""
        cells = self.cells
        return table(cells.met, cells.unmet, self.met[cells.item] - cells.met, self.unmet[cells.item] - cells.unmet)

    @cached_property
    def physician_pairs(self) -> Floats:
        """For each item, all ordered pairs of different physicians."""
        return sum_by(self.cells.item, self.pairs_by_cell, self.item_count)

    def first_ratings(self) -> Floats:
        """For each item, how many physicians said "met" and "not met". One who labelled it twice counts once."""
        cells = self.cells
        return sum_by(cells.item, np.column_stack([cells.first_is_met, ~cells.first_is_met]), self.item_count)

    def between_physicians(self) -> tuple[Ints, Ints, Ints, Floats]:
        """For each two physicians on one item: the lower id, the higher, the item, and their table."""
        cells = self.cells
        # Cells are in the order of item and physician, so those of one item are neighbours.
        found = [
            (first := np.flatnonzero(cells.item[gap:] == cells.item[:-gap]), first + gap)
            for gap in range(1, max(np.bincount(cells.item).max(initial=0), 2))
        ]
        a, b = (np.concatenate(side) for side in zip(*found, strict=True))
        tables = table(cells.met[a], cells.unmet[a], cells.met[b], cells.unmet[b])
        return cells.physician[a], cells.physician[b], cells.item[a], tables

    def grader_pairs(self, verdicts: Ints) -> Floats:
        """For each item, its verdict against every label."""
        return table(verdicts == 1, verdicts == 0, self.met, self.unmet)


def table(first_met: Floats | Bools, first_unmet: Floats | Bools, met: Floats | Bools, unmet: Floats | Bools) -> Floats:
    cells = [first_met * met, first_met * unmet, first_unmet * met, first_unmet * unmet]
    return np.stack(cells, axis=-1).astype(float)


def with_grader_first(physician_pairs: Floats, verdicts: Ints) -> Floats:
    """The same pairs, with the first physician's label replaced by the verdict."""
    second_met = physician_pairs[:, BOTH] + physician_pairs[:, ONLY_SECOND]
    second_unmet = physician_pairs[:, ONLY_FIRST] + physician_pairs[:, NEITHER]
    return table(verdicts == 1, verdicts == 0, second_met, second_unmet)


def hits(pairs: Floats) -> Floats:
    return pairs[..., [BOTH, NEITHER]]


def given(pairs: Floats) -> Floats:
    """How often the first rater said "met", and "not met"."""
    return hits(pairs) + pairs[..., [ONLY_FIRST, ONLY_SECOND]]


def actual(pairs: Floats) -> Floats:
    """How often the second rater said "met", and "not met"."""
    return hits(pairs) + pairs[..., [ONLY_SECOND, ONLY_FIRST]]


def precision(pairs: Floats) -> Floats:
    return ratio(hits(pairs), given(pairs))


def recall(pairs: Floats) -> Floats:
    return ratio(hits(pairs), actual(pairs))


def f1(pairs: Floats) -> Floats:
    return ratio(2 * hits(pairs), given(pairs) + actual(pairs))


def macro_f1(pairs: Floats) -> Floats:
    """Mean F1 of "met" and "not met", over any leading axes; NaN where a class never occurs."""
    return np.asarray(f1(pairs).mean(axis=-1))


def raw_agreement(pairs: Floats) -> Floats:
    return ratio(hits(pairs).sum(axis=-1), pairs.sum(axis=-1))
