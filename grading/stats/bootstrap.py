"""Intervals from resampling conversations, since the items of one conversation are not independent."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from grading.stats.arrays import Floats, Ints, defined

DRAWS, SEED = 1000, 20250512
MIN_CONVERSATIONS = 10
MAX_UNDEFINED = 0.01
# The draws of up to this many conversations are kept, at a byte for each.
MAX_KEPT = 20_000
# All the counts are read once for each block of draws.
MIN_BLOCK = 25
Z = NormalDist().inv_cdf(0.975)
# Ends closer than this differ only by rounding.
NO_WIDTH = 1e-9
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
    # The interval is not a 95% interval for one look, but one from `anytime`.
    holds_at_any_time: bool = False
    # Of an interval for one look. `retesting` raises it.
    confidence: float = 0.95

    @property
    def kind(self) -> str:
        return "any-time interval" if self.holds_at_any_time else f"{round(100 * self.confidence, 2):g}% interval"


def resampled_sums(counts: Floats) -> Floats:
    """For each draw, the column sums of `counts` over its rows drawn with replacement."""
    size = len(counts)
    blocks = _kept_draws(size) if size <= MAX_KEPT else _draws(size)
    return np.concatenate([block.astype(float) @ counts for block in blocks])


def _draws(size: int) -> Iterator[Ints]:
    """How often each draw takes each row, in blocks that stay in the processor's cache if they can."""
    rng, step = np.random.default_rng(SEED), max(MIN_BLOCK, min(DRAWS, 200_000 // max(size, 1)))
    for start in range(0, DRAWS, step):
        rows = min(step, DRAWS - start)
        picks = rng.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
        yield np.bincount(picks.ravel(), minlength=rows * size).reshape(rows, size)


@lru_cache(maxsize=2)
def _kept_draws(size: int) -> list[Any]:
    """One report draws the same conversations for many figures, and drawing is most of the work."""
    return [block.astype(np.uint8) for block in _draws(size)]


def without_spread(value: float, conversations: int, *, lowest: float = 0) -> Estimate:
    """For a figure on which all conversations agree. That leaves nothing to resample, yet it is not certain.

    Wilson's interval bounds the share of other conversations that would differ, and each is taken to differ by as much
    as 1, within the figure's range. For a rate of none or of all, the result is Wilson's interval itself.
    """
    unseen = Z**2 / (conversations + Z**2)
    down, up = (unseen * min(max(room, 0), 1) for room in (value - lowest, 1 - value))
    return Estimate(value, (value - down, value + up), max(down, up) / Z)


def _from_draws(value: float, draws: Floats, conversations: int, lowest: float) -> Estimate:
    known = draws[~np.isnan(draws)]
    if conversations < MIN_CONVERSATIONS or len(known) < (1 - MAX_UNDEFINED) * len(draws):
        return Estimate(defined(value))
    low, high = np.quantile(known, [0.025, 0.975])
    if high - low < NO_WIDTH:
        return without_spread(float(value), conversations, lowest=lowest)
    return Estimate(defined(value), (float(low), float(high)), float(known.std()))


def estimate(
    counts: Floats, statistic: Statistic, *, sizes: Iterable[int] | None = None, signed: Container[int] = ()
) -> list[Estimate]:
    """Each figure of `statistic` with its 95% interval, all from the same draws.

    `counts` has a row per conversation. If a figure rests on only some, `sizes` says for each on how many.
    `signed` has the positions of the figures that run from −1 to 1, and not from 0.
    """
    values = statistic(counts.sum(axis=0))
    if len(counts) < MIN_CONVERSATIONS:
        return [Estimate(defined(value)) for value in values]
    draws = statistic(resampled_sums(counts)).T
    resting_on = [len(counts)] * len(values) if sizes is None else [int(size) for size in sizes]
    return [_from_draws(values[n], draws[n], resting_on[n], -1 if n in signed else 0) for n in range(len(values))]


def spread_of_mean(values: Floats, *, clip: bool) -> float:
    """The reference's `bootstrap_std`, which resamples rows rather than conversations."""
    means = resampled_sums(values[:, None])[:, 0] / len(values)
    return float(np.std(np.clip(means, 0, 1) if clip else means))
