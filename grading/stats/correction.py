"""A score as physicians would have given it: prediction-powered inference with power tuning.

The grader scores every response, and physicians a random sample. The sample measures the grader's error,
and the grader's scores take out as much of the sample's noise as they predict (Angelopoulos, Duchi and
Zrnic, "PPI++"). However poor the grader, the estimate aims at the physicians' score.
"""

import math
from dataclasses import dataclass

import numpy as np

from grading.stats import anytime
from grading.stats.arrays import Floats, Ints, sum_by_present
from grading.stats.bootstrap import Interval, Z

MIN_CONVERSATIONS = 30


@dataclass(frozen=True)
class Corrected:
    value: float
    standard_error: float
    skewness: float
    # How much each grader is trusted, from 0 to 1.
    weights: Floats
    sampled: int
    sampled_conversations: int
    total: int
    # Of the physicians' scores about the weighted graders', on one response.
    residual_variance: float

    @property
    def interval(self) -> Interval:
        """The normal interval covers too seldom with samples of 30, most of all when scores crowd toward 1.

        So the error is that of a regression, with Student's t, and Hall's transformation takes out the skew.
        """
        from scipy.special import stdtrit

        freedom = self.sampled_conversations - 1 - len(self.weights)
        error = self.standard_error * math.sqrt(self.sampled_conversations / freedom)
        # Beyond this the cubic turns flat at one end of the interval, and would stretch it without reason.
        skew = np.clip(self.skewness, -0.35, 0.35)
        shifted = stdtrit(freedom, 0.975) * np.array([1, -1]) - skew / 6
        root = np.cbrt(1 + skew * shifted)
        low, high = self.value - error * 3 * shifted / (root**2 + root + 1)
        return float(low), float(high)

    def watched_interval(self, level: float) -> Interval:
        """One that holds at any time."""
        stretch = anytime.multiplier(self.sampled_conversations, level) / Z
        low, high = (self.value + stretch * (end - self.value) for end in self.interval)
        return low, high


def corrected_mean(physicians: Floats, graders: Floats, conversation: Ints) -> Corrected:
    """`physicians` is NaN outside the sample; `graders` has a column of scores for each grader."""
    inside = ~np.isnan(physicians)
    n, others = int(inside.sum()), int((~inside).sum())
    weights = np.zeros(graders.shape[1])
    if others > 1:
        covariance = (physicians[inside] - physicians[inside].mean()) @ graders[inside] / n
        spread = np.atleast_2d(np.cov(graders, rowvar=False)) * (1 + n / others)
        weights = np.clip(np.linalg.lstsq(spread, covariance, rcond=None)[0], 0, 1)
    predicted = graders @ weights
    residual = physicians[inside] - predicted[inside]
    prediction = predicted[~inside].mean() if others else 0.0

    # Each response's pull on the estimate. Those of one conversation add up before they are squared.
    pull = (predicted - prediction) / max(others, 1)
    pull[inside] = (residual - residual.mean()) / n
    pull = sum_by_present(conversation, pull)
    error = math.sqrt((pull**2).sum())
    return Corrected(
        value=float(prediction + residual.mean()),
        standard_error=error,
        skewness=float((pull**3).sum() / error**3) if error else 0,
        weights=weights,
        sampled=n,
        sampled_conversations=len(np.unique(conversation[inside])),
        total=len(physicians),
        residual_variance=float(np.var(residual - predicted[inside] * n / max(others, 1))),
    )


def variance_of_mean(scores: Floats, conversation: Ints) -> float:
    return float((sum_by_present(conversation, (scores - scores.mean()) / len(scores)) ** 2).sum())
