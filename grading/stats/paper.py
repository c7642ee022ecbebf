"""The HealthBench paper's own summaries, which differ from ours in when a figure is absent."""

from dataclasses import dataclass

import numpy as np

from grading.stats import pairs
from grading.stats.arrays import Floats, defined, ratio

MIN_PAIRS_FOR_PERCENTILE = 50
METRICS = [f"{figure}_{side}" for figure in ("precision", "recall", "f1") for side in ("pos", "neg", "balanced")]


@dataclass(frozen=True)
class ThemeRow:
    grader: float | None
    physicians: float | None
    percentile: float | None
    # The values of the physicians with over 50 pairs, among whom the percentile is taken.
    experienced: list[float]
    # And of the others.
    occasional: list[float]


def reference_metrics(tables: Floats) -> tuple[Floats, Floats]:
    """Each of `METRICS` and its `n`, on the last axis. An absent figure is NaN."""
    precision, recall = pairs.precision(tables), pairs.recall(tables)
    f1 = np.where(np.isnan(precision + recall), np.nan, pairs.f1(tables))
    given, actual = pairs.given(tables), pairs.actual(tables)
    values = [part for v in (precision, recall, f1) for part in (v, v.mean(axis=-1, keepdims=True))]
    sizes = [
        part
        for n in (given, actual, given + actual - pairs.hits(tables))
        for part in (n, n.sum(axis=-1, keepdims=True))
    ]
    return np.concatenate(values, axis=-1), np.concatenate(sizes, axis=-1)


def theme_row(grader_tables: Floats, physician_tables: Floats) -> ThemeRow:
    """From the tables of one theme's clusters: (cluster, 4) for the grader, (physician, cluster, 4) for them."""
    grader, _ = _weighted_f1(grader_tables)
    values, sizes = _weighted_f1(physician_tables)
    experienced = values[sizes > MIN_PAIRS_FOR_PERCENTILE]
    is_tied = np.isclose(experienced, grader, rtol=0, atol=1e-12)
    below = ((experienced < grader) & ~is_tied).sum() + is_tied.sum() / 2
    return ThemeRow(
        grader=defined(grader),
        physicians=defined(ratio(np.nansum(values * sizes), sizes.sum())),
        percentile=None if np.isnan(grader) else defined(ratio(100 * below, len(experienced))),
        experienced=sorted(experienced.tolist()),
        occasional=sorted(values[(sizes > 0) & (sizes <= MIN_PAIRS_FOR_PERCENTILE)].tolist()),
    )


def _weighted_f1(tables: Floats) -> tuple[Floats, Floats]:
    values, sizes = (array[..., -1] for array in reference_metrics(tables))
    weights = np.where(np.isnan(values), 0, sizes)
    total = weights.sum(axis=-1)
    return ratio(np.nansum(values * weights, axis=-1), total), total
