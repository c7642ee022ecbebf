"""HealthBench scores. A verdict that is missing is never "not met": its response has no score yet."""

from collections.abc import Sequence

import numpy as np

from grading.stats import bootstrap
from grading.stats.arrays import MISSING, Floats, Ints, defined, ratio, sum_by
from grading.stats.bootstrap import Estimate

REFERENCE_LENGTH, LENGTH_STEP = 2000, 500
# Scores closer than this differ only by the order in which their points were added.
TIE = 1e-9


def response_scores(response: Ints, points: Floats, met: Ints | Floats, size: int) -> Floats:
    """Points met over positive points, not clipped; NaN for a response with no positive points here.

    `met` is a verdict, or the share of physicians who said "met".
    """
    return ratio(sum_by(response, points * np.maximum(met, 0), size), sum_by(response, np.maximum(points, 0), size))


def extreme_verdicts(points: Floats, verdicts: Floats) -> tuple[Floats, Floats]:
    """The verdicts with those that are missing at their worst, and at their best."""
    is_missing = verdicts == MISSING
    return np.where(is_missing, points < 0, verdicts), np.where(is_missing, points > 0, verdicts)


def run_score(scores: Floats) -> float | None:
    return defined(np.clip(ratio(np.nansum(scores), (~np.isnan(scores)).sum()), 0, 1))


def by_conversation(conversation: Ints, scores: Floats, size: int) -> tuple[Floats, Floats]:
    """For each conversation and column, the sum of its responses' scores and their number."""
    return sum_by(conversation, np.nan_to_num(scores), size), sum_by(conversation, ~np.isnan(scores), size)


def run_scores(totals: Floats, counts: Floats, contrasts: Sequence[tuple[int, int]] = ()) -> list[Estimate]:
    """The clipped mean of each column of `by_conversation`, then the paired differences between some of them."""
    first, second = np.array(contrasts, np.int64).reshape(-1, 2).T

    def figures(sums: Floats) -> Floats:
        means = np.clip(ratio(*np.split(sums, 2, axis=-1)), 0, 1)
        return np.concatenate([means, means[..., first] - means[..., second]], axis=-1)

    present = counts.any(axis=1)
    sums = np.hstack([totals[present], counts[present]])
    sizes = (counts > 0).sum(axis=0)
    differences = range(len(sizes), len(sizes) + len(contrasts))
    return bootstrap.estimate(
        sums, figures, sizes=[*sizes, *np.minimum(sizes[first], sizes[second])], signed=differences
    )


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


def passes(conversation: Ints, scores: Floats) -> Floats:
    """Samples dealt out to whole passes: a column for each pass, a row for each conversation that has enough.

    There are as many passes as a conversation with repeats usually has samples. They are dealt at random, since
    samples are stored as they arrive: in that order, the first pass would get all the short ones.
    """
    samples = np.bincount(conversation)
    count = np.bincount(samples[samples > 1]).argmax()
    by_score = np.lexsort([scores, conversation])  # so that the order of import does not matter
    chance = np.random.default_rng(bootstrap.SEED).random(len(scores))
    dealt = scores[by_score][np.lexsort([chance, conversation[by_score]])]
    starts = (np.cumsum(samples) - samples)[samples >= count]
    return np.asarray(dealt[starts[:, None] + np.arange(count)])


def spread_of_passes(dealt: Floats) -> float:
    """The standard deviation of one pass's mean. Conversations vary independently, so no dealing affects it."""
    return float(np.sqrt(dealt.var(axis=1, ddof=1).sum()) / len(dealt))


def duels(first: tuple[Ints, Floats, Ints], second: tuple[Ints, Floats, Ints], size: int) -> Floats:
    """For each conversation, over all pairs of two runs' responses: the first's wins and losses, then the same
    among pairs whose lengths are within 10% of the longer. A run is its responses' conversations, scores and lengths.
    """
    order = np.argsort(second[0], kind="stable")
    counts = np.bincount(second[0], minlength=size)
    starts, rivals = (np.cumsum(counts) - counts)[first[0]], counts[first[0]]
    totals = np.zeros((size, 4))
    for nth in range(rivals.max(initial=0)):
        a = np.flatnonzero(rivals > nth)
        b = order[starts[a] + nth]
        gap = first[1][a] - second[1][b]
        is_near = 10 * np.abs(first[2][a] - second[2][b]) <= np.maximum(first[2][a], second[2][b])
        wins, losses = gap > TIE, gap < -TIE
        totals += sum_by(first[0][a], np.column_stack([wins, losses, wins & is_near, losses & is_near]), size)
    return totals


def hardest(means: Floats, size: int) -> Ints:
    """Of (conversation, run) scores, the rows with the lowest mean among those where some run is above zero."""
    rows = np.flatnonzero((means > TIE).any(axis=1))
    return rows[np.argsort(means[rows].mean(axis=1), kind="stable")[:size]]


def mean_gap(first: Floats, second: Floats) -> Floats:
    """How far one response of each differs on average, in each column. For verdicts, that is how often they flip."""
    return np.asarray(np.abs(first[:, None] - second[None]).mean(axis=(0, 1)))


def repeat_gap(repeats: Floats) -> Floats:
    """The same, between two different responses of one array; NaN if it has only one."""
    return ratio(mean_gap(repeats, repeats) * len(repeats), len(repeats) - 1)
