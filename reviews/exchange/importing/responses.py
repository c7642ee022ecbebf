"""A run's responses, each with an item for every line of its rubric."""

from collections import Counter, defaultdict
from copy import copy
from typing import NamedTuple

from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.core.records import ResponseRecord
from reviews.datasets import conversations, names
from reviews.datasets.ledger import Ledger
from reviews.datasets.responses import LABELLED_RUN, NewResponse, add, names_another, text_fields
from reviews.exchange.files.answers import textless_id
from reviews.exchange.importing import rubrics
from reviews.models import Dataset, Run

MAX_RUNS = 200


class _Stored(NamedTuple):
    conversation_id: int
    text: str | None


def store_each(dataset: Dataset, records: list[ResponseRecord], ledger: Ledger, *, is_named: bool) -> list[str]:
    """Each in the run that it names. Returns their names."""
    by_run = defaultdict(list)
    for record in records:
        by_run[record.run or ""].append(record)
    if len(by_run) > MAX_RUNS:
        raise UserError(
            f"{records[0].place.file} names {len(by_run):,} runs, over the limit of {MAX_RUNS}. "
            "Is that column the model's name?"
        )
    for name, own in by_run.items():
        store(dataset, name, own, ledger, is_named=is_named)
    return list(by_run)


def store(dataset: Dataset, name: str, records: list[ResponseRecord], ledger: Ledger, *, is_named: bool) -> Run:
    """Add responses to the run of this name, which the user gave if `is_named`, and is else the file's."""
    runs = dataset.project.runs
    made = {"dataset": dataset, "source_id": ledger.source}
    run, _ = runs.get_or_create(name=names.new(runs.all(), name, "run"), defaults=made)
    _give_texts(run, records, ledger)
    others = _answered_otherwise(run, records)
    if run.dataset not in (dataset, None) or (run.dataset is None and others):
        holds = f"answers the dataset “{run.dataset}”" if run.dataset else "holds other labelled responses"
        raise UserError(f"The run “{name}” already {holds}. Name another.", about="run")
    new = _not_yet_stored(run, dataset, records)
    if not is_named and (clash := next((one.record for one in new if one.conversation_id in others), None)):
        raise clash.place.refuse(
            f"the run “{run}”, whose name comes from the file, has another response to prompt_id “{clash.prompt_id}”. "
            "Name the run: a new name for another system's responses, or that one for further samples.",
            about="run",
        )
    rubrics.check_not_set_aside(dataset, [one.record for one in new])
    held = run.responses.filter(completion_id__among={record.completion_id for record in records})
    ledger.repeats |= bulk.ids_of(held.distinct(), "source")
    answering = copy(run)  # the stored one has no dataset until it has taken over its labelled responses
    answering.dataset = dataset
    for chunk in bulk.chunks(new, 2000):
        add(answering, chunk, ledger)
    ledger.change(run, None, dataset_id=dataset.pk)
    ledger.added["response"] += len(new)
    ledger.remove_all(runs.filter(name=LABELLED_RUN, dataset=None, responses=None), None)
    return runs.get(pk=run.pk)


def _give_texts(run: Run, records: list[ResponseRecord], ledger: Ledger) -> None:
    """To those that a sheet of labels named only by their run and conversation, or by their id."""
    textless = run.responses.filter(text=None).exclude(conversation__in=conversations.withheld(run.project))
    waiting = {(one.conversation_id, one.completion_id): one for one in textless} if run.dataset else {}
    ids = dict(run.project.conversations.values_list("prompt_id", "pk")) if waiting else {}
    for record in (record for record in records if waiting and record.text is not None):
        keys = ((ids.get(record.prompt_id, 0), name) for name in (record.completion_id, textless_id(record.prompt_id)))
        if response := next((waiting.pop(key) for key in keys if key in waiting), None):
            ledger.change(response, response.conversation_id, completion_id=record.completion_id, **text_fields(record))
            ledger.added["response text"] += 1
            Run.bump_revision([run.pk])


def _answered_otherwise(run: Run, records: list[ResponseRecord]) -> set[int]:
    """The conversations to which the run has a response that the file lacks."""
    in_file = {record.completion_id for record in records}
    return set(run.responses.exclude(completion_id__among=in_file).values_list("conversation", flat=True))


def _not_yet_stored(run: Run, dataset: Dataset, records: list[ResponseRecord]) -> list[NewResponse]:
    entries = dataset.entries.values_list("conversation__prompt_id", "conversation", "rubric")
    by_prompt = {prompt_id: (conversation, rubric) for prompt_id, conversation, rubric in entries}
    # In a run that so far has only labels, every response still needs its rubric.
    held = run.responses.filter(completion_id__among=[record.completion_id for record in records if run.dataset])
    stored, in_run, in_file = {}, Counter[str](), Counter[str]()
    for completion_id, conversation_id, text in held.values_list("completion_id", "conversation", "text"):
        stored[completion_id] = _Stored(conversation_id, text)
        in_run[completion_id] += 1
    held_back = bulk.ids_of(conversations.withheld(run.project), "conversation")
    new = []
    for record in records:
        if record.prompt_id not in by_prompt:
            raise record.place.refuse(
                f"the dataset “{dataset}” has no prompt_id “{record.prompt_id}”. "
                "Import its conversations first, or name the right dataset.",
                about="dataset",
            )
        conversation_id, rubric_id = by_prompt[record.prompt_id]
        if conversation_id in held_back:
            raise conversations.refusal_of_withheld(record.place, record.prompt_id)
        this = _Stored(conversation_id, record.text)
        earlier = stored.setdefault(record.completion_id, this)
        if earlier != this and (record.text is not None or earlier.conversation_id != conversation_id):
            raise names_another(record, run)
        occurrence = in_file[record.completion_id]
        in_file[record.completion_id] += 1
        if occurrence >= in_run[record.completion_id]:
            new.append(NewResponse(record, occurrence, conversation_id, rubric_id))
    return new
