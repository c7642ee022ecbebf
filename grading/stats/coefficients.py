"""Agreement corrected for chance, for any number of raters and categories, with ratings missing.

Each coefficient is a function of sums over items, so resampling conversations is a matrix product.
The formulas are those of Gwet's "Handbook of Inter-Rater Reliability".
"""

import numpy as np

from grading.stats import pairs
from grading.stats.arrays import Floats, ratio

# What each cell of a table of pairs is, as an item that two raters rated: its counts of "not met" and "met".
_PAIR_AS_ITEM = np.array([[0.0, 2], [1, 1], [1, 1], [2, 0]])


def terms(ratings: Floats) -> Floats:
    """For each item, given its count of ratings in each category, what it adds to the sums."""
    raters = ratings.sum(axis=1, keepdims=True)
    is_paired = raters > 1
    agreeing = (ratings * (ratings - 1)).sum(axis=1, keepdims=True) / np.maximum(raters - 1, 1)
    some = np.maximum(raters, 1)
    return np.hstack([is_paired, agreeing / some, agreeing, ratings / some, ratings * is_paired])


def terms_of_pairs(tables: Floats) -> Floats:
    return tables @ terms(_PAIR_AS_ITEM)


def fleiss_alpha_ac1(sums: Floats) -> Floats:
    """Fleiss' kappa, Krippendorff's alpha and Gwet's AC1."""
    shares, totals = np.split(sums[..., 3:], 2, axis=-1)
    observed = ratio(sums[..., 1], sums[..., 0])
    prevalence = ratio(shares, shares.sum(axis=-1, keepdims=True))
    alike = (prevalence**2).sum(axis=-1)
    n = totals.sum(axis=-1)
    alpha = _beyond(ratio(sums[..., 2], n), ratio((totals * (totals - 1)).sum(axis=-1), n * (n - 1)))
    ac1 = _beyond(observed, (1 - alike) / (shares.shape[-1] - 1))
    return np.stack([_beyond(observed, alike), alpha, ac1], axis=-1)


def floors(tables: Floats) -> Floats:
    """The macro F1 of always saying "met", and of guessing at the physicians' own rate."""
    physicians = pairs.actual(tables)
    guesses = np.broadcast_to([1.0, 0], physicians.shape), physicians
    return np.stack([pairs.macro_f1(pairs.table(guess, physicians)) for guess in guesses], axis=-1)


def _beyond(observed: Floats, chance: Floats) -> Floats:
    return ratio(observed - chance, 1 - chance)
