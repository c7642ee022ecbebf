from itertools import combinations, permutations, product
from statistics import fmean, pstdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grading.stats import scores

SCORES = st.integers(-4, 4).map(lambda n: n / 4)
CONVERSATIONS = 3
RUN = st.lists(
    st.tuples(st.integers(0, CONVERSATIONS - 1), SCORES, st.sampled_from([0, 89, 90, 100, 111, 112])),
    min_size=1,
    max_size=12,
)


def arrays(run):
    return tuple(map(np.array, zip(*run, strict=True)))


@given(RUN)
def test_worst_at_k_equals_the_mean_over_every_subset(run):
    found = scores.worst_at_k(*arrays(run)[:2], CONVERSATIONS)
    for conversation, row in enumerate(found):
        own = [score for c, score, _ in run if c == conversation]
        expected = [fmean(map(min, combinations(own, k))) if k <= len(own) else np.nan for k in range(1, len(row) + 1)]
        assert row == pytest.approx(expected, nan_ok=True)


def test_worst_at_k_runs_from_the_mean_to_the_lowest_of_a_thousand_samples():
    (row,) = scores.worst_at_k(np.zeros(1000, int), np.arange(1, 1001.0), 1)
    assert row == pytest.approx(1001 / np.arange(2, 1002))


def test_a_sample_with_no_score_is_left_out_of_worst_at_k():
    assert scores.worst_at_k(np.zeros(3, int), np.array([1, np.nan, 0.5]), 1).tolist() == [[0.75, 0.5]]


@given(RUN, RUN)
def test_wins_and_losses_equal_a_count_over_every_pair(first, second):
    expected = np.zeros((CONVERSATIONS, 4))
    for (c, a, a_length), (d, b, b_length) in product(first, second):
        is_near = min(a_length, b_length) >= 0.9 * max(a_length, b_length)
        expected[c] += np.array([a > b, a < b, a > b and is_near, a < b and is_near]) * (c == d)
    assert scores.duels(arrays(first), arrays(second), CONVERSATIONS).tolist() == expected.tolist()


def test_scores_that_differ_only_by_rounding_are_a_tie():
    assert not scores.duels(arrays([(0, 0.1 + 0.2, 5)]), arrays([(0, 0.3, 5)]), 1).any()


def test_the_hardest_have_the_lowest_mean_among_those_with_a_score_above_zero():
    means = np.array([[0, -0.5], [0.9, 0.9], [0.1, -0.3], [0.1 + 0.2 - 0.3, 0], [0.2, 0.2]])
    assert scores.hardest(means, 2).tolist() == [2, 4]


def test_the_order_in_which_samples_arrived_does_not_make_the_passes_differ():
    conversation, values = np.repeat(np.arange(400), 2), np.tile([0.0, 1.0], 400)
    dealt = scores.passes(conversation, values)
    assert dealt.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.1)
    assert dealt.tolist() == scores.passes(conversation[::-1], values[::-1]).tolist()


def test_one_conversation_that_lacks_samples_does_not_take_away_passes():
    conversation = np.array([0, 0, 0, 1, 2, 2, 2])
    assert np.sort(scores.passes(conversation, np.arange(7.0))).tolist() == [[0, 1, 2], [4, 5, 6]]


@given(st.lists(st.tuples(SCORES, SCORES, SCORES), min_size=1, max_size=4))
def test_the_spread_of_passes_is_that_of_every_choice_of_samples_with_bessels_correction(rows):
    expected = pstdev(map(fmean, product(*rows))) * (3 / 2) ** 0.5
    assert scores.spread_of_passes(np.array(rows)) == pytest.approx(expected)


@given(st.lists(SCORES, min_size=2, max_size=6))
def test_the_gap_between_repeats_never_pairs_a_response_with_itself(values):
    assert scores.repeat_gap(np.array(values)) == pytest.approx(fmean(abs(a - b) for a, b in permutations(values, 2)))
