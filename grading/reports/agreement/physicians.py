"""Each physician against the others and against the grader, and everyone against themselves."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from grading.models import Grader
from grading.reports import columns as loading
from grading.reports.agreement import measures
from grading.reports.agreement.question import Question
from grading.reports.document import Block, Cell, Chart, Document, Heading, Link, Table, Text, columns
from grading.reports.labelled import Labelled
from grading.stats import pairs
from grading.stats.arrays import Floats, Ints, defined
from grading.stats.bootstrap import Estimate
from reviews import judgments
from reviews.display import counted
from reviews.files.records import digest
from reviews.models import Purpose

MATRIX_SIZE = 12


def build(question: Question, items: Labelled, names: dict[int, str]) -> Document:
    title = "Physicians"
    if not len(items.ids):
        return Document(title, [question.nothing()])
    cells = items.labels.cells
    verdicts = items.verdicts(question.grader)[cells.item]
    with_grader = pairs.table(verdicts == 1, verdicts == 0, cells.met, cells.unmet)
    ids, sizes = np.unique(cells.physician, return_counts=True)
    busiest = ids[np.argsort(-sizes, kind="stable")].tolist()
    rows: list[list[Cell]] = []
    for pk in busiest:
        own = np.flatnonzero(cells.physician == pk)
        conversation, labels = items.conversation[cells.item[own]], (cells.met + cells.unmet)[own].sum()
        both = np.hstack([items.labels.pairs_by_cell[own], with_grader[own]])
        found = measures.estimate_pairs(conversation, both, lambda s: pairs.macro_f1(s.reshape(*s.shape[:-1], 2, 4)))
        link = Link(int(labels), question.url("agreement-items", physician=pk))
        rows.append([names[pk], link, float(cells.met[own].sum() / labels), int(both[:, :4].sum()), *found])
    heads = columns(
        "Physician",
        "Labels|number",
        "Said met|percent",
        "Pairs with others|number",
        "Macro F1 with others|figure",
        "With the grader|figure",
    )
    marks = [(row[0], row[4]) for row in rows[:MATRIX_SIZE]]
    blocks: list[Block] = [
        Text(f"{counted(len(ids), 'physician')}, those with the most labels first.", "lead"),
        Chart(
            "physicians",
            "Macro F1 with the other physicians, with 95% intervals.",
            "intervals",
            {"rows": marks, "x_label": "Macro F1"},
        ),
        Table("physicians", "Each physician", heads, rows),
        *_matrix(items, busiest, names),
        *_self_consistency(question, items, names),
    ]
    return Document(title, blocks)


def _matrix(items: Labelled, busiest: list[int], names: dict[int, str]) -> list[Block]:
    first, second, item, tables = items.labels.between_physicians()
    shared = defaultdict(list)
    for row, key in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
        shared[key].append(row)
    if not shared:
        return [Text("No item has labels by two physicians, so they cannot be compared with each other.", "notice")]
    shown = busiest[:MATRIX_SIZE]
    found: dict[frozenset[int], Estimate] = {
        frozenset(key): measures.macro_f1(items.conversation[item[rows]], tables[rows])
        for key, rows in shared.items()
        if set(key) <= set(shown)
    }
    grid: list[list[Cell]] = [
        [f"{n}. {names[a]}", *(found.get(frozenset([a, b]), "") for b in shown)] for n, a in enumerate(shown, 1)
    ]
    every: list[list[Cell]] = [
        [names[a], names[b], len(rows), defined(pairs.macro_f1(tables[rows].sum(axis=0)))]
        for (a, b), rows in sorted(shared.items(), key=lambda pair: -len(pair[1]))
    ]
    return [
        Heading("Physician by physician"),
        Text(f"Macro F1 between the {len(shown)} with the most labels, on the items that both labelled."),
        Table(
            "matrix",
            "Physician by physician",
            columns("Physician", *(f"{n}|figure" for n in range(1, len(shown) + 1))),
            grid,
        ),
        Table(
            "physician_pairs",
            "Every pair of physicians",
            columns("Physician", "Other physician", "Shared items|number", "Macro F1|figure"),
            every,
            shown=15,
        ),
    ]


def _self_consistency(question: Question, items: Labelled, names: dict[int, str]) -> list[Block]:
    rows: list[list[Cell]] = []
    repeats = judgments.final_answers(judgments.submitted(question.project, Purpose.REPEAT))
    item, physician, again = loading.integer_columns(
        [repeats.filter(outcome__in=judgments.DECIDED)], "item", "rater", "outcome"
    )
    labels = items.labels
    at = {
        key: row for row, key in enumerate(zip(items.ids[labels.item].tolist(), labels.physician.tolist(), strict=True))
    }
    first = loading.integers(at.get(key, -1) for key in zip(item.tolist(), physician.tolist(), strict=True))
    tables = pairs.table(labels.is_met[first], ~labels.is_met[first], again == 1, again == 0) * (first >= 0)[:, None]
    conversation = items.conversation[labels.item[first]]
    if tables.any():
        rows.append(_row("All physicians", conversation, tables))
        for pk in np.unique(physician[first >= 0]).tolist():
            rows.append(_row(names[pk], conversation[physician == pk], tables[physician == pk]))

    twins = defaultdict(list)
    for grader in (
        Grader.objects.filter(rater__project=question.project, kind=Grader.Kind.MODEL)
        .select_related("rater")
        .order_by("pk")
    ):
        twins[digest(sorted(grader.config.items()))].append(grader.rater)
    for group in (group for group in twins.values() if len(group) > 1):
        given = [items.verdicts(rater) for rater in group]
        tables = np.sum([pairs.table(a == 1, a == 0, b == 1, b == 0) for a, b in combinations(given, 2)], axis=0)
        if tables.any():
            rows.append(_row(f"The grader {group[0]}", items.conversation, tables))

    blocks: list[Block] = [
        Heading("Self-consistency"),
        Text(
            "Nobody can agree with others more than with themselves. Physicians are measured by a study's "
            "deliberate repeats, and a grader by a panel of its own repeats."
        ),
    ]
    heads = columns("Rater", "Pairs|number", "Same answer|percent", "Macro F1|figure")
    return [
        *blocks,
        Table("self_consistency", "Self-consistency", heads, rows)
        if rows
        else Text("There are no repeats yet.", "hint"),
    ]


def _row(name: str, conversation: Ints, tables: Floats) -> list[Cell]:
    found = measures.estimate_pairs(
        conversation, tables, lambda s: np.stack([pairs.raw_agreement(s), pairs.macro_f1(s)], axis=-1)
    )
    return [name, int(tables.sum()), *found]
