import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import f1_score

from grading.stats import matched, paper
from grading.stats.anytime import Watch
from tests.grading.stats.panels import as_arrays, ordered_pairs, panels, simulated


def slow_macro_f1(couples):
    if len({said for couple in couples for said in couple}) < 2:
        return np.nan
    misses = sum(a != b for a, b in couples)
    return np.mean([2 * (hits := couples.count((side, side))) / (2 * hits + misses) for side in (0, 1)])


def slow_difference(panel):
    graded = [pair for pair in ordered_pairs(panel) if pair[2] != -1]
    return slow_macro_f1([(verdict, b) for _, b, verdict in graded]) - slow_macro_f1([(a, b) for a, b, _ in graded])


@given(panels)
def test_difference_is_over_the_pairs_that_have_a_verdict(panel):
    found = matched.compare(*as_arrays(panel), np.zeros(len(panel), int), 0.05)
    value = np.nan if found.difference.value is None else found.difference.value
    assert value == pytest.approx(slow_difference(panel), nan_ok=True)
    assert found.items == sum(len(labels) > 1 and verdict != -1 for labels, verdict in panel)
    assert found.conclusion == "unclear"


@given(panels)
def test_leaving_each_out_equals_counting_again_without_them(panel):
    involved = {who for labels, verdict in panel if len(labels) > 1 and verdict != -1 for who in labels}
    without = [
        slow_difference([({who: met for who, met in labels.items() if who != left}, v) for labels, v in panel])
        for left in involved
    ]
    known = [value for value in without if not np.isnan(value)]
    expected = pytest.approx((min(known), max(known))) if known and len(involved) >= 3 else None
    assert matched.leaving_each_out(*as_arrays(panel)) == expected


def test_with_two_physicians_the_graders_side_is_its_plain_macro_f1():
    labels, verdicts, conversation = simulated(30)
    found = matched.compare(labels, verdicts, conversation, 0.05)
    assert found.grader.value == pytest.approx(f1_score(labels.level, verdicts[labels.item], average="macro"))


@pytest.mark.parametrize(
    ("conversations", "grader_errs", "conclusion"),
    [(50, 0, "matches"), (49, 0, "unclear"), (50, 0.5, "below"), (49, 0.5, "unclear"), (60, 0.18, "unclear")],
)
def test_conclusion_needs_the_whole_interval_and_fifty_conversations(conversations, grader_errs, conclusion):
    assert matched.compare(*simulated(conversations, grader_errs=grader_errs), 0.05).conclusion == conclusion


@pytest.mark.parametrize(("unmet_items", "conclusion"), [(14, "unclear"), (15, "matches")])
def test_conclusion_needs_thirty_labels_of_each_class(unmet_items, conclusion):
    panel = [({0: n >= unmet_items, 1: n >= unmet_items}, int(n >= unmet_items)) for n in range(80)]
    assert matched.compare(*as_arrays(panel), np.arange(80), 0.05).conclusion == conclusion


def test_the_labels_asked_for_bring_the_interval_to_the_margin():
    labels, verdicts, conversation = simulated(60, grader_errs=0.18, seed=2)
    small = matched.compare(labels, verdicts, conversation, 0.05)
    copies = round(1 + small.more_labels / len(labels.item))
    panel = [(dict(enumerate(labels.level[2 * n : 2 * n + 2])), verdict) for n, verdict in enumerate(verdicts)]
    large = matched.compare(
        *as_arrays(panel * copies), np.arange(len(panel) * copies) // 3, 0.05, Watch("it is a test")
    )
    assert copies > 1
    assert min(abs(end + 0.05) for end in large.difference.interval) < 0.01


def test_papers_row_weights_cells_by_n_and_counts_ties_as_half():
    perfect, half, one_class = [30, 0, 0, 30], [10, 10, 10, 10], [5, 0, 0, 0]
    physicians = np.array([[perfect, half], [half, one_class], [perfect, one_class], [[1, 0, 0, 1], one_class]], float)
    row = paper.theme_row(np.array([perfect, half], float), physicians)
    assert (row.grader, row.experienced, row.occasional) == (0.75, [0.5, 0.75, 1], [1])
    assert row.percentile == 50
    assert row.physicians == pytest.approx((0.75 * 120 + 0.5 * 60 + 60 + 2) / 242)


@pytest.mark.parametrize("seed", range(5))
def test_a_coin_never_matches_physicians_who_flip_coins(seed):
    flips = np.random.default_rng(seed).integers(2, size=(3000, 3)).tolist()
    found = matched.compare(*as_arrays([({0: bool(a), 1: bool(b)}, v) for a, b, v in flips]), np.arange(3000), 0.05)
    assert (found.conclusion, found.physicians_hardly_agree) == ("unclear", True)
