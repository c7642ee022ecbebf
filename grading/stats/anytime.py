"""Intervals and p values that hold however often someone looks, and whenever they stop.

An ordinary interval holds for one look. Whoever watches it and stops at the first good result is wrong several times
as often as it says. These come from the normal mixture of Waudby-Smith and others, "Time-uniform central limit theory
and asymptotic confidence sequences".
"""

import math
from dataclasses import dataclass, replace

from grading.stats.bootstrap import Estimate

# The mixture's bound on ever missing, over endlessly many looks. A study that is completed also gets one look with
# the ordinary interval, which errs up to 3.7% of the time. This leaves the two together under 5%.
LEVEL = 0.025
# A study that stops itself never gets that look, so it has the whole 5%. Where its conclusion can be wrong on only one
# side, that side gets 4%, which leaves room for the standard error's own error in small samples.
TWO_SIDED, ONE_SIDED = 0.05, 0.08
# The number of conversations at which the interval is at its tightest, beside the ordinary one.
TUNED_TO = 400


@dataclass(frozen=True)
class Watch:
    """A sample's size was not fixed in advance, so that its results may have decided it."""

    # In words that can follow "since".
    cause: str
    level: float = LEVEL
    # The ids of the responses that were finished after it was found to be settled.
    overrun: tuple[int, ...] = ()


def _information(size: float, tuned_to: float = TUNED_TO) -> float:
    return size * (-2 * math.log(LEVEL) + math.log(1 - 2 * math.log(LEVEL))) / tuned_to


def multiplier(size: float, level: float = LEVEL) -> float:
    """How many standard errors the interval reaches to each side, with this many conversations."""
    information = _information(size)
    return math.sqrt((1 + 1 / information) * 2 * math.log(math.sqrt(information + 1) / level))


def widened(estimate: Estimate, size: int, level: float = LEVEL, *, lowest: float = -1) -> Estimate:
    if estimate.value is None or estimate.error is None:
        return estimate
    reach = multiplier(size, level) * estimate.error
    interval = max(estimate.value - reach, lowest), min(estimate.value + reach, 1)
    return replace(estimate, interval=interval, holds_at_any_time=True)


def narrowed(now: Estimate, earlier: Estimate) -> Estimate:
    """The intervals of all looks hold together, so what an earlier one ruled out stays ruled out.

    Otherwise the few responses that physicians had in hand when a study stopped would often unsettle it. If they carry
    the estimate right out of the earlier interval, that one is not trusted.
    """
    if now.value is None or not (now.interval and earlier.interval):
        return now
    low, high = max(now.interval[0], earlier.interval[0]), min(now.interval[1], earlier.interval[1])
    return replace(now, interval=(low, high)) if low < now.value < high else now


def p_value(standard_errors: float, size: int, tuned_to: float = TUNED_TO) -> float:
    """Two-sided, for an estimate that lies so many standard errors from zero."""
    information = _information(size, tuned_to)
    log_evidence = standard_errors**2 * information / (2 * (information + 1)) - math.log(information + 1) / 2
    return math.exp(-max(log_evidence, 0))
