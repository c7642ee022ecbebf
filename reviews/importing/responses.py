"""A run's responses, each with an item for every line of its rubric."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from reviews import bulk, names, tags
from reviews.errors import Refusal
from reviews.files.records import ResponseRecord
from reviews.models import Dataset, Item, Response, RubricItem, Run

# Holds the responses that came with labels and belong to no other run.
LABELLED_RUN = "meta-eval"
ITEM_COLUMNS = ["response_id", "criterion_id", "occurrence", "rubric_item_id", "cluster"]


def name_after(file_name: str) -> str:
    return Path(file_name).stem.removesuffix("_allresults").replace("@", "-")[:100]


def scored_run(dataset: Dataset, name: str) -> Run:
    run, _ = dataset.project.runs.get_or_create(name=names.check(name, "run"), defaults={"dataset": dataset})
    if run.dataset != dataset:
        holds = f"answers the dataset “{run.dataset}”" if run.dataset else "holds labelled responses"
        raise Refusal(f"The run “{name}” already {holds}. Name another with --run.")
    return run


def store(run: Run, records: Iterable[ResponseRecord], added: Counter[str]) -> None:
    assert run.dataset
    entries = run.dataset.entries.values_list("conversation__prompt_id", "conversation", "rubric")
    by_prompt = {prompt_id: (conversation, rubric) for prompt_id, conversation, rubric in entries}
    seen: Counter[str] = Counter()
    for chunk in bulk.chunks(records, 2000):
        ids = [record.completion_id for record in chunk]
        fields = "completion_id", "occurrence", "conversation", "text"
        stored = {row[:2]: row[2:] for row in bulk.lookup(run.responses.all(), "completion_id", ids, *fields)}
        new = []
        for record in chunk:
            if record.prompt_id not in by_prompt:
                raise record.place.refuse(
                    f"the dataset “{run.dataset}” has no prompt_id “{record.prompt_id}”. "
                    "Import its eval file first, or name the right dataset with --dataset."
                )
            conversation, rubric = by_prompt[record.prompt_id]
            key = record.completion_id, seen[record.completion_id]
            seen[record.completion_id] += 1
            is_new = key not in stored
            if stored.setdefault((key[0], 0), (conversation, record.text)) != (conversation, record.text):
                raise record.place.refuse(
                    f"completion_id “{key[0]}” already names another response in the run “{run}”."
                )
            if is_new:
                new.append((record, key[1], conversation, rubric))
        add(run, new)
        added["response"] += len(new)


def add(run: Run, new: list[tuple[ResponseRecord, int, int, int]]) -> None:
    """Store responses, each given with its occurrence, conversation id and rubric id."""
    lines = _rubric_lines({rubric for *_, rubric in new})
    labelled = Response.objects.filter(run__project=run.project_id, run__name=LABELLED_RUN, run__dataset=None)
    waiting = {r.completion_id: r for r in labelled.filter(completion_id__in=[n[0].completion_id for n in new])}
    rows, rubrics = [], []
    for record, occurrence, conversation, rubric in new:
        earlier = waiting.pop(record.completion_id, None)
        if earlier and (earlier.text is None or (earlier.text, earlier.conversation_id) == (record.text, conversation)):
            _adopt(earlier, run, record, conversation, lines[rubric])
            continue
        usage, preamble = bulk.as_json(record.usage), bulk.as_json(record.preamble)
        rows.append(
            (run.pk, conversation, record.completion_id, occurrence, len(record.text), usage, preamble, record.text)
        )
        rubrics.append(rubric)
    columns = ["run_id", "conversation_id", "completion_id", "occurrence", "length", "usage", "preamble", "text"]
    ids = bulk.insert_with_ids(Response, columns, rows)
    bulk.insert(
        Item, ITEM_COLUMNS, ((pk, *line) for pk, rubric in zip(ids, rubrics, strict=True) for line in lines[rubric])
    )


def _rubric_lines(rubric_ids: set[int]) -> dict[int, list[tuple[int, int, int, str]]]:
    """For each rubric, its items' criterion id, occurrence, id and cluster."""
    lines = defaultdict(list)
    seen: Counter[tuple[int, int]] = Counter()
    query = RubricItem.objects.order_by("rubric", "position")
    for rubric, criterion, pk, line_tags in bulk.lookup(
        query, "rubric", rubric_ids, "rubric", "criterion", "pk", "tags"
    ):
        lines[rubric].append((criterion, seen[rubric, criterion], pk, tags.cluster(line_tags)))
        seen[rubric, criterion] += 1
    return lines


def _adopt(
    response: Response, run: Run, record: ResponseRecord, conversation: int, lines: list[tuple[int, int, int, str]]
) -> None:
    """Move a response whose labels came first into its run, so that the order of imports does not matter."""
    response.run, response.conversation_id = run, conversation
    response.text, response.length = record.text, len(record.text)
    response.usage, response.preamble = record.usage, record.preamble
    response.save()
    items = {(item.criterion_id, item.occurrence): item for item in response.items.all()}
    for criterion, occurrence, rubric_item, cluster in lines:
        if item := items.get((criterion, occurrence)):
            item.rubric_item_id, item.cluster = rubric_item, item.cluster or cluster
            item.save()
    bulk.insert(Item, ITEM_COLUMNS, ((response.pk, *line) for line in lines if line[:2] not in items))
