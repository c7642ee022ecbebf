"""Intervals from resampling conversations, since the items of one conversation are not independent."""

from collections.abc import Callable
from dataclasses import dataclass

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


def resampled_sums(counts: Floats, seed: int = SEED) -> Floats:
    """For each draw, the column sums of `counts` over its rows drawn with replacement."""
    rng, size = np.random.default_rng(seed), len(counts)
    step = max(1, min(DRAWS, 200_000 // max(size, 1)))  # a block that stays in the processor's cache
    blocks = []
    for start in range(0, DRAWS, step):
        rows = min(step, DRAWS - start)
        picks = rng.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
        blocks.append(np.bincount(picks.ravel(), minlength=rows * size).reshape(rows, size).astype(float) @ counts)
    return np.concatenate(blocks)


def percentile_interval(draws: Floats) -> Interval | None:
    known = draws[~np.isnan(draws)]
    if len(known) < (1 - MAX_UNDEFINED) * len(draws):
        return None
    low, high = np.quantile(known, [0.025, 0.975])
    return float(low), float(high)


def estimate(counts: Floats, statistic: Statistic, seed: int = SEED) -> list[Estimate]:
    """Each figure of `statistic` with its 95% interval. `counts` has a row per conversation."""
    values = statistic(counts.sum(axis=0))
    if len(counts) < MIN_CONVERSATIONS:
        return [Estimate(defined(value)) for value in values]
    draws = statistic(resampled_sums(counts, seed))
    return [Estimate(defined(value), percentile_interval(draws[:, i])) for i, value in enumerate(values)]


def spread_of_mean(values: Floats, *, clip: bool) -> float:
    """The reference's `bootstrap_std`, which resamples rows rather than conversations."""
    means = resampled_sums(values[:, None])[:, 0] / len(values)
    return float(np.std(np.clip(means, 0, 1) if clip else means))
