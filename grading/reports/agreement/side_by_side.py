"""Which grader should I use? Each against the physicians, against the others, and against its cost."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from django.utils.text import capfirst

from grading.analysis import costs
from grading.analysis.labelled import LabelArrays
from grading.rendering import links
from grading.rendering.charts.forest import Axis, Line, Mark
from grading.rendering.charts.planes import Point, Scatter
from grading.rendering.document import (
    Answer,
    Block,
    Cell,
    Chart,
    Document,
    Link,
    Plot,
    Section,
    Table,
    Term,
    Text,
    columns,
)
from grading.reports.agreement import breakdown, measures, on_reference, tuned, wording
from grading.reports.agreement.query import AgreementQuery
from grading.stats import contrasts, retesting
from grading.stats.arrays import MISSING, Floats, Ints, sum_by_present
from grading.stats.bootstrap import Estimate
from grading.stats.contrasts import LEVEL
from grading.stats.matched import MIN_CONVERSATIONS, Matched
from reviews.models import Rater

MAX_SIDE_BY_SIDE = 12


@dataclass(frozen=True)
class GraderResult:
    grader: Rater
    # `MISSING` on the items that it is not judged on.
    verdicts: Ints
    # For each item, the verdict against every label.
    tables: Floats
    conversations: int
    macro_f1: Estimate
    matched: Matched
    price: float | None
    # No conclusion is drawn about it.
    is_apart: bool
    badge: Term

    @classmethod
    def of(cls, query: AgreementQuery, items: LabelArrays, grader: Rater) -> "GraderResult":
        """`verdicts` and `tables` are for the query's `items`. The figures are those of this grader's own report."""
        own = replace(query, grader=grader, has_both_halves=False)
        judged = items if own.filters_in_force == query.filters_in_force else own.items()
        given = judged.verdicts(grader)
        verdicts = given if judged is items else own.judged_verdicts(items)
        result = breakdown.compare_all(own, judged, given)
        reference = on_reference.measure(own, judged, given) if result.is_too_small else None
        return cls(
            grader,
            verdicts,
            items.labels.grader_pairs(verdicts),
            len(np.unique(judged.conversation[given != MISSING])),
            measures.macro_f1(judged.conversation, judged.labels.grader_pairs(given)),
            result,
            costs.per_thousand_verdicts(grader),
            own.is_apart,
            on_reference.badge(reference) if reference else wording.badge(result, own.is_apart),
        )

    def standing(self) -> tuple[int, float]:
        """The best first. Those that have graded too few conversations to be tested follow, by how many."""
        enough = min(self.conversations, MIN_CONVERSATIONS)
        return -enough, np.inf if self.macro_f1.value is None else -self.macro_f1.value


class Contrast(NamedTuple):
    first: Rater
    second: Rater
    items: int
    difference: Estimate
    # After Holm's correction; None where there are too few conversations to test.
    p: float | None

    @property
    def better(self) -> Rater | None:
        if self.p is None or self.p >= LEVEL:
            return None
        return self.first if (self.difference.value or 0) > 0 else self.second

    @property
    def finding(self) -> str:
        if self.p is None:
            return "too little to test"
        return f"{self.better} is better" if self.better else "not shown to differ"


def build(query: AgreementQuery, items: LabelArrays, graders: list[Rater]) -> Document:
    return Document("Graders side by side", blocks(query, items, graders))


def blocks(query: AgreementQuery, items: LabelArrays, graders: list[Rater]) -> list[Block]:
    items = query.on_both_halves().items() if query.is_narrowed_to_test_half else items
    query = replace(query, grader=None)
    if not len(items.ids):
        return [query.nothing(items)]
    entries = [entry for grader in graders if (entry := GraderResult.of(query, items, grader)).tables.any()]
    if not entries:
        link = Link("Start a grader", links.to(query.project, "graders"))
        return [Answer("No grader here has a verdict on an item that physicians have labelled.", link)]
    entries.sort(key=GraderResult.standing)
    paired = _contrasts(items, entries)
    why_apart = next((wording.apart(replace(query, grader=one.grader)) for one in entries if one.is_apart), "")
    return [
        Answer(why_apart or _lead(entries, paired)),
        *([] if why_apart else _on_tuned(entries)),
        _table(query, items, entries),
        *query.coverage(items),
        *_against_cost(query, items.measure, entries),
        *([_paired_section(items.measure, paired, is_apart=bool(why_apart))] if paired else []),
    ]


def _on_tuned(entries: list[GraderResult]) -> list[Block]:
    graders = (entry.grader for entry in entries if entry.grader.is_tuned)
    return [Text(f"About {grader}:{tuned.judged_how(grader)}", "hint") for grader in graders]


def _lead(entries: list[GraderResult], paired: list[Contrast]) -> str:
    if not paired:
        return f"Only {entries[0].grader} has graded these items. Grade them with another to compare."
    if all(contrast.p is None for contrast in paired):
        return (
            f"It cannot be said yet which grader is best: that takes {MIN_CONVERSATIONS} conversations that two of "
            "them have graded, with labels of both kinds."
        )
    wins = Counter(contrast.better for contrast in paired)
    best = next((entry.grader for entry in entries if wins[entry.grader] == len(entries) - 1), None)
    ranking = (
        f"The grader {best} agrees with physicians better than each of the others, beyond chance."
        if best
        else "No grader is shown to be better than all the others."
    )
    matching = [str(entry.grader) for entry in entries if entry.matched.conclusion == "matches"]
    if not matching:
        return f"{ranking} None is shown to match the physicians."
    return f"{ranking} Shown to match the physicians: {', '.join(matching)}."


def _table(query: AgreementQuery, items: LabelArrays, entries: list[GraderResult]) -> Table:
    rows: list[list[Cell]] = [
        [
            Link(str(entry.grader), query.url("agreement", grader=entry.grader)),
            int((entry.verdicts != MISSING).sum()),
            entry.macro_f1,
            entry.matched.items,
            entry.matched.difference,
            entry.badge,
            entry.price,
        ]
        for entry in entries
    ]
    heads = columns(
        "Grader", "Items|number", f"{capfirst(items.measure)}|figure", "Matched items|number|Items with two physicians"
    )
    heads += columns("Matched difference|signed|Grader minus physicians", "Conclusion", "Cost of 1,000 verdicts|money")
    is_matched = any(entry.matched.items for entry in entries)
    plot = Plot(4, breakdown.against_margin(query)) if is_matched else Plot(2, breakdown.guessing(items.measure))
    kinds = sorted({breakdown.intervals(entry.matched) for entry in entries})
    note = f"Each grader on the items that it has graded, with {' or '.join(kinds)}. {wording.measure(items)}"
    return Table("graders", "Each grader against the physicians", heads, rows, plot, note=note)


def _against_cost(query: AgreementQuery, measure: str, entries: list[GraderResult]) -> list[Block]:
    points = [
        Point(entry.price, Mark(str(entry.grader), entry.macro_f1, query.url("agreement", grader=entry.grader)))
        for entry in entries
        if entry.price is not None and entry.macro_f1.value is not None
    ]
    if len(points) < 2:
        return []
    picture = Scatter(points, "Dollars for 1,000 verdicts", capfirst(measure), is_cost=True)
    return [Chart("cost", picture, picture.caption, "Agreement against cost")]


def _contrasts(items: LabelArrays, entries: list[GraderResult]) -> list[Contrast]:
    couples = list(combinations(entries, 2))
    if not couples:
        return []
    shared = [(a.verdicts != MISSING) & (b.verdicts != MISSING) for a, b in couples]
    by_conversation = [
        sum_by_present(items.conversation, np.hstack([a.tables, b.tables]) * both[:, None])
        for (a, b), both in zip(couples, shared, strict=True)
    ]
    differences = contrasts.macro_f1_differences(np.stack(by_conversation, axis=1))
    # With fewer conversations the bootstrap's error is itself too unsure to test with.
    p_values = {}
    for n, (a, b) in enumerate(couples):
        size = int(by_conversation[n].any(axis=1).sum())
        if size >= MIN_CONVERSATIONS and differences[n].interval:
            is_watched = a.matched.is_watched or b.matched.is_watched
            p_value = contrasts.p_value(differences[n], size, is_watched=is_watched)
            p_values[n] = retesting.corrected(p_value, max(a.grader.test_number, b.grader.test_number))
    adjusted = dict(zip(p_values, contrasts.holm(list(p_values.values())), strict=True))
    return [
        Contrast(a.grader, b.grader, int(shared[n].sum()), differences[n], adjusted.get(n))
        for n, (a, b) in enumerate(couples)
    ]


def _paired_section(measure: str, paired: list[Contrast], *, is_apart: bool) -> Section:
    rows: list[list[Cell]] = [
        [f"{c.first} less {c.second}", c.items, c.difference, c.p, "none drawn" if is_apart else c.finding]
        for c in paired
    ]
    heads = columns(
        "Graders", "Shared items|number", f"Difference in {measure}|signed", "p, by Holm|p_value|Corrected p", "Finding"
    )
    blocks: list[Block] = [
        Text(
            "Each pair on the items that both have graded. The best of many graders looks better than it is, so a "
            f"finding needs {MIN_CONVERSATIONS} conversations and p under {LEVEL} after Holm's correction for all "
            "these pairs. The intervals, and each grader's conclusion above, do not have that correction. A pair with "
            "a tuned prompt is compared on the test half, and its p also allows for earlier tests there."
        ),
        Table("paired", "Paired differences", heads, rows, Plot(2, Axis(capfirst(measure), Line("No difference", 0)))),
    ]
    return Section("paired", "Paired differences", blocks, "Is one grader better than another, beyond chance?")
