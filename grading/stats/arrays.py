"""Array types, and the few operations that every statistic is made of."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# In an array of verdicts, beside 0 and 1.
MISSING = -1


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN, which stands for "undefined" throughout, where the denominator is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(denominator, 0), np.nan, np.divide(numerator, denominator))


def sum_by(group: Ints, values: NDArray[Any], size: int) -> Floats:
    """Sums of `values`, a vector or a matrix's rows, for each of `size` groups."""
    if values.ndim == 1:
        return np.bincount(group, weights=values, minlength=size).astype(float)
    return np.stack([sum_by(group, column, size) for column in values.T], axis=-1)


def sum_by_present(group: Ints, values: NDArray[Any]) -> Floats:
    """As `sum_by`, with a row only for each group that occurs, in order."""
    present, index = np.unique(group, return_inverse=True)
    return sum_by(index, values, len(present))


def defined(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
