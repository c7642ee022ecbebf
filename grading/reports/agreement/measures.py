"""Beside macro F1: the tables of pairs, the other coefficients, and the floors."""

from dataclasses import dataclass

import numpy as np

from grading.reports.agreement.question import Question
from grading.reports.document import Block, Cell, Heading, Link, Table, Text, columns
from grading.reports.labelled import Labelled
from grading.stats import bootstrap, coefficients, pairs
from grading.stats.arrays import Floats, Ints, sum_by, sum_by_present
from grading.stats.bootstrap import Estimate, Statistic
from reviews import names
from reviews.models import Rater

# In the order in which `_figures` gives them.
MEASURES = {
    "macro_f1": (
        "Macro F1",
        "The mean F1 of “met” and “not met”, so the rare answer weighs as much as the common one.",
    ),
    "raw_agreement": ("Raw agreement", "The share of pairs that agree. It is high whenever one answer is common."),
    "cohen_kappa": ("Cohen's kappa", "Agreement beyond what each side's own rate of “met” would give by chance."),
    "precision_met": ("Precision, met", "When the first says “met”, how often the physician does too."),
    "precision_not_met": ("Precision, not met", "When the first says “not met”, how often the physician does too."),
    "recall_met": ("Recall, met", "When the physician says “met”, how often the first does too."),
    "recall_not_met": ("Recall, not met", "When the physician says “not met”, how often the first does too."),
    "fleiss_kappa": ("Fleiss' kappa", "Agreement beyond chance for any number of raters, from their pooled rate."),
    "krippendorff_alpha": (
        "Krippendorff's alpha",
        "Like Fleiss' kappa, made for items with unequal numbers of raters.",
    ),
    "gwet_ac1": ("Gwet's AC1", "Agreement beyond chance that does not collapse when one answer is rare."),
    "always_met": ("Always saying “met”", ""),
    "chance": ("Guessing at the physicians' rate", ""),
}
FLOORS = ("always_met", "chance")


@dataclass(frozen=True)
class Measures:
    grader: dict[str, Estimate]
    physicians: dict[str, Estimate]
    grader_table: Floats
    physician_table: Floats


def estimate_pairs(conversation: Ints, counts: Floats, statistic: Statistic) -> list[Estimate]:
    """Over the conversations that have any of these counts."""
    used = counts.any(axis=1)
    return bootstrap.estimate(sum_by_present(conversation[used], counts[used]), statistic)


def macro_f1(conversation: Ints, tables: Floats) -> Estimate:
    return estimate_pairs(conversation, tables, lambda sums: pairs.macro_f1(sums)[..., None])[0]


def measure(items: Labelled, verdicts: Ints) -> Measures:
    labels, cells = items.labels, items.labels.cells
    with_grader = labels.grader_pairs(verdicts)
    # A physician who labelled an item twice is still one rater of it: their first label stands for them.
    _, first = np.unique(labels.item * (cells.physician.max(initial=0) + 1) + labels.physician, return_index=True)
    ratings = sum_by(cells.item, np.stack([labels.is_met[first], ~labels.is_met[first]], axis=1), labels.item_count)
    grader, physicians = (
        dict(zip(MEASURES, estimate_pairs(items.conversation, np.hstack(counts), _figures), strict=True))
        for counts in (
            [with_grader, coefficients.terms_of_pairs(with_grader)],
            [labels.physician_pairs, coefficients.terms(ratings)],
        )
    )
    return Measures(grader, physicians, with_grader.sum(axis=0), labels.physician_pairs.sum(axis=0))


def _figures(sums: Floats) -> Floats:
    table = sums[..., :4]
    single = np.stack([pairs.macro_f1(table), pairs.raw_agreement(table), coefficients.cohen_kappa(table)], axis=-1)
    several = [pairs.precision(table), pairs.recall(table), coefficients.fleiss_alpha_ac1(sums[..., 4:])]
    return np.concatenate([single, *several, coefficients.floors(table)], axis=-1)


def section(question: Question, items: Labelled, found: Measures) -> list[Block]:
    sides = {"Grader with physicians": (found.grader, found.grader_table)} if question.grader else {}
    sides["Physicians with each other"] = found.physicians, found.physician_table
    rows: list[list[Cell]] = [
        [name, *(figures[key] for figures, _ in sides.values()), meaning]
        for key, (name, meaning) in MEASURES.items()
        if key not in FLOORS
    ]
    kinds = [["both-met", "only-grader", "only-physician", "neither-met"], ["two-met", "split", "split", "two-unmet"]]
    tables: list[list[Cell]] = []
    for (name, (_, table)), behind in zip(sides.items(), kinds[-len(sides) :], strict=True):
        links = [Link(int(n), question.url("agreement-items", kind=k)) for n, k in zip(table, behind, strict=True)]
        tables.append([name, *links, int(table.sum())])
    cells = "Both met", "Only the first met", "Only the physician met", "Neither met", "Pairs"

    figures, table = next(iter(sides.values()))
    floors: list[list[Cell]] = [[MEASURES[key][0], int(table.sum()), figures[key]] for key in FLOORS]
    if baseline := names.graders(question.project).filter(name=Rater.BASELINE).last():
        predicted = items.labels.grader_pairs(items.verdicts(baseline))
        floors.append(
            [f"The {baseline} grader, from word counts", int(predicted.sum()), macro_f1(items.conversation, predicted)]
        )
    return [
        Heading("Other measures"),
        Table(
            "measures",
            "Measures of agreement",
            columns("Measure", *(f"{s}|figure" for s in sides), "What it says"),
            rows,
        ),
        Text("Every figure comes from these counts of pairs. The first of a pair is the grader, or another physician."),
        Table("pairs", "The 2×2 tables", columns("Pairs of", *(f"{cell}|number" for cell in cells)), tables),
        Heading("Floors"),
        Text("A grader is worth paying for only if its macro F1 with physicians is clearly above these."),
        Table("floors", "Floors", columns("Floor", "Pairs|number", "Macro F1|figure"), floors),
    ]
