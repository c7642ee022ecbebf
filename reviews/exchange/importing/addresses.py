"""What a file means by a `completion_id`, a criterion's text and an occurrence."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from reviews.core.records import ItemRecord
from reviews.datasets import conversations, rubrics
from reviews.exchange.files.item_records import ItemRecords
from reviews.models import Criterion, Item, Project, Response, Run


@dataclass(slots=True)
class NamedResponses:
    """The responses of one run that share a `completion_id`."""

    run: Run
    response_id: int
    prompt_id: str
    is_withheld: bool = False
    # By criterion text. An item's place in its list is its occurrence in a file.
    items: dict[str, list[int]] = field(default_factory=dict)
    # The texts of those that have a short name, by its wording.
    named: dict[str, str] = field(default_factory=dict)

    def spelling(self, criterion: str) -> str | None:
        """The stored criterion that a row means: itself, or the only one that has the same wording or that name."""
        if criterion in self.items:
            return criterion
        alike = [text for text in self.items if wording(text) == wording(criterion)]
        return alike[0] if len(alike) == 1 else self.named.get(wording(criterion))


@lru_cache(maxsize=4096)
def wording(criterion: str) -> str:
    """A text without what typing varies: spacing, case, a last full stop, and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", criterion).casefold().split()).removesuffix(".")


def load(project: Project, completion_ids: Iterable[str]) -> dict[str, list[NamedResponses]]:
    """For each id, what it names in each run that has it."""
    runs = {run.pk: run for run in project.runs.filter(set_aside=None)}
    known: dict[str, list[NamedResponses]] = defaultdict(list)
    by_response: dict[int, NamedResponses] = {}
    withheld = set(conversations.withheld(project).values_list("conversation__prompt_id", flat=True))
    responses = Response.objects.filter(run__in=runs, completion_id__among=set(completion_ids)).order_by("occurrence")
    fields = "completion_id", "run", "pk", "occurrence", "conversation__prompt_id"
    for completion_id, run, pk, occurrence, prompt_id in responses.values_list(*fields):
        if occurrence == 0:
            known[completion_id].append(NamedResponses(runs[run], pk, prompt_id, prompt_id in withheld))
        by_response[pk] = next(named for named in known[completion_id] if named.run.pk == run)

    rank = {pk: number for number, pk in enumerate(by_response)}
    items = Item.objects.filter(response__among=by_response)
    rows = list(items.values_list("response", "rubric_item", "occurrence", "criterion", "pk"))
    names = {pk: wording(one.name) for pk, one in rubrics.named_or_scaled(project).items() if one.name}
    texts = dict(Criterion.objects.filter(pk__among={criterion for *_, criterion, _ in rows}).values_list("pk", "text"))
    # Items outside the rubric come last, so that adding one never changes what a verdict's row means.
    in_order = sorted(
        (rubric_item is None, rank[response], occurrence, response, criterion, pk)
        for response, rubric_item, occurrence, criterion, pk in rows
    )
    for *_, response, criterion, pk in in_order:
        by_response[response].items.setdefault(texts[criterion], []).append(pk)
        if criterion in names:
            by_response[response].named[names[criterion]] = texts[criterion]
    return known


def choose(known: dict[str, list[NamedResponses]], record: ItemRecord, run_name: str | None) -> NamedResponses | None:
    name = record.run or run_name
    fitting = [named for named in known.get(record.completion_id, ()) if name in (None, named.run.name)]
    if name is None:
        fitting = [named for named in fitting if named.run.name == record.exported_run] or fitting
    if len(fitting) > 1:
        raise record.place.refuse(
            f"completion_id “{record.completion_id}” is in several runs. "
            f"Say which: {', '.join(sorted(named.run.name for named in fitting))}.",
            about="run",
        )
    if fitting and fitting[0].is_withheld:
        raise conversations.refusal_of_withheld(record.place, fitting[0].prompt_id)
    return fitting[0] if fitting else None


def rename_only_run(records: ItemRecords) -> None:
    """The run that the user names takes the place of the one that an export of a single run names."""
    runs = {record.exported_run for record in records}
    for record in records.to_change() if len(runs) == 1 and None not in runs else ():
        record.run = None
