"""How likely is a study to settle its question, and after how many responses?

A running estimate is close to a random walk about the truth. So many truths are drawn from what is believed, a walk is
drawn for each, and the study's own rule is put to every walk.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from grading.stats import anytime, matched, retesting
from grading.stats.arrays import Bools, Floats, Ints
from grading.stats.bootstrap import SEED, Estimate, Z
from grading.stats.correction import Corrected
from grading.stats.matched import GUESSING, Matched
from grading.stats.pairs import Labels

WALKS, LOOKS = 2000, 120
LIKELY = 0.8
# A small change in a macro F1.
STEP = 0.01
# A difference or a score is not taken as settled on fewer, since its standard error is itself too unsure.
MIN_TO_SETTLE = 30
# What is assumed counts for as much as this many conversations of the project's own.
WORTH_OF_ASSUMPTION = 20


class Belief(NamedTuple):
    """A normal distribution for a figure that is not known yet."""

    mean: float
    deviation: float = 0

    def updated(self, estimate: Estimate) -> "Belief":
        if estimate.value is None or not estimate.error:
            return self
        weight = self.deviation**2 / (self.deviation**2 + estimate.error**2)
        return Belief(self.mean + weight * (estimate.value - self.mean), self.deviation * math.sqrt(1 - weight))

    def drawn(self, rng: np.random.Generator) -> Floats:
        return rng.normal(self.mean, self.deviation, (WALKS, 1))


# About the spread of the graders, and of the themes, in HealthBench's paper.
USUAL_DIFFERENCE, USUAL_PHYSICIANS, USUAL_MET_SHARE = Belief(0, 0.05), Belief(0.65, 0.05), 0.77


class Outlook(NamedTuple):
    chance: float
    # The mean size at which it stops, settled or not.
    size: float
    # The size by which the chance has become `LIKELY`, if it does.
    likely_size: int | None = None


def blended(assumed: float, measured: float, conversations: int) -> float:
    weight = conversations / (conversations + WORTH_OF_ASSUMPTION)
    return (1 - weight) * assumed + weight * measured


@dataclass(frozen=True)
class ExpectedAgreement:
    difference: Belief
    physicians: Belief
    met_share: float
    # How many times the variance of independent yes/no items these items have.
    design_effect: float = 1

    @classmethod
    def of(cls, so_far: Matched | None, physicians: Estimate, met_share: float = USUAL_MET_SHARE) -> Self:
        """From the project's labels, if it has any. `physicians` is their agreement, with or without verdicts."""
        believed = USUAL_PHYSICIANS.updated(physicians)
        if so_far is None or so_far.difference.error is None:
            return cls(USUAL_DIFFERENCE, believed, met_share)
        difference, size = USUAL_DIFFERENCE.updated(so_far.difference), so_far.conversations
        met_share = blended(met_share, so_far.met_labels / (so_far.met_labels + so_far.unmet_labels), size)
        pulls = _pulls(met_share, np.array([[believed.mean + difference.mean]]), np.array([[believed.mean]]))
        modelled = ((pulls[0] - pulls[1]) ** 2).sum() / so_far.items
        return cls(difference, believed, met_share, blended(1, so_far.difference.error**2 / modelled, size))


def _pulls(met_share: float, grader: Floats, physicians: Floats) -> Floats:
    """How one item moves the grader's figure and the physicians', by the delta method.

    For each figure and each truth, it has a term for each of the eight ways that a verdict and two labels can go, and
    their squares sum to the figure's variance.
    """
    verdict, first, second = np.array(list(product((0, 1), repeat=3))).T
    met = np.clip(met_share, 0.01, 0.99)
    own_kappa, kappa = np.clip(2 * grader - 1, 0, 0.99), np.clip(2 * physicians - 1, 0, 0.99)

    def chance(level: Ints, of_met: Floats) -> Floats:
        return np.clip(np.where(level, of_met, 1 - of_met), 0, 1)

    chances = chance(first, met) * chance(second, met + kappa * (first - met))
    chances *= chance(verdict, met + own_kappa / (1 + kappa) * (first + second - 2 * met))
    labels = Labels(np.tile(np.arange(8), 2), np.repeat([0, 1], 8), np.concatenate([first, second]), 8)
    counts, step = matched.matched_counts(labels, verdict), 1e-6
    usual = (chances @ counts)[:, None]
    slopes = (matched.figures(usual + step * counts) - matched.figures(usual)) / step
    return np.moveaxis(slopes[..., :2], -1, 0) * np.sqrt(chances)


