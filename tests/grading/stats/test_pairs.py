import numpy as np
import pytest
from hypothesis import given
from sklearn import metrics

from grading.stats import coefficients, pairs
from grading.stats.pairs import Labels
from tests.grading.stats.panels import as_arrays, ordered_pairs, panels, simulated


def counted(couples):
    return [sum(couple == cell for couple in couples) for cell in [(1, 1), (1, 0), (0, 1), (0, 0)]]


@given(panels)
def test_tables_count_every_pair_once(panel):
    labels, verdicts = as_arrays(panel)
    among = ordered_pairs(panel)
    assert labels.physician_pairs.sum(axis=0).tolist() == counted([(a, b) for a, b, _ in among])
    with_grader = [(verdict, label) for given, verdict in panel for label in given.values()]
    assert labels.grader_pairs(verdicts).sum(axis=0).tolist() == counted(with_grader)
    replaced = pairs.with_grader_first(labels.physician_pairs, labels.sides(verdicts))
    assert replaced.sum(axis=0).tolist() == counted([(verdict, b) for _, b, verdict in among])


@given(panels)
def test_each_two_physicians_meet_once_on_each_item_that_they_share(panel):
    first, second, item, tables = as_arrays(panel)[0].between_physicians()
    expected = [
        (a, b, n, counted([(labels[a], labels[b])]))
        for n, (labels, _) in enumerate(panel)
        for a in labels
        for b in labels
        if a < b
    ]
    assert sorted(zip(first, second, item, tables.tolist(), strict=True)) == sorted(expected)


def test_figures_of_a_table_equal_scikit_learn():
    labels, verdicts, _ = simulated(40, grader_errs=0.3)
    said, predicted = labels.level.astype(int), verdicts[labels.item]
    table = labels.grader_pairs(verdicts).sum(axis=0)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(said, predicted, labels=[1, 0])
    assert pairs.precision(table) == pytest.approx(precision)
    assert pairs.recall(table) == pytest.approx(recall)
    assert pairs.f1(table) == pytest.approx(f1)
    assert pairs.macro_f1(table) == pytest.approx(metrics.f1_score(said, predicted, average="macro"))
    assert pairs.raw_agreement(table) == pytest.approx(metrics.accuracy_score(said, predicted))
    assert pairs.cohen_kappa(table) == pytest.approx(metrics.cohen_kappa_score(said, predicted))
    always_met = metrics.f1_score(said, np.ones_like(said), average="macro")
    assert coefficients.floors(table) == pytest.approx([always_met, 0.5])


def test_macro_f1_is_undefined_only_if_a_class_occurs_on_neither_side():
    assert np.isnan(pairs.macro_f1(np.array([[9.0, 0, 0, 0], [0, 0, 0, 9], [0, 0, 0, 0]]))).all()
    assert pairs.macro_f1(np.array([3.0, 2, 0, 0])) == 0.375


def test_a_physician_is_never_paired_with_their_own_second_label():
    labels = Labels(np.zeros(3, int), np.array([7, 7, 8]), np.array([True, False, True]), 1)
    assert labels.physician_pairs.tolist() == [[2, 1, 1, 0]]
    assert labels.first_ratings().tolist() == [[0, 2]]
