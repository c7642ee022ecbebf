"""Intervals from resampling conversations, since the items of one conversation are not independent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from grading.stats.arrays import Floats, defined

DRAWS, SEED = 1000, 20250512
MIN_CONVERSATIONS = 10
MAX_UNDEFINED = 0.01
METHOD = f"Intervals are 95% percentile intervals from {DRAWS:,} bootstrap draws of conversations (seed {SEED})."
Interval = tuple[float, float]
# From sums over conversations, on the last axis, to one or more figures on that axis.
Statistic = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Estimate:
    value: float | None
    interval: Interval | None = None
    # The standard deviation of the draws, where there is an interval.
    error: float | None = None


def resampled_sums(counts: Floats) -> Floats:
    """For each draw, the column sums of `counts` over its rows drawn with replacement."""
    rng, size = np.random.default_rng(SEED), len(counts)
    step = max(1, min(DRAWS, 200_000 // max(size, 1)))  # a block that stays in the processor's cache
    blocks = []
    for start in range(0, DRAWS, step):
        rows = min(step, DRAWS - start)
        picks = rng.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
        blocks.append(np.bincount(picks.ravel(), minlength=rows * size).reshape(rows, size).astype(float) @ counts)
    return np.concatenate(blocks)


def _from_draws(value: float, draws: Floats) -> Estimate:
    known = draws[~np.isnan(draws)]
    if len(known) < (1 - MAX_UNDEFINED) * len(draws):
        return Estimate(defined(value))
    low, high = np.quantile(known, [0.025, 0.975])
    return Estimate(defined(value), (float(low), float(high)), float(known.std()))


def estimate(counts: Floats, statistic: Statistic, *, sizes: Iterable[int] | None = None) -> list[Estimate]:
    """Each figure of `statistic` with its 95% interval, all from the same draws.

    `counts` has a row per conversation. If a figure rests on only some, `sizes` says for each on how many.
    """
    values = statistic(counts.sum(axis=0))
    if len(counts) < MIN_CONVERSATIONS:
        return [Estimate(defined(value)) for value in values]
    draws = statistic(resampled_sums(counts)).T
    return [
        _from_draws(value, own) if size >= MIN_CONVERSATIONS else Estimate(defined(value))
        for value, own, size in zip(values, draws, repeat(len(counts)) if sizes is None else sizes, strict=False)
    ]


def spread_of_mean(values: Floats, *, clip: bool) -> float:
    """The reference's `bootstrap_std`, which resamples rows rather than conversations."""
    means = resampled_sums(values[:, None])[:, 0] / len(values)
    return float(np.std(np.clip(means, 0, 1) if clip else means))
