"""Differences between two things measured on the same conversations, and a guard for making many."""

import math

import numpy as np

from grading.stats import anytime, bootstrap, pairs
from grading.stats.arrays import Bools, Floats, Ints, ratio, sum_by_present
from grading.stats.bootstrap import Estimate

# A finding needs a p value under this, after `holm`.
LEVEL = 0.05


def difference_of_means(
    conversation: Ints, first: Floats, second: Floats, *, is_signed: bool = False
) -> list[Estimate]:
    """The mean of each vector, which is NaN where it has no value, and the first less the second."""
    both = np.column_stack([first, second])
    counts = np.hstack([np.nan_to_num(both), ~np.isnan(both)])
    used = counts[:, 2:].sum(axis=1) > 0

    def figures(sums: Floats) -> Floats:
        means = ratio(sums[..., :2], sums[..., 2:])
        return np.concatenate([means, means[..., :1] - means[..., 1:]], axis=-1)

    by_conversation = sum_by_present(conversation[used], counts[used])
    sizes = (by_conversation[:, 2:] > 0).sum(axis=0)
    return bootstrap.estimate(
        by_conversation, figures, sizes=[*sizes, sizes.min()], signed=(0, 1, 2) if is_signed else (2,)
    )


def mean(conversation: Ints, values: Floats, *, is_signed: bool = False) -> Estimate:
    return difference_of_means(conversation, values, values, is_signed=is_signed)[0]


def rate(conversation: Ints, is_so: Bools) -> Estimate:
    """Wilson's interval, since resampling understates how often a rare thing could happen.

    Responses to one conversation are alike, so it rests on as many independent ones as would vary as much.
    """
    if not len(is_so):
        return Estimate(None)
    share, size = float(is_so.mean()), float(len(is_so))
    residuals = sum_by_present(conversation, is_so - share)
    if len(residuals) < bootstrap.MIN_CONVERSATIONS:
        return Estimate(share)
    variance = float((residuals**2).sum()) / size**2
    size = min(share * (1 - share) / variance, size) if variance > bootstrap.NO_WIDTH**2 else len(residuals)
    pull = bootstrap.Z**2 / size
    centre, reach = share + pull / 2, math.sqrt(pull * (share * (1 - share) + pull / 4))
    return Estimate(share, (max(centre - reach, 0) / (1 + pull), min((centre + reach) / (1 + pull), 1)))


def macro_f1_of_each(conversation: Ints, tables: Floats) -> list[Estimate]:
    """From (row, side, table) counts: each side's macro F1, all from the same draws."""
    _, sides, width = tables.shape
    counts = tables.reshape(len(tables), sides * width)
    used = counts.any(axis=1)
    sums = sum_by_present(conversation[used], counts[used])
    sizes = sums.reshape(len(sums), sides, width).any(axis=2).sum(axis=0)
    return bootstrap.estimate(sums, lambda s: pairs.macro_f1(s.reshape(*s.shape[:-1], sides, width)), sizes=sizes)


def macro_f1_differences(tables: Floats) -> list[Estimate]:
    """From (conversation, contrast, cell) counts, each two tables of pairs: the first's macro F1 less the second's."""
    _, count, width = tables.shape

    def figures(sums: Floats) -> Floats:
        sides = pairs.macro_f1(sums.reshape(*sums.shape[:-1], count, 2, width // 2))
        return sides[..., 0] - sides[..., 1]

    sizes = tables.any(axis=2).sum(axis=0)
    return bootstrap.estimate(tables.reshape(len(tables), count * width), figures, sizes=sizes, signed=range(count))


def p_value(difference: Estimate, conversations: int, *, is_watched: bool) -> float:
    """Two-sided, from the bootstrap's standard error: 1,000 draws alone cannot give the small values Holm needs."""
    if not (difference.value and difference.error):
        return 1.0
    standard_errors = abs(difference.value) / difference.error
    if is_watched:
        return anytime.p_value(standard_errors, conversations)
    return math.erfc(standard_errors / math.sqrt(2))


def holm(p_values: list[float]) -> list[float]:
    """Adjusted so that, among all these, the chance of any false finding is at most the level."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(stepped, 1)[np.argsort(order)]]
