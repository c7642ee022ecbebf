from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grading.stats import anytime, settling
from grading.stats.bootstrap import Estimate
from grading.stats.settling import Belief, ExpectedAgreement, ExpectedScore

LEVEL = ExpectedAgreement(Belief(0), Belief(0.65), 0.77)
intervals = st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(sorted).map(lambda x: Estimate(x[1], (x[0], x[2])))


def test_a_study_of_fixed_size_has_the_power_that_simulation_gives():
    assert settling.of_trust(LEVEL, 0.05, 2, 526, stops_itself=False).chance == pytest.approx(0.8, abs=0.03)


def test_a_grader_at_the_margin_seldom_settles_and_a_better_one_settles_sooner():
    at_margin, level, above = (
        settling.of_trust(replace(LEVEL, difference=Belief(difference)), 0.05, 2, 2000, stops_itself=True)
        for difference in (-0.05, 0, 0.07)
    )
    assert at_margin.chance < 0.08
    assert above.size < above.likely_size < level.size < level.likely_size


@pytest.mark.parametrize("expected", [replace(LEVEL, met_share=0.99), replace(LEVEL, met_share=1)])
def test_too_few_labels_of_one_kind_settle_nothing(expected):
    assert settling.of_trust(expected, 0.05, 2, 500, stops_itself=True).chance == 0


def test_models_that_do_not_differ_are_settled_as_alike_in_the_end():
    chances = [settling.of_difference(Belief(0), 0.3, 0.05, size).chance for size in (29, 200, 3000)]
    assert chances == pytest.approx([0, 0.02, 1], abs=0.02)


def test_no_sample_gives_a_score_a_width_that_all_responses_would_not():
    expected = ExpectedScore.of(0.09, 0.09 / 100, 0, 100, None)
    assert [settling.of_score(expected, width, 100).chance for width in (0.1, 0.25)] == [0, 1]


def test_a_belief_moves_toward_what_is_measured_by_its_precision():
    assert Belief(0, 0.04).updated(Estimate(0.1, error=0.03)) == pytest.approx((0.064, 0.024))


@given(intervals, intervals)
def test_a_narrowed_interval_holds_its_estimate_and_is_no_wider(now, earlier):
    low, high = anytime.narrowed(now, earlier).interval
    assert now.interval[0] <= low <= now.value <= high <= now.interval[1]
