import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from grading.stats import anytime, bootstrap, contrasts
from grading.stats.bootstrap import Estimate
from reviews.core import display

VALUES = np.random.default_rng(0).random(400)
EACH_ITS_OWN = np.arange(400)


def test_every_draw_takes_as_many_conversations_as_there_are():
    assert bootstrap.resampled_sums(np.ones((700, 1))).tolist() == [[700]] * 1000


def test_draws_do_not_depend_on_the_size_of_their_blocks(monkeypatch):
    monkeypatch.setattr(bootstrap, "MAX_KEPT", 0)
    counts = np.arange(401.0)[:, None]
    usual = bootstrap.resampled_sums(counts)
    monkeypatch.setattr(bootstrap, "MIN_BLOCK", 777)
    assert bootstrap.resampled_sums(counts).tolist() == usual.tolist()


def test_interval_of_a_mean_is_seeded_and_near_students():
    found = contrasts.mean(EACH_ITS_OWN, VALUES)
    assert found == contrasts.mean(EACH_ITS_OWN, VALUES)
    assert found.interval == pytest.approx(tuple(stats.ttest_1samp(VALUES, 0).confidence_interval()), abs=0.004)


def test_more_copies_of_a_conversations_item_do_not_narrow_the_interval():
    copied = contrasts.mean(np.repeat(EACH_ITS_OWN, 5), np.repeat(VALUES, 5))
    assert copied.interval == pytest.approx(contrasts.mean(EACH_ITS_OWN, VALUES).interval)


def test_an_interval_needs_ten_conversations():
    assert contrasts.mean(EACH_ITS_OWN % 9, VALUES).interval is None
    assert contrasts.mean(EACH_ITS_OWN % 10, VALUES).interval is not None


def test_no_interval_is_given_if_many_draws_are_undefined():
    one_unmet = np.array([[1.0, 0, 0, 0]] * 29 + [[0, 0, 0, 1]])
    assert contrasts.macro_f1_of_each(np.arange(30), one_unmet[:, None]) == [Estimate(1.0)]


def test_a_side_with_few_conversations_does_not_borrow_the_others():
    everywhere = np.ones((40, 4))
    few = everywhere * (np.arange(40) < 9)[:, None]
    found = contrasts.macro_f1_of_each(np.arange(40), np.stack([everywhere, few], axis=1))
    assert found[0].interval
    assert found[1] == Estimate(0.5)


def test_both_sides_of_a_difference_use_the_same_draws():
    first, _, difference = contrasts.difference_of_means(EACH_ITS_OWN, 1.1 * VALUES, VALUES)
    assert difference.interval == pytest.approx(np.array(first.interval) / 11)


def test_p_value_is_two_sided():
    assert contrasts.p_value(Estimate(-0.2, (-0.4, 0), 0.1), 100, is_watched=False) == pytest.approx(
        2 * stats.norm.sf(2)
    )


def test_holm_equals_statsmodels():
    p_values = [0.04, 0.001, 0.7, 0.012, 0.012, 0.3, 0.0]
    assert contrasts.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert contrasts.holm([]) == []


@given(st.integers(10, 20_000), st.booleans())
def test_a_rate_of_none_or_all_gets_wilsons_interval_and_is_printed_with_a_width(size, is_all):
    found = (
        contrasts.mean(np.arange(size), np.full(size, float(is_all)))
        if size < 300
        else bootstrap.without_spread(is_all, size)
    )
    assert found.interval == pytest.approx(proportion_confint(size * is_all, size, method="wilson"), abs=1e-9)
    for write in (display.figure, display.signed, display.percent):
        low, high = display.span(found.interval, write).split(" to ")
        assert low != high


@given(st.integers(50, 100_000))
def test_the_any_time_interval_ends_where_its_p_value_reaches_the_level(size):
    assert anytime.multiplier(size) > 3
    assert anytime.p_value(anytime.multiplier(size), size) == pytest.approx(anytime.LEVEL)
