"""The disagreements that a proposing model reads, with what physicians wrote about them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from grading.analysis.labelled import LabelArrays
from grading.graders.verdicts import Verdict
from reviews import judgments
from reviews.models import Item, Project, SecondLook


class Remark(NamedTuple):
    item_id: int
    # Who wrote it, by their role alone.
    author: str
    text: str


@dataclass(frozen=True)
class Disagreement:
    item: Item
    verdict: Verdict
    labels: list[int]
    # The level that an adjudicator decided on.
    decision: int | None
    remarks: list[Remark]

    @property
    def weight(self) -> float:
        """The share of physicians who differ from the verdict. An adjudicator speaks for them all."""
        levels = self.labels if self.decision is None else [self.decision]
        tolerance = self.item.criterion.levels.tolerance
        return sum(abs(level - self.verdict.level) > tolerance for level in levels) / len(levels)


def disagreements(project: Project, items: LabelArrays, verdicts: Mapping[int, Verdict]) -> list[Disagreement]:
    """The most telling first: those with remarks, and then those on which more of the physicians differ."""
    ids = [pk for pk in items.ids.tolist() if pk in verdicts]
    labels, remarks = defaultdict(list), defaultdict(list)
    for pk, level in zip(items.ids[items.labels.item].tolist(), items.labels.level.tolist(), strict=True):
        labels[pk].append(level)
    for remark in _remarks(project, ids):
        remarks[remark.item_id].append(remark)
    decided = judgments.adjudications(project).filter(item__among=ids).order_by("pk")
    decisions = dict(decided.values_list("item", "outcome"))
    readable = Item.objects.filter(pk__among=ids, response__text__isnull=False).order_by("pk")
    every = (
        Disagreement(item, verdicts[item.pk], labels[item.pk], decisions.get(item.pk), remarks[item.pk])
        for item in readable.select_related("criterion", "response__conversation")
    )
    return sorted((one for one in every if one.weight), key=lambda one: (not one.remarks, -one.weight))


def with_remarks(project: Project, item_ids: list[int]) -> set[int]:
    return {remark.item_id for remark in _remarks(project, item_ids)}


def _remarks(project: Project, item_ids: list[int]) -> Iterator[Remark]:
    imported, given = judgments.counting_labels(project)
    sources = [("A physician", imported), ("A physician", given), ("The adjudicator", judgments.adjudications(project))]
    # Given the items, the database would look each one up under every physician.
    wanted = set(item_ids)
    for author, written in sources:
        notes = written.exclude(note="").order_by("pk").values_list("item", "note")
        yield from (Remark(pk, author, note) for pk, note in notes if pk in wanted)
    looks = SecondLook.objects.filter(assignment__in=judgments.counting_assignments(project), item__among=item_ids)
    for pk, reason in looks.exclude(reason="").order_by("pk").values_list("item", "reason"):
        yield Remark(pk, "A physician, on a second look", reason)
