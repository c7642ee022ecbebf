"""A run's responses, each with an item for every line of its rubric."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple

from django.db import models, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Cast, Coalesce

from reviews.core import bulk, tags
from reviews.core.errors import UserError
from reviews.core.records import ResponseRecord
from reviews.datasets.ledger import Ledger
from reviews.models import (
    IS_RATING,
    Assignment,
    Case,
    Dataset,
    Item,
    Project,
    Response,
    RubricItem,
    Run,
    User,
    Withdrawal,
)
from reviews.people import audit

# Holds the responses that came with labels and belong to no other run.
LABELLED_RUN = "meta-eval"
COLUMNS = ["run_id", "conversation_id", "completion_id", "occurrence", "length", "usage", "preamble", "text"]


ITEM_COLUMNS = ["response_id", "rubric_item_id", "criterion_id", "occurrence", "cluster", "source_id"]


class NewResponse(NamedTuple):
    record: ResponseRecord
    # How many identical samples the run has before it.
    occurrence: int
    conversation_id: int
    rubric_id: int


class Line(NamedTuple):
    """What an item takes from its line of a rubric or a checklist."""

    rubric_item_id: int
    criterion_id: int
    # How often its rubric has the same text before it.
    occurrence: int = 0
    cluster: str = ""


def add(run: Run, new: list[NewResponse], ledger: Ledger | None = None) -> list[int]:
    """Store responses and return their ids.

    Responses and items whose labels came first are taken over, so that the order of imports does not matter.
    """
    if not new:
        return []
    Run.bump_revision([run.pk])
    ledger = ledger or Ledger()
    adopted = _adopt_labelled(run, new, ledger) if run.project_id else {}
    rest = [(*_row(run, one), ledger.source) for number, one in enumerate(new) if number not in adopted]
    inserted = iter(bulk.insert_with_ids(Response, [*COLUMNS, "source_id"], rest))
    ids = [adopted.get(number) or next(inserted) for number in range(len(new))]
    _add_items(run, dict(zip(ids, new, strict=True)), ledger)
    return ids


def text_fields(record: ResponseRecord) -> dict[str, Any]:
    """For a stored response that so far had only judgments."""
    return {"text": record.text, "length": len(record.text or ""), "usage": record.usage, "preamble": record.preamble}


def in_order(items: QuerySet[Item]) -> QuerySet[Item]:
    """A response's own criteria as they came, and then the checklist's as it now has them."""
    on_checklist = When(rubric_item__rubric=None, then="rubric_item__position")
    return items.order_by(models.Case(on_checklist).asc(nulls_first=True), "pk")


IS_TEXTLESS = Q(text=None)
IS_ARCHIVED = Q(run__is_archived=True) | Q(run__dataset__is_archived=True)
# A join would go by way of each conversation's row, which is large.
IS_WITHDRAWN = Q(
    Exists(
        Withdrawal.objects.filter(conversation=OuterRef("conversation"), dataset__name=OuterRef("run__dataset__name"))
    )
)


def retired() -> QuerySet[Response]:
    """No physician is given these: they are withheld or lack their text, archived, withdrawn, or of a half-made run."""
    return Response.objects.filter(IS_TEXTLESS | IS_ARCHIVED | IS_WITHDRAWN | Q(run__project=None))


def retired_ids(project: Project, run_ids: Collection[int]) -> set[int]:
    """Those of `retired` in these runs. Each cause has an index of its own, and their union has none."""
    own = Response.objects.filter(run__among=run_ids)
    unlisted = set(run_ids) - bulk.ids_of(project.runs.listed())
    withdrawn = bulk.ids_of(Withdrawal.objects.filter(dataset__project=project), "conversation")
    return {
        *bulk.ids_of(own.filter(IS_TEXTLESS)),
        *bulk.ids_of(own.filter(IS_ARCHIVED, run__among=unlisted)),
        *bulk.ids_of(own.filter(IS_WITHDRAWN, conversation__among=withdrawn)),
    }


def is_retired(field: str = "response") -> Coalesce:
    """Of the response in this field. For `Exists`, PostgreSQL may go through every response of the site."""
    return Coalesce(Subquery(retired().filter(pk=OuterRef(field)).values(found=Value(True))[:1]), False)


@transaction.atomic
def describe_run(run: Run, *, family: str, released: date | None, price: float | None, actor: User) -> None:
    run.project.bump_revision()
    Run.objects.filter(pk=run.pk).update(family=family, released=released, price=price)
    audit.record(run.project, actor, f"Changed the details of the run “{run}”")


def _row(run: Run, new: NewResponse) -> tuple[object, ...]:
    record = new.record
    usage, preamble = bulk.as_json(record.usage), bulk.as_json(record.preamble)
    return (
        run.pk,
        new.conversation_id,
        record.completion_id,
        new.occurrence,
        len(record.text or ""),
        usage,
        preamble,
        record.text,
    )


def _adopt_labelled(run: Run, new: list[NewResponse], ledger: Ledger) -> dict[int, int]:
    """Move the responses whose labels came first into the run. Returns their ids, by their places in `new`."""
    holders = run.project.runs.filter(name__in=[LABELLED_RUN, run.name], dataset=None)
    labelled = Response.objects.filter(run__in=holders, completion_id__among=[one.record.completion_id for one in new])
    # Where both runs have an id, this run's own comes last and so is the one kept.
    waiting = {one.completion_id: one for one in sorted(labelled, key=lambda one: one.run_id == run.pk)}
    adopted = {}
    for number, (record, occurrence, conversation_id, _) in enumerate(new):
        response = waiting.get(record.completion_id)
        if response is None or occurrence or (record.text is None and response.text is not None):
            continue
        if response.text is None or (response.text, response.conversation_id) == (record.text, conversation_id):
            place = {"run_id": run.pk, "conversation_id": conversation_id}
            ledger.change(response, conversation_id, **text_fields(record) | place)
            adopted[number] = response.pk
        elif response.run_id == run.pk:
            raise names_another(record, run)
    return adopted


def _add_items(run: Run, by_id: dict[int, NewResponse], ledger: Ledger) -> None:
    """Give each response an item for each line of its rubric and of the checklist."""
    lines = _lines(run.dataset_id, {new.rubric_id for new in by_id.values()})
    spare = _spare_items(run, {new.record.completion_id for new in by_id.values()})
    rows = []
    for response_id, new in by_id.items():
        for line in lines[new.rubric_id]:
            waiting = spare.get((new.record.completion_id, line.criterion_id)) if spare else None
            if not (waiting and _take_over(waiting, response_id, new.conversation_id, line, ledger)):
                rows.append((response_id, *line, ledger.source))
    bulk.insert(Item, ITEM_COLUMNS, rows)


def complete(dataset: Dataset, ledger: Ledger, conversation_ids: Collection[int]) -> None:
    """Once these conversations have got their rubrics: give their responses the new items."""
    rubric_of = dict(dataset.entries.filter(conversation__among=conversation_ids).values_list("conversation", "rubric"))
    _complete(dataset, rubric_of, ledger)


def extend_checklist(dataset: Dataset, ledger: Ledger, criterion_ids: Collection[int]) -> None:
    """Once its checklist has gained these criteria: give its responses their items, without reading any others."""
    if criterion_ids:
        _complete(dataset, dict(dataset.entries.values_list("conversation", "rubric")), ledger, only=criterion_ids)


def _complete(
    dataset: Dataset, rubric_of: Mapping[int, int], ledger: Ledger, only: Collection[int] | None = None
) -> None:
    answers = Response.objects.filter(run__dataset=dataset, conversation__among=rubric_of)
    conversation_of = dict(answers.values_list("pk", "conversation"))
    if not conversation_of:
        return
    keep_what_was_asked(begun_cases(dataset).filter(response__among=conversation_of), ledger)
    lines = _lines(dataset.pk, set(rubric_of.values()))
    if only is not None:
        for own in lines.values():
            own[:] = [line for line in own if line.criterion_id in only]
    add_missing_items({pk: lines[rubric_of[conversation]] for pk, conversation in conversation_of.items()}, ledger)


def begun_cases(dataset: Dataset) -> QuerySet[Case]:
    """Those that ask about all the items of their responses, and that a physician has begun."""
    own = Assignment.objects.filter(case=OuterRef("pk"))
    is_begun = Exists(own.filter(Q(state=Assignment.State.OPEN) | Q(judgments__isnull=False)))
    cases = Case.objects.filter(is_begun, study__project=dataset.project_id, item_ids__isnull=True)
    its_dataset = Response.objects.filter(pk=OuterRef("response")).values("run__dataset")
    return cases.alias(dataset=Subquery(its_dataset)).filter(dataset=dataset.pk)  # a join may start from every response


def keep_what_was_asked(begun: QuerySet[Case], ledger: Ledger) -> None:
    """All physicians of a case answer the same criteria, so one that has been begun gets no more."""
    for case in begun.select_related("study").annotate(conversation_id=F("response__conversation")):
        ledger.change(case, case.conversation_id, item_ids=sorted(bulk.ids_of(case.items())) or None)


def add_missing_items(wanted: Mapping[int, Sequence[Line]], ledger: Ledger) -> None:
    """By response id. An item that came with labels, as a rating or for a hidden line becomes its line's."""
    criteria = {line.criterion_id for lines in wanted.values() for line in lines}
    items = Item._base_manager.filter(response__among=wanted, criterion__among=criteria)
    stored = {row[:3]: row[3:] for row in items.values_list("response", "criterion", "occurrence", "pk", "rubric_item")}
    loose = bulk.ids_of(items.filter(Q(rubric_item=None) | IS_RATING))
    rows, taken_over = [], defaultdict(list)
    for response_id, lines in wanted.items():
        for line in lines:
            pk, line_id = stored.get((response_id, line.criterion_id, line.occurrence), (None, None))
            if pk is None:
                rows.append((response_id, *line, ledger.source))
            elif pk in loose and line_id != line.rubric_item_id:
                taken_over[line.rubric_item_id].append(pk)
    for line_id, ids in taken_over.items():
        ledger.change_all(Item._base_manager.filter(pk__among=ids), "response__conversation", rubric_item_id=line_id)
    bulk.insert(Item, ITEM_COLUMNS, rows)
    Run.bump_revision(bulk.ids_of(Response.objects.filter(pk__among=wanted).distinct(), "run"))