def of_trust(
    expected: ExpectedAgreement,
    margin: float,
    items_each: float,
    size: int,
    *,
    stops_itself: bool,
    test_number: int = 0,
) -> Outlook:
    """For so many responses, on each of which two physicians label so many items."""
    rare_each = 2 * items_each * min(expected.met_share, 1 - expected.met_share)
    least = max(matched.MIN_CONVERSATIONS, matched.MIN_LABELS_PER_CLASS / rare_each) if rare_each else math.inf
    if size < least:
        return Outlook(0, size)
    rng, sizes = np.random.default_rng(SEED), _looks(least if stops_itself else size, size)
    true_physicians = expected.physicians.drawn(rng)
    truth = np.array([true_physicians + expected.difference.drawn(rng), true_physicians])

    def pulls(figures: Floats) -> Floats:
        return _pulls(expected.met_share, *figures) * math.sqrt(expected.design_effect / items_each)

    nearby = [pulls(truth + STEP * np.reshape(way, (2, 1, 1))) for way in ((0, 0), (1, 0), (0, 1))]
    # Two independent walks, mixed so that the two figures err together as they should.
    mixing = np.linalg.qr(np.moveaxis(nearby[0], 0, -1), mode="r")
    off = np.einsum("wkf,kwl->fwl", mixing, [_walks(rng, sizes), _walks(rng, sizes)])
    grader, physicians = truth + off

    def error(*weights: float) -> Floats:
        """As the study would estimate it. A grader that has been lucky also seems to vary less."""
        variance, *moved = ((np.tensordot(weights, one, 1) ** 2).sum(axis=1, keepdims=True) for one in nearby)
        seen = variance + sum((there - variance) / STEP * by for there, by in zip(moved, off, strict=True))
        return np.asarray(np.sqrt(np.maximum(seen, variance / 4) / sizes))

    level = anytime.ONE_SIDED * retesting.share(test_number)
    multiplier = _multipliers(sizes, level) if stops_itself else retesting.multiplier(test_number)
    from_margin, reach = grader - physicians + margin, multiplier * error(1, -1)
    beats_guessing = matched.kept_over_guessing(grader, physicians) > multiplier * error(1, -0.5)
    beats_guessing &= physicians - GUESSING > Z * error(0, 1)
    return _outlook(sizes, (from_margin < -reach) | ((from_margin > reach) & beats_guessing))


def is_difference_settled(low: Floats | float, high: Floats | float, margin: float) -> Bools:
    """One of the two is shown to be better, or neither to be better by as much as the margin."""
    return np.asarray((low > 0) | (high < 0) | ((low > -margin) & (high < margin)))


def of_difference(difference: Belief, deviation: float, margin: float, size: int) -> Outlook:
    """For so many conversations, over which the difference between two responses has this standard deviation."""
    if size < MIN_TO_SETTLE:
        return Outlook(0, size)
    rng, sizes = np.random.default_rng(SEED), _looks(MIN_TO_SETTLE, size)
    estimates = difference.drawn(rng) + deviation * _walks(rng, sizes)
    reach = _multipliers(sizes, anytime.TWO_SIDED) * deviation / np.sqrt(sizes)
    return _outlook(sizes, is_difference_settled(estimates - reach, estimates + reach, margin))


@dataclass(frozen=True)
class ExpectedScore:
    # The variance that would be left if physicians graded all `total` responses.
    floor: float
    # The variance of one response's score about what the grader predicts, and how far its logarithm may be off.
    residual: float
    doubt: float
    sampled: int
    total: int

    @classmethod
    def of(cls, variance: float, floor: float, sampled: int, total: int, so_far: Corrected | None) -> Self:
        """`variance` is that of one response's score, of which a grader is taken to predict a third."""
        if so_far is None:
            return cls(floor, variance * 2 / 3, 0.35, sampled, total)
        residual = so_far.residual_variance
        floor = max(so_far.standard_error**2 - residual * (1 / sampled - 1 / total), 0)
        return cls(floor, residual, 0, sampled, total)

    def widths(self, sizes: Floats, residual: Floats | float) -> Floats:
        variance = self.floor + residual * (1 / sizes - 1 / self.total)
        # The score's interval, which allows for a small sample, is as wide as a normal one on about 5 fewer.
        return np.asarray(2 * _multipliers(sizes, anytime.TWO_SIDED) * np.sqrt(variance * sizes / (sizes - 5)))


def of_score(expected: ExpectedScore, width: float, size: int) -> Outlook:
    """For so many responses beyond those that are sampled already."""
    have = expected.sampled
    if have + size < MIN_TO_SETTLE or not size:
        return Outlook(0, size)
    rng, sizes = np.random.default_rng(SEED), _looks(max(MIN_TO_SETTLE, have + 1), have + size)
    # The study measures the residual afresh, and a sample variance has a relative error of √(2/n).
    off = math.sqrt(2) * _walks(rng, sizes) + Belief(0, expected.doubt).drawn(rng)
    off -= off[:, :1] * (have >= MIN_TO_SETTLE)  # where it has been measured, that is where it starts
    return _outlook(sizes - have, expected.widths(sizes, expected.residual * np.exp(off)) <= width)


def _looks(first: float, last: int) -> Floats:
    return np.unique(np.geomspace(math.ceil(first), last, LOOKS).round())


def _walks(rng: np.random.Generator, sizes: Floats) -> Floats:
    """The running mean of standard normal draws, at each of these sizes."""
    steps = rng.standard_normal((WALKS, len(sizes))) * np.sqrt(np.diff(sizes, prepend=0))
    return np.asarray(steps.cumsum(axis=1) / sizes)


def _multipliers(sizes: Floats, level: float) -> Floats:
    return np.array([anytime.multiplier(size, level) for size in sizes])


def _outlook(sizes: Floats, is_settled: Bools) -> Outlook:
    by_then = np.logical_or.accumulate(is_settled, axis=1)
    chances = by_then.mean(axis=0)
    stops = np.where(by_then[:, -1], sizes[by_then.argmax(axis=1)], sizes[-1])
    likely = sizes[chances >= LIKELY]
    return Outlook(float(chances[-1]), float(stops.mean()), int(likely[0]) if len(likely) else None)
