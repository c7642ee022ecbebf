from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from statsmodels.stats.inter_rater import fleiss_kappa

from grading.stats import coefficients
from tests.grading.stats.panels import as_arrays, panels, simulated


def fleiss_alpha_ac1(ratings):
    return coefficients.fleiss_alpha_ac1(coefficients.terms(np.array(ratings, float)).sum(axis=0))


def test_coefficients_equal_gwets_worked_example():
    items = ["11.1", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", ".555", "..11", "..3."]
    ratings = [[item.count(category) for category in "12345"] for item in items]
    assert fleiss_alpha_ac1(ratings) == pytest.approx([0.76117, 0.74342, 0.77544], abs=1e-5)


def test_fleiss_kappa_equals_statsmodels():
    ratings = simulated(30, physicians=4)[0].first_ratings()
    assert fleiss_alpha_ac1(ratings)[0] == pytest.approx(fleiss_kappa(ratings))


@given(panels)
def test_alpha_equals_its_definition_by_disagreements(panel):
    units = [list(labels.values()) for labels, _ in panel if len(labels) > 1]
    values = [value for unit in units for value in unit]
    assume(len(set(values)) == 2)
    observed = sum((a != b) / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2)) / len(values)
    expected = np.mean([a != b for a, b in permutations(values, 2)])
    assert fleiss_alpha_ac1(as_arrays(panel)[0].first_ratings())[1] == pytest.approx(1 - observed / expected)


def test_a_table_of_pairs_is_so_many_items_with_two_raters():
    ratings = [[2, 0]] * 5 + [[1, 1]] * 3 + [[0, 2]] * 4
    sums = coefficients.terms_of_pairs(np.array([5.0, 1, 2, 4]))
    assert coefficients.fleiss_alpha_ac1(sums) == pytest.approx(fleiss_alpha_ac1(ratings))


def test_one_class_leaves_only_ac1_defined_and_one_rater_none():
    assert fleiss_alpha_ac1([[2, 0]] * 4) == pytest.approx([np.nan, np.nan, 1], nan_ok=True)
    assert np.isnan(fleiss_alpha_ac1([[1, 0], [0, 1]])).all()
