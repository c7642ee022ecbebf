"""Agreement on one scale, beside the weighted kappa. Each figure is a function of sums over items."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from grading.stats import bootstrap, pairs
from grading.stats.arrays import MISSING, Floats, Ints, ratio, sum_by_present
from grading.stats.bootstrap import Estimate
from grading.stats.pairs import Labels


@dataclass(frozen=True)
class Closeness:
    """Over pairs of judgments."""

    weighted_kappa: Estimate
    exact: Estimate
    within_one: Estimate


@dataclass(frozen=True)
class ScaleAgreement:
    physicians: Closeness
    grader: Closeness
    # These two are undefined across several scales.
    alpha: Estimate
    icc: Estimate
    icc_form: str


def measure(labels: Labels, verdicts: Ints, conversation: Ints) -> ScaleAgreement:
    ratings = labels.first_ratings()
    is_one_scale = labels.scales is None or len(np.unique(labels.scales.group)) == 1
    paired = ratings * ((ratings.sum(axis=1, keepdims=True) > 1) & is_one_scale)
    by_physician = _by_physician(labels) if is_one_scale else None
    said = np.eye(ratings.shape[1])[verdicts] * (verdicts != MISSING)[:, None]
    parts = [
        np.hstack([_near(ratings, ratings) - ratings.sum(axis=1, keepdims=True), labels.physician_pairs]),
        np.hstack([_near(said, labels.counts), labels.grader_pairs(verdicts)]),
        _alpha_terms(paired),
        np.hstack([_icc_terms(paired), *([] if by_physician is None else [by_physician])]),
    ]
    ends = np.cumsum([part.shape[1] for part in parts])[:-1]

    def figures(sums: Floats) -> Floats:
        among, with_grader, for_alpha, for_icc = np.split(sums, ends, axis=-1)
        alpha = _alpha(for_alpha, ratings.shape[1])
        return np.stack([*_closeness(among), *_closeness(with_grader), alpha, _icc(for_icc)], axis=-1)

    sums = sum_by_present(conversation, np.hstack(parts))
    has_pairs, has_verdicts = (int(np.count_nonzero(sums[:, start])) for start in (0, ends[0]))
    sizes = [has_pairs] * 3 + [has_verdicts] * 3 + [has_pairs] * 2
    found = bootstrap.estimate(sums, figures, sizes=sizes, signed=(0, 3, 6, 7))
    form = "ICC(1,1)" if by_physician is None else "ICC(2,1)"
    return ScaleAgreement(Closeness(*found[:3]), Closeness(*found[3:6]), found[6], found[7], form)


def _near(first: Floats, second: Floats) -> Floats:
    """From two raters' counts at each level: their pairs, those at one level, and those at most one apart."""
    same = (first * second).sum(axis=1)
    neighbours = (first[:, 1:] * second[:, :-1] + first[:, :-1] * second[:, 1:]).sum(axis=1)
    return np.column_stack([first.sum(axis=1) * second.sum(axis=1), same, same + neighbours])


def _closeness(sums: Floats) -> list[Floats]:
    return [pairs.scott_pi(sums[..., 3:]), ratio(sums[..., 1], sums[..., 0]), ratio(sums[..., 2], sums[..., 0])]


def _alpha_terms(ratings: Floats) -> Floats:
    """The counts at each level, and then the coincidences of each two different levels."""
    others = np.maximum(ratings.sum(axis=1) - 1, 1)
    couples = combinations(range(ratings.shape[1]), 2)
    return np.column_stack([ratings, *(ratings[:, low] * ratings[:, high] / others for low, high in couples)])


def _alpha(sums: Floats, size: int) -> Floats:
    """Krippendorff's ordinal alpha, in which two levels are as far apart as their mid-ranks."""
    totals, coincidences = sums[..., :size], sums[..., size:]
    low, high = np.array([*combinations(range(size), 2)]).T
    ranks = totals.cumsum(axis=-1) - totals / 2
    distances = (ranks[..., high] - ranks[..., low]) ** 2
    observed = (coincidences * distances).sum(axis=-1) * (totals.sum(axis=-1) - 1)
    return 1 - ratio(observed, (totals[..., low] * totals[..., high] * distances).sum(axis=-1))


def _by_physician(labels: Labels) -> Floats | None:
    """For each item, each physician's level. None unless all of them rated everything."""
    cells = labels.cells
    count = len(np.unique(cells.physician))
    if count < 2 or len(cells.item) < count * labels.item_count:
        return None
    return cells.first_level.reshape(-1, count).astype(float)


def _icc_terms(ratings: Floats) -> Floats:
    levels, raters = np.arange(ratings.shape[1]), ratings.sum(axis=1)
    total = ratings @ levels
    return np.column_stack(
        [raters > 0, raters, raters**2, total, ratings @ levels**2, total**2 / np.maximum(raters, 1)]
    )


def _icc(sums: Floats) -> Floats:
    """Shrout and Fleiss's ICC(2,1) if the sums end with each physician's total, and otherwise their ICC(1,1)."""
    items, ratings, raters_squared, total, squares, item_squares = np.moveaxis(sums[..., :6], -1, 0)
    grand, within = ratio(total**2, ratings), squares - item_squares
    between = ratio(item_squares - grand, items - 1)
    if not (count := sums.shape[-1] - 6):
        error, typical = ratio(within, ratings - items), ratio(ratings - ratio(raters_squared, ratings), items - 1)
        return ratio(between - error, between + (typical - 1) * error)
    of_physicians = ratio((sums[..., 6:] ** 2).sum(axis=-1), items) - grand
    error = ratio(within - of_physicians, (items - 1) * (count - 1))
    habits = ratio(count * (of_physicians / (count - 1) - error), items)
    return ratio(between - error, between + (count - 1) * error + habits)
