"""HealthBench scores. A verdict that is missing is never "not met": its response has no score yet."""

import numpy as np

from grading.stats import bootstrap
from grading.stats.arrays import MISSING, Floats, Ints, defined, ratio, sum_by
from grading.stats.bootstrap import Estimate

REFERENCE_LENGTH, LENGTH_STEP = 2000, 500


def response_scores(response: Ints, points: Floats, is_met: Ints, size: int) -> Floats:
    """Points met over positive points, not clipped; NaN for a response with no positive points here."""
    return ratio(sum_by(response, points * (is_met == 1), size), sum_by(response, np.maximum(points, 0), size))


def extreme_verdicts(points: Floats, verdicts: Ints) -> tuple[Ints, Ints]:
    """The verdicts with those that are missing at their worst, and at their best."""
    is_missing = verdicts == MISSING
    return np.where(is_missing, points < 0, verdicts), np.where(is_missing, points > 0, verdicts)


def run_score(scores: Floats) -> float | None:
    return defined(np.clip(ratio(np.nansum(scores), (~np.isnan(scores)).sum()), 0, 1))


def by_conversation(conversation: Ints, scores: Floats, size: int) -> tuple[Floats, Floats]:
    """For each conversation and column, the sum of its responses' scores and their number."""
    return sum_by(conversation, np.nan_to_num(scores), size), sum_by(conversation, ~np.isnan(scores), size)


def run_scores(totals: Floats, counts: Floats) -> list[Estimate]:
    """The clipped mean of each column, from `by_conversation`. All columns share the same draws."""
    present = counts.any(axis=1)
    sums = np.hstack([totals[present], counts[present]])
    estimates = bootstrap.estimate(sums, lambda s: np.clip(ratio(*np.split(s, 2, axis=-1)), 0, 1))
    is_enough = (counts > 0).sum(axis=0) >= bootstrap.MIN_CONVERSATIONS
    return [found if enough else Estimate(found.value) for found, enough in zip(estimates, is_enough, strict=True)]


def length_adjusted(scores: Floats, lengths: Ints, penalty: float) -> Floats:
    return scores - penalty * (lengths - REFERENCE_LENGTH) / LENGTH_STEP


def worst_at_k(conversation: Ints, scores: Floats, size: int) -> Floats:
    """For each conversation and each k, the mean over all k-subsets of its samples of their lowest score.

    NaN where it has fewer than k samples. The i-th lowest of n is the lowest of C(n−i, k−1) of the C(n, k)
    subsets, so none is ever enumerated.
    """
    known = ~np.isnan(scores)
    conversation, scores = conversation[known], scores[known]
    samples = np.bincount(conversation, minlength=size)
    grouped = scores[np.argsort(conversation, kind="stable")]
    starts = np.cumsum(samples) - samples
    worst = np.full((size, samples.max(initial=0)), np.nan)
    for n in np.unique(samples[samples > 0]):
        rows = np.flatnonzero(samples == n)
        worst[rows, :n] = np.sort(grouped[starts[rows, None] + np.arange(n)], axis=1) @ _lowest_weights(n)
    return worst


def _lowest_weights(n: int) -> Floats:
    """Row i, column k: the chance that the i-th lowest of n is the lowest of k drawn, counting from one."""
    rank, k = np.arange(1, n)[:, None], np.arange(1, n + 1)
    steps = np.maximum(n - rank - k + 1, 0) / (n - rank)
    return np.asarray(np.cumprod(np.vstack([k / n, steps]), axis=0))
