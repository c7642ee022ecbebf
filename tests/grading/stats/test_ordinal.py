"""Agreement on scales, against each figure worked out the slow way."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from grading.stats import contrasts, matched, ordinal, pairs
from grading.stats.pairs import Labels, Scales

LEVEL = st.integers(0, 4)
# For each item, its levels by physician, and the grader's.
panels = st.lists(st.tuples(st.dictionaries(st.integers(0, 3), LEVEL, min_size=1), LEVEL), min_size=1, max_size=9)


def as_arrays(panel, top=4, group=None):
    rows = [(item, who, level) for item, (levels, _) in enumerate(panel) for who, level in levels.items()]
    size = len(panel)
    scales = Scales(np.full(size, top), np.ones(size, int), np.zeros(size, int) if group is None else group)
    labels = Labels(*map(np.array, zip(*rows, strict=True)), size, scales)
    return labels, np.array([verdict for _, verdict in panel]), np.arange(size)


def weighted_pi(couples):
    pooled = [level for couple in couples for level in couple]
    if len(set(pooled)) < 2:
        return None
    expected = np.mean([(a - b) ** 2 for a in pooled for b in pooled])
    return pytest.approx(1 - np.mean([(a - b) ** 2 for a, b in couples]) / expected)


@given(panels)
def test_weighted_kappa_and_closeness_count_every_pair(panel):
    found = ordinal.measure(*as_arrays(panel))
    among = [couple for levels, _ in panel for couple in permutations(levels.values(), 2)]
    with_grader = [(verdict, level) for levels, verdict in panel for level in levels.values()]
    for closeness, couples in (found.physicians, among), (found.grader, with_grader):
        assert closeness.weighted_kappa.value == weighted_pi(couples)
        for share, apart in (closeness.exact, 0), (closeness.within_one, 1):
            near = [abs(a - b) <= apart for a, b in couples]
            assert share.value == (pytest.approx(np.mean(near)) if near else None)


@given(panels)
def test_the_matched_figures_are_half_way_from_weighted_kappa_to_one(panel):
    found = matched.compare(*as_arrays(panel), 0.05)
    triples = [(a, b, verdict) for levels, verdict in panel for a, b in permutations(levels.values(), 2)]
    sides = (found.physicians, [(a, b) for a, b, _ in triples]), (found.grader, [(v, b) for _, b, v in triples])
    for side, couples in sides:
        assert (None if side.value is None else 2 * side.value - 1) == weighted_pi(couples)


@given(st.lists(st.tuples(LEVEL, LEVEL), min_size=2, max_size=12).filter(lambda couples: np.ptp(couples) > 0))
def test_two_raters_kappa_equals_scikit_learns(couples):
    labels, _, _ = as_arrays([({0: a, 1: b}, 0) for a, b in couples])
    expected = metrics.cohen_kappa_score(*np.transpose(couples), labels=range(5), weights="quadratic")
    assert pairs.cohen_kappa(labels.between_physicians()[3].sum(axis=0)) == pytest.approx(expected)


def test_alpha_equals_krippendorffs_worked_example():
    units = zip("123321412   ", "1233224125 3", " 3332342251 ", "12332441251 ", strict=True)
    panel = [({who: int(value) - 1 for who, value in enumerate(unit) if value != " "}, 0) for unit in units]
    assert ordinal.measure(*as_arrays(panel)).alpha.value == pytest.approx(0.815, abs=5e-4)


def test_both_forms_of_icc_equal_shrout_and_fleisss_worked_example():
    targets = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    same_judges = [(dict(enumerate(levels)), 0) for levels in targets]
    own_judges = [(dict(enumerate(levels, 4 * n)), 0) for n, levels in enumerate(targets)]
    found = [ordinal.measure(*as_arrays(panel, top=10)) for panel in (same_judges, own_judges)]
    assert [(one.icc_form, round(one.icc.value, 2)) for one in found] == [("ICC(2,1)", 0.29), ("ICC(1,1)", 0.17)]


def test_knowing_each_scales_usual_level_is_no_agreement():
    rng, group = np.random.default_rng(0), np.arange(2000) % 2
    panel = [({who: 3 * own + rng.integers(2) for who in (0, 1)}, 3 * own + rng.integers(2)) for own in group]
    found = matched.compare(*as_arrays(panel, group=group), 0.05)
    assert (found.physicians.value, found.grader.value) == pytest.approx((0.5, 0.5), abs=0.03)
    assert found.conclusion != "matches"


@pytest.mark.parametrize("harmful", [0, 3, 40])
def test_a_rate_has_wilsons_interval_and_gains_nothing_from_repeats(harmful):
    is_so, wilson = np.arange(40) < harmful, proportion_confint(harmful, 40, method="wilson")
    for repeats in 1, 3:
        found = contrasts.rate(np.repeat(np.arange(40), repeats), np.repeat(is_so, repeats))
        assert found.interval == pytest.approx(wilson, abs=1e-9)
