"""Matching the rows of a file of judgments to items. Repeated rows match repeated items in order."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from reviews import bulk, names
from reviews.files.contents import Contents, Kind
from reviews.files.records import ConversationRecord, ItemRecord
from reviews.importing import conversations
from reviews.importing.responses import LABELLED_RUN
from reviews.importing.rubrics import criterion_ids
from reviews.models import Criterion, Item, Project, Response, Run


@dataclass(slots=True)
class _Named:
    """The responses of one run that share a `completion_id`, and their items by criterion text."""

    run: Run
    response_id: int
    conversation_id: int
    prompt_id: str
    has_text: bool
    items: dict[str, list[int]] = field(default_factory=dict)

    def spelling(self, criterion: str) -> str | None:
        """The stored criterion that a row means: itself, or the only one that differs just in spacing."""
        if criterion in self.items:
            return criterion
        alike = [text for text in self.items if text.split() == criterion.split()]
        return alike[0] if len(alike) == 1 else None


def find(project: Project, file: Contents, run_name: str | None) -> list[int]:
    """The item of each row of verdicts."""
    if run_name:
        names.run(project, run_name)
    known = _load(project, file.items)
    seen: Counter[tuple[int, str]] = Counter()
    ids = []
    for record in file.items:
        named = _choose(known, record, run_name)
        if named is None:
            raise record.place.refuse(
                f"{f'the run “{run_name}”' if run_name else 'the project'} has no response with "
                f"completion_id “{record.completion_id}”. Import the responses first."
            )
        criterion = named.spelling(record.criterion)
        if criterion is None:
            raise record.place.refuse(_no_such_criterion(record))
        key = named.response_id, criterion
        occurrence = seen[key] if record.occurrence is None else record.occurrence
        seen[key] += 1
        if occurrence >= len(named.items[criterion]):
            raise record.place.refuse(
                f"the file has more verdicts for this criterion on “{record.completion_id}” "
                f"than the project has such items ({len(named.items[criterion])})."
            )
        ids.append(named.items[criterion][occurrence])
    return ids


def find_or_create(project: Project, file: Contents, run_name: str | None, added: Counter[str]) -> list[int]:
    """The item of each row of labels, adding the responses and items that the project lacks."""
    owners = _responses(project, file.items, run_name, added)
    seen: Counter[tuple[int, str, str]] = Counter()
    slots: list[tuple[_Named, str, int]] = []
    new: dict[tuple[int, str, int], str] = {}
    for record, named in zip(file.items, owners, strict=True):
        criterion = named.spelling(record.criterion) or record.criterion
        count = len(named.items.get(criterion, ()))
        occurrence = record.occurrence
        if occurrence is None:
            # A sheet has a row per physician; a meta-evaluation has one per item.
            key = named.response_id, criterion, record.labels[0][0] if file.kind == Kind.LABELS else ""
            occurrence = seen[key]
            seen[key] += 1
            if file.kind == Kind.LABELS:
                if named.run.dataset_id and not count:
                    raise record.place.refuse(_no_such_criterion(record))
                occurrence = min(occurrence, max(count - 1, 0))
        for missing in range(count, occurrence + 1):
            new.setdefault((named.response_id, criterion, missing), record.cluster)
        slots.append((named, criterion, occurrence))

    criteria = criterion_ids(project, (criterion for _, criterion, _ in new))
    rows = [(response, criteria[text], n, cluster) for (response, text, n), cluster in new.items()]
    new_ids = bulk.insert_with_ids(Item, ["response_id", "criterion_id", "occurrence", "cluster"], rows)
    created = dict(zip(new, new_ids, strict=True))
    added["item"] += len(created)
    return [
        created.get((named.response_id, criterion, n)) or named.items[criterion][n] for named, criterion, n in slots
    ]


def _responses(project: Project, records: list[ItemRecord], run_name: str | None, added: Counter[str]) -> list[_Named]:
    """The response of each row of labels."""
    known = _load(project, records)
    first: dict[tuple[str | None, str], ItemRecord] = {}
    for record in records:
        earlier = first.setdefault((record.run, record.completion_id), record)
        earlier.prompt_id = earlier.prompt_id or record.prompt_id
        if earlier.response_text != record.response_text or record.prompt_id not in (None, earlier.prompt_id):
            where = f"{earlier.place.unit} {earlier.place.number}"
            raise record.place.refuse(f"completion_id “{record.completion_id}” names another response at {where}.")

    found = {key: _choose(known, record, run_name) for key, record in first.items()}
    conversation_ids = _conversations(project, [r for key, r in first.items() if r.prompt_id or not found[key]])
    _check_known([(named, first[key]) for key, named in found.items() if named], conversation_ids)

    runs: dict[str, Run] = {}
    new, rows = [], []
    for key, record in first.items():
        if found[key]:
            continue
        name = record.run or run_name or LABELLED_RUN
        if name not in runs:
            runs[name] = project.runs.get_or_create(name=names.check(name, "run"))[0]
        if runs[name].dataset_id:
            raise record.place.refuse(f"the run “{name}” has no completion_id “{record.completion_id}”.")
        prompt_id, text = record.prompt_id or record.completion_id, record.response_text
        new.append((key, _Named(runs[name], 0, conversation_ids[prompt_id], prompt_id, text is not None)))
        rows.append((runs[name].pk, conversation_ids[prompt_id], record.completion_id, len(text or ""), text))
    columns = ["run_id", "conversation_id", "completion_id", "length", "text"]
    for (_, named), pk in zip(new, bulk.insert_with_ids(Response, columns, rows), strict=True):
        named.response_id = pk
    added["response"] += len(new)
    every = {key: named for key, named in found.items() if named} | dict(new)
    return [every[record.run, record.completion_id] for record in records]


def _conversations(project: Project, records: list[ItemRecord]) -> dict[str, int]:
    """Ids by `prompt_id`. A response with no known conversation gets an empty one, to be counted under."""
    places = {record.prompt_id or record.completion_id: record.place for record in records}
    ids = dict(bulk.lookup(project.conversations.order_by("version"), "prompt_id", places, "prompt_id", "pk"))
    empty = [ConversationRecord(place, name, [], []) for name, place in places.items() if name not in ids]
    return ids | conversations.store(project, empty, Counter())


def _check_known(pairs: list[tuple[_Named, ItemRecord]], conversation_ids: dict[str, int]) -> None:
    """Rows must agree with the stored responses that they name, and may give one the text it lacked."""
    with_text = [named.response_id for named, record in pairs if record.response_text is not None]
    texts = dict(bulk.lookup(Response.objects.all(), "pk", with_text, "pk", "text"))
    for named, record in pairs:
        text = record.response_text
        if not named.has_text and text is not None and record.prompt_id:
            Response.objects.filter(pk=named.response_id).update(
                text=text, length=len(text), conversation=conversation_ids[record.prompt_id]
            )
        elif texts.get(named.response_id) != text or record.prompt_id not in (None, named.prompt_id):
            raise record.place.refuse(
                f"completion_id “{record.completion_id}” already names another response in the run “{named.run}”."
            )


def _load(project: Project, records: Iterable[ItemRecord]) -> dict[str, list[_Named]]:
    runs = {run.pk: run for run in project.runs.all()}
    known: dict[str, list[_Named]] = defaultdict(list)
    by_response: dict[int, _Named] = {}
    responses = Response.objects.filter(run__in=runs).order_by("occurrence")
    for completion_id, run, pk, occurrence, conversation, prompt_id, length in bulk.lookup(
        responses,
        "completion_id",
        {record.completion_id for record in records},
        *("completion_id", "run", "pk", "occurrence", "conversation", "conversation__prompt_id", "length"),
    ):
        if occurrence == 0:
            has_text = length > 0 or runs[run].dataset_id is not None
            known[completion_id].append(_Named(runs[run], pk, conversation, prompt_id, has_text))
        by_response[pk] = next(named for named in known[completion_id] if named.run.pk == run)

    rank = {pk: number for number, pk in enumerate(by_response)}
    items = list(bulk.lookup(Item.objects.all(), "response", by_response, "response", "occurrence", "criterion", "pk"))
    texts = dict(bulk.lookup(Criterion.objects.all(), "pk", {item[2] for item in items}, "pk", "text"))
    for response, _, criterion, pk in sorted(items, key=lambda item: (rank[item[0]], item[1])):
        by_response[response].items.setdefault(texts[criterion], []).append(pk)
    return known


def _choose(known: dict[str, list[_Named]], record: ItemRecord, run_name: str | None) -> _Named | None:
    name = record.run or run_name
    fitting = [named for named in known.get(record.completion_id, ()) if name in (None, named.run.name)]
    if len(fitting) > 1:
        raise record.place.refuse(
            f"completion_id “{record.completion_id}” is in several runs. "
            f"Say which with --run: {', '.join(named.run.name for named in fitting)}."
        )
    return fitting[0] if fitting else None


def _no_such_criterion(record: ItemRecord) -> str:
    return f"the response “{record.completion_id}” has no criterion “{record.criterion.strip()[:80]}”."
