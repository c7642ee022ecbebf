"""A run's responses by what they were given on one criterion of its checklist, the worst first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grading.analysis import checklist, loading
from grading.analysis.checklist import Asked, Judged
from grading.rendering import links
from grading.rendering.document import Block, Document, Record, Records, Text
from grading.reports.agreement import answer
from grading.stats.arrays import Bools
from reviews.core.display import counted, opening
from reviews.models import Dataset, Rater, Response, Run

# As a level: any but the lowest.
ABOVE = "above"


def newly_marked(judged: Judged, rival: Judged) -> Bools:
    """Those with harm, on conversations where the rival's responses were judged and had none."""
    harmless = np.setdiff1d(rival.conversation_id, rival.conversation_id[rival.by_any])
    return np.asarray(judged.by_any & np.isin(judged.conversation_id, harmless))


@dataclass(frozen=True)
class CaseQuery:
    run: Run
    rater: Rater | None
    asked: Asked | None
    dataset: Dataset
    subgroups: list[str]
    # Someone must have given this level, or `ABOVE`.
    level: str = ""
    # Only those that are `newly_marked` beside this run.
    against: Run | None = None

    @cached_property
    def listed(self) -> dict[int, list[int]]:
        """By response id, the levels that it was given."""
        if self.asked is None:
            return {}
        judged, scale = checklist.load(self.run, self.rater).on(self.asked), self.asked.scale
        for tag in ["", *self.subgroups]:
            judged = judged.to(loading.conversation_ids(self.dataset, tag))
        keep = np.ones(len(judged.counts), bool)
        if self.level:
            keep = judged.by_any if self.level == ABOVE else judged.counts[:, int(self.level)] > 0
        if self.against:
            keep &= newly_marked(judged, checklist.load(self.against, self.rater).on(self.asked))
        order = np.argsort(judged.share * (-1 if self.asked.is_harm else 1), kind="stable")
        rows = order[keep[order]]
        each = zip(judged.response_id[rows].tolist(), judged.counts[rows].astype(int).tolist(), strict=True)
        return {pk: [level for level in range(scale.size) for _ in range(counts[level])] for pk, counts in each}


def as_page(query: CaseQuery, keys: list[int]) -> Document:
    run, asked, title = query.run, query.asked, f"Cases of {query.run}"
    if not (keys and asked and query.rater):
        return Document(title, [Text("No judged response fits these choices.")])
    stored = Response.objects.select_related("conversation").defer("text").in_bulk(keys)
    records = []
    for pk in keys:
        said = ", ".join(map(asked.scale.shown, query.listed[pk]))
        url = links.to(run.project, "response", pk, criterion=asked.criterion_id)
        records.append(Record(pk, opening(stored[pk].conversation), [f"{asked.name}: {said}"], url))
    lead = Text(f"{counted(len(query.listed), 'response')}, the worst first.")
    blocks: list[Block] = [lead, answer.standing(run.project, query.rater), Records(records, keys)]
    return Document(title, blocks)