def _spare_items(run: Run, completion_ids: set[str]) -> dict[tuple[str, int], list[Any]]:
    """The items that came with labels and are no line of a rubric yet, by `completion_id` and criterion id."""
    items = Item.objects.filter(response__run=run, rubric_item=None, response__completion_id__among=completion_ids)
    is_in_study = Exists(Case.objects.filter(response=OuterRef("response"), study__project=run.project_id))
    described = items.annotate(completion_id=F("response__completion_id"), is_in_study=is_in_study)
    spare = defaultdict(list)
    for item in described.order_by("occurrence"):
        spare[item.completion_id, item.criterion_id].append(item)
    return spare


def _take_over(waiting: list[Any], response_id: int, conversation_id: int, line: Line, ledger: Ledger) -> bool:
    """One that is in a study stays with its response, on which physicians are or were asked about it."""
    item = next((one for one in waiting if one.response_id == response_id or not one.is_in_study), None)
    if item:
        waiting.remove(item)
        place = {"response_id": response_id, "rubric_item_id": line.rubric_item_id, "occurrence": line.occurrence}
        ledger.change(item, conversation_id, **place, cluster=line.cluster or item.cluster)
    return item is not None


def _lines(dataset_id: int | None, rubric_ids: set[int]) -> dict[int, list[Line]]:
    """By rubric id: its own, and then those of the dataset's checklist that it lacks."""
    lines = defaultdict(list)
    seen: dict[tuple[int, int], int] = defaultdict(int)
    cluster_of = cache(lambda listed: tags.cluster(json.loads(listed)))
    items = RubricItem.objects.filter(rubric__among=rubric_ids).order_by("rubric", "position")
    for rubric, pk, criterion, listed in items.values_list("rubric", "pk", "criterion", Cast("tags", TextField())):
        lines[rubric].append(Line(pk, criterion, seen[rubric, criterion], cluster_of(listed)))
        seen[rubric, criterion] += 1
    checklist = RubricItem.objects.filter(dataset=dataset_id or 0).order_by("position")
    for pk, criterion in checklist.values_list("pk", "criterion"):
        for rubric in rubric_ids:
            if (rubric, criterion) not in seen:
                lines[rubric].append(Line(pk, criterion))
    return lines


def names_another(record: ResponseRecord, run: Run) -> UserError:
    return record.place.refuse(
        f"completion_id “{record.completion_id}” already names another response in the run “{run}”."
    )


def with_copies(response_ids: set[int]) -> set[int]:
    """A run that was carried to a later dataset version holds the same responses again."""
    carried = Response.objects.filter(Q(run__carried_from__isnull=False) | Q(run__carried_to__isnull=False))
    identity = "conversation", "completion_id", "occurrence"
    found, new = set(response_ids), response_ids
    while rows := list(carried.filter(pk__among=new).values_list("run__carried_from", "run__carried_to", *identity)):
        copies = {(run, *which) for earlier, later, *which in rows for run in (earlier, later)}
        near = carried.filter(conversation__among={conversation for _, conversation, *_ in copies})
        new = {pk for pk, *copy in near.values_list("pk", "run", *identity) if tuple(copy) in copies} - found
        found |= new
    return found
