"""The part of `coverage` that is on five-point scales, with simulated raters.

Each conversation has two runs' responses. A rater's level is a response's hidden quality plus their own noise, cut at
four thresholds. The truth is taken from one very large sample.
"""

from statistics import NormalDist

import numpy as np

from grading.stats import contrasts, matched, ordinal, scores
from grading.stats.arrays import Floats, Ints
from grading.stats.bootstrap import Estimate
from grading.stats.pairs import Labels, Scales

# The share of labels at each level. Ratings of good models crowd at one end, and harm is rare.
SHAPES = {"spread": [0.1, 0.2, 0.4, 0.2, 0.1], "crowded": [0.02, 0.04, 0.09, 0.25, 0.6]}
HARM_SHARE = 0.05
PHYSICIAN_NOISE, GRADER_NOISE, SHARED, GAP = 0.75, 0.95, 0.3, 0.3
TOP, RUNS, PHYSICIANS, TRUTH_CONVERSATIONS = 4, 2, 2, 400_000


def _seen(rng: np.random.Generator, quality: Floats, noise: float) -> Floats:
    return np.asarray((quality + noise * rng.standard_normal(quality.shape)) / (1 + noise**2) ** 0.5)


def _cuts(shares: list[float]) -> list[float]:
    return [NormalDist().inv_cdf(share) for share in np.cumsum(shares)[:-1]]


def _agreement(levels: Ints, verdicts: Ints, conversation: Ints) -> dict[str, Estimate]:
    size = len(verdicts)
    scales = Scales(np.full(size, TOP), np.ones(size, np.int64), np.zeros(size, np.int64))
    item, physician = np.tile(np.arange(size), PHYSICIANS), np.repeat(np.arange(PHYSICIANS), size)
    labels = Labels(item, physician, levels.ravel(), size, scales)
    found = ordinal.measure(labels, verdicts, conversation)
    return {
        "matched difference": matched.compare(labels, verdicts, conversation, 0.05).difference,
        "weighted kappa": found.physicians.weighted_kappa,
        "alpha": found.alpha,
        "ICC": found.icc,
    }


def figures(rng: np.random.Generator, shape: str, conversations: int, *, block: int = 1) -> dict[str, Estimate]:
    """`block` is how many conversations are resampled as one, which only a sample too large to resample needs."""
    shared, own = rng.standard_normal((conversations, 1)), rng.standard_normal((conversations, RUNS))
    quality = (SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * own - GAP * np.arange(RUNS)).ravel()
    seen = np.stack([_seen(rng, quality, PHYSICIAN_NOISE) for _ in range(PHYSICIANS)])
    cuts = _cuts(SHAPES[shape])
    levels, verdicts = np.searchsorted(cuts, seen), np.searchsorted(cuts, _seen(rng, quality, GRADER_NOISE))
    conversation = np.repeat(np.arange(conversations), RUNS) // block
    means = levels.mean(axis=0).reshape(-1, block, RUNS).mean(axis=1) / TOP
    mean, _, difference = scores.run_scores(means, np.ones_like(means), [(0, 1)])
    is_harmful = seen.min(axis=0) < NormalDist().inv_cdf(HARM_SHARE)
    harm = contrasts.rate(conversation[::RUNS], is_harmful[::RUNS])
    return {"mean": mean, "paired difference": difference, "harm": harm} | _agreement(levels, verdicts, conversation)


def trials(shape: str, conversations: int, count: int) -> str:
    truth = figures(np.random.default_rng(0), shape, TRUTH_CONVERSATIONS, block=TRUTH_CONVERSATIONS // 20)
    rng, covered = np.random.default_rng([5, conversations]), dict.fromkeys(truth, 0)
    for _ in range(count):
        for name, found in figures(rng, shape, conversations).items():
            covered[name] += bool(found.interval and found.interval[0] <= (truth[name].value or 0) <= found.interval[1])
    return ", ".join(f"{name} {hits / count:.1%}" for name, hits in covered.items())
