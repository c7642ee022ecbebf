"""Does the grader agree with physicians as well as they agree with each other, on the very same pairs?"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from grading.stats import bootstrap, pairs
from grading.stats.arrays import MISSING, Floats, Ints, sum_by, sum_by_present
from grading.stats.bootstrap import Estimate, Interval
from grading.stats.pairs import Labels

# In simulation, smaller samples concluded "matches" falsely up to 30% of the time.
MIN_CONVERSATIONS, MIN_LABELS_PER_CLASS = 50, 30
# A difference so near the margin that it would take this many times the labels is not worth settling.
MAX_GROWTH = 100
Conclusion = Literal["matches", "below", "unclear"]


@dataclass(frozen=True)
class Matched:
    grader: Estimate
    physicians: Estimate
    difference: Estimate
    conclusion: Conclusion
    items: int
    conversations: int
    met_labels: int
    unmet_labels: int
    physician_count: int
    # If unclear: about how many more labels like these would settle it, where that can be said.
    more_labels: int | None

    @property
    def is_too_small(self) -> bool:
        return _shortfall(self.conversations, self.met_labels, self.unmet_labels) > 1


def matched_counts(labels: Labels, verdicts: Ints) -> Floats:
    """For each item, the grader's table and the physicians'. Both are empty without a verdict or a pair."""
    physicians = labels.physician_pairs * (verdicts != MISSING)[:, None]
    return np.hstack([pairs.with_grader_first(physicians, verdicts), physicians])


def figures(sums: Floats) -> Floats:
    """The grader's macro F1, the physicians', and the difference."""
    grader, physicians = pairs.macro_f1(sums[..., :4]), pairs.macro_f1(sums[..., 4:])
    return np.stack([grader, physicians, grader - physicians], axis=-1)


def compare(labels: Labels, verdicts: Ints, conversation: Ints, margin: float) -> Matched:
    counts = matched_counts(labels, verdicts)
    used = counts.sum(axis=1) > 0
    by_conversation = sum_by_present(conversation[used], counts[used])
    grader, physicians, difference = bootstrap.estimate(by_conversation, figures)
    met, unmet = int(labels.met[used].sum()), int(labels.unmet[used].sum())

    shortfall = _shortfall(len(by_conversation), met, unmet)
    conclusion: Conclusion = "unclear"
    if difference.interval and shortfall <= 1:
        low, high = difference.interval
        conclusion = "matches" if low > -margin else "below" if high < -margin else "unclear"
    growth = max(shortfall, _growth_to_settle(difference, margin))
    is_reachable = conclusion == "unclear" and 1 < growth <= MAX_GROWTH
    return Matched(
        grader,
        physicians,
        difference,
        conclusion,
        items=int(used.sum()),
        conversations=len(by_conversation),
        met_labels=met,
        unmet_labels=unmet,
        physician_count=len(np.unique(labels.physician[used[labels.item]])),
        more_labels=math.ceil((growth - 1) * (met + unmet)) if is_reachable else None,
    )


def leaving_each_out(labels: Labels, verdicts: Ints) -> Interval | None:
    """The range of the difference with each physician left out in turn, from three physicians up."""
    cells = labels.cells
    own = labels.pairs_by_cell * (verdicts[cells.item] != MISSING)[:, None]
    # A physician takes away the pairs in which they are first, and the mirror images of those.
    theirs = own + own[:, [pairs.BOTH, pairs.ONLY_SECOND, pairs.ONLY_FIRST, pairs.NEITHER]]
    removed = np.hstack([pairs.with_grader_first(theirs, verdicts[cells.item]), theirs])
    involved = removed.any(axis=1)
    present, index = np.unique(cells.physician[involved], return_inverse=True)
    if len(present) < 3:
        return None
    without = matched_counts(labels, verdicts).sum(axis=0) - sum_by(index, removed[involved], len(present))
    differences = figures(without)[:, 2]
    if np.isnan(differences).all():
        return None
    return float(np.nanmin(differences)), float(np.nanmax(differences))


def _shortfall(conversations: int, met: int, unmet: int) -> float:
    """How many times this sample it takes to allow any conclusion."""
    if not (met and unmet):
        return math.inf
    return max(MIN_CONVERSATIONS / conversations, MIN_LABELS_PER_CLASS / min(met, unmet))


def _growth_to_settle(difference: Estimate, margin: float) -> float:
    """An interval narrows with the square root of the sample, if the estimate stays where it is."""
    if difference.value is None or difference.interval is None:
        return 0
    distance = difference.value + margin
    reach = difference.value - difference.interval[0] if distance > 0 else difference.interval[1] - difference.value
    return (reach / distance) ** 2 if distance else math.inf
