"""Which grader should I use? Each against the physicians, against the others, and against its cost."""

from itertools import combinations

import numpy as np

from grading.reports import costs
from grading.reports.agreement.question import Question
from grading.reports.document import Block, Cell, Chart, Document, Heading, Link, Table, Text, columns
from grading.reports.labelled import Labelled, is_apart, study_of
from grading.stats import contrasts, matched
from grading.stats.arrays import MISSING, Ints, sum_by_present
from reviews.models import Rater

LEVEL = 0.05


def build(question: Question, items: Labelled, graders: list[Rater]) -> Document:
    return Document("Graders side by side", blocks(question, items, graders))


def blocks(question: Question, items: Labelled, graders: list[Rater]) -> list[Block]:
    if not len(items.ids):
        return [question.nothing()]
    verdicts = {grader: given for grader in graders if ((given := items.verdicts(grader)) != MISSING).any()}
    if not verdicts:
        return [Text("None of these graders has a verdict on an item that physicians have labelled.", "lead")]
    margin = question.project.margin
    results = {g: matched.compare(items.labels, given, items.conversation, margin) for g, given in verdicts.items()}
    ranked = sorted(results, key=lambda g: np.inf if (d := results[g].difference.value) is None else -d)
    prices = {grader: costs.per_thousand_verdicts(grader) for grader in ranked}
    concludes = not is_apart(study_of(question.project, question.scope))
    rows: list[list[Cell]] = [
        [
            Link(str(g), question.url("agreement", grader=g)),
            r.items,
            r.grader,
            r.difference,
            r.conclusion if concludes else "",
            prices[g],
        ]
        for g, r in ((g, results[g]) for g in ranked)
    ]
    heads = columns(
        "Grader",
        "Items|number",
        "Macro F1|figure",
        "Less the physicians'|signed",
        "Conclusion",
        "Cost of 1,000 verdicts|money",
    )
    arguments: dict[str, object] = {
        "rows": [(str(g), results[g].difference) for g in ranked],
        "x_label": "Grader minus physicians, in macro F1",
        "lines": [("same as physicians", 0.0), ("margin", -margin)],
    }
    lead, paired = _paired(items, {grader: verdicts[grader] for grader in ranked})
    found: list[Block] = [
        Text(lead, "lead"),
        Chart("graders", "Each grader on the items that it has graded, with 95% intervals.", "intervals", arguments),
        Table("graders", "Each grader against the physicians", heads, rows),
    ]
    priced = [
        (str(g), prices[g], results[g].grader)
        for g in ranked
        if prices[g] is not None and results[g].grader.value is not None
    ]
    if len(priced) > 1:
        arguments = {"points": priced, "x_label": "Dollars for 1,000 verdicts", "y_label": "Macro F1", "is_cost": True}
        found.append(
            Chart(
                "cost",
                "Agreement against cost. The dashed line is the best that each price buys.",
                "scatter",
                arguments,
            )
        )
    return found + paired


def _paired(items: Labelled, verdicts: dict[Rater, Ints]) -> tuple[str, list[Block]]:
    contrasted = list(combinations(verdicts, 2))
    if not contrasted:
        return f"Only {next(iter(verdicts))} has graded these items. Grade them with another to compare.", []
    tables = {grader: items.labels.grader_pairs(given) for grader, given in verdicts.items()}
    shared = [(verdicts[a] != MISSING) & (verdicts[b] != MISSING) for a, b in contrasted]
    counts = np.stack(
        [
            sum_by_present(items.conversation, np.hstack([tables[a], tables[b]]) * both[:, None])
            for (a, b), both in zip(contrasted, shared, strict=True)
        ],
        axis=1,
    )
    differences = contrasts.macro_f1_differences(counts)
    # With fewer conversations the bootstrap's error is itself too unsure to test with.
    is_testable = (counts.sum(axis=2) > 0).sum(axis=0) >= matched.MIN_CONVERSATIONS
    adjusted = contrasts.holm(
        [contrasts.p_value(d) if ok else 1 for d, ok in zip(differences, is_testable, strict=True)]
    )
    wins = dict.fromkeys(verdicts, 0)
    rows: list[list[Cell]] = []
    for (a, b), both, difference, p in zip(contrasted, shared, differences, adjusted, strict=True):
        better = (a if (difference.value or 0) > 0 else b) if p < LEVEL else None
        if better:
            wins[better] += 1
        rows.append(
            [
                f"{a} less {b}",
                int(both.sum()),
                difference,
                p,
                f"{better} is better" if better else "not shown to differ",
            ]
        )
    best = [grader for grader, count in wins.items() if count == len(verdicts) - 1]
    if best:
        lead = f"The grader {best[0]} agrees with physicians better than each of the others, beyond chance."
    else:
        lead = "No grader is shown to be better than all the others. Among those that match, choose by cost."
    heads = columns("Graders", "Shared items|number", "Difference in macro F1|signed", "p, by Holm|figure", "Finding")
    return lead, [
        Heading("Paired differences"),
        Text(
            "Each pair on the items that both have graded. The best of many graders looks better than it is, so a "
            f"finding needs {matched.MIN_CONVERSATIONS} conversations and p under {LEVEL} after Holm's correction "
            "for all these pairs. The intervals are not corrected."
        ),
        Table("paired", "Paired differences", heads, rows),
    ]
