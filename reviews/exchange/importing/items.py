"""Matching the rows of a file of judgments to items. Repeated rows match repeated items in order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from reviews.core import bulk
from reviews.core.records import ItemRecord
from reviews.datasets import names
from reviews.datasets.ledger import Ledger
from reviews.exchange.files.contents import Contents
from reviews.exchange.files.fields import MAX_REPEATS
from reviews.exchange.importing import addresses, labelled
from reviews.exchange.importing.addresses import NamedResponses
from reviews.exchange.importing.new_criteria import NewCriteria
from reviews.models import IS_NAMED_OR_SCALED, Criterion, Item, Project, Response, Run

# An occurrence of 2 implies items 0 and 1. This bounds how many such items a file can call into being.
MAX_IMPLIED = 100_000


class Part(NamedTuple):
    """All that a file has on some of its responses."""

    records: list[ItemRecord]
    # Of each record.
    item_ids: list[int]
    # Those of them that were added just now, and so have no judgments.
    added_ids: Collection[int] = ()


def of_responses(project: Project, file: Contents) -> Iterator[Part]:
    """The items of graded responses that are stored. Each one's verdicts follow its rubric, and then its checklist."""
    wanted = {record.completion_id for record in file.responses}
    in_runs = Response.objects.filter(run__project=project, run__name__in={record.run for record in file.responses})
    stored = in_runs.filter(completion_id__among=wanted).values_list("run__name", "completion_id", "occurrence", "pk")
    ids = {tuple(key): pk for *key, pk in stored}
    items = Item.objects.filter(response__among=ids.values())
    by_response = defaultdict(list)
    in_rubrics = items.filter(rubric_item__rubric__isnull=False).order_by("rubric_item__position")
    for response, pk in in_rubrics.values_list("response", "pk"):
        by_response[response].append(pk)
    named = items.filter(criterion__in=project.criteria.filter(IS_NAMED_OR_SCALED)) if file.checklist else items.none()
    on_checklist = {
        (response, text): pk for response, text, pk in named.values_list("response", "criterion__text", "pk")
    }
    seen: Counter[tuple[str | None, str]] = Counter()
    at_place, lines = {}, {}
    for record in file.responses:
        key = record.run, record.completion_id
        at_place[record.place] = ids[*key, seen[key]]
        lines[record.place] = iter(by_response[at_place[record.place]])
        seen[key] += 1

    def item_of(one: ItemRecord) -> int:
        return on_checklist[at_place[one.place], one.criterion] if one.name else next(lines[one.place])

    return (Part(records, list(map(item_of, records))) for records in file.items.parts())


def find(project: Project, file: Contents, run_name: str | None) -> Iterator[Part]:
    """The item of each row of verdicts."""
    if run_name:
        names.run(project, run_name)
    return (Part(records, _find(project, records, run_name)) for records in file.items.parts())


def _find(project: Project, records: list[ItemRecord], run_name: str | None) -> list[int]:
    known = addresses.load(project, (record.completion_id for record in records))
    seen: Counter[tuple[int, str]] = Counter()
    ids = []
    for record in records:
        named = addresses.choose(known, record, run_name)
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


class _Address(NamedTuple):
    """Of an item that the project lacks."""

    response_id: int
    criterion: str
    occurrence: int


class _Matcher:
    """Says which criterion, and which occurrence of it on the response, each row of one file means."""

    def __init__(self, project: Project, *, is_sheet: bool) -> None:
        self.is_sheet = is_sheet
        self.seen: Counter[tuple[int, str, str]] = Counter()
        # A criterion that an earlier sheet brought keeps that sheet's spelling.
        earlier = Criterion.objects.filter(items__response__run__project=project, items__rubric_item=None)
        texts = earlier.values_list("text", flat=True).distinct() if is_sheet else []
        self.spellings = {addresses.wording(text): text for text in texts}

    def is_typed(self, record: ItemRecord) -> bool:
        """People type sheets, with stray spaces. A program's texts are exact, and may differ in just a space."""
        return self.is_sheet and record.occurrence is None

    def criterion(self, record: ItemRecord, named: NamedResponses) -> str:
        has_rubric = named.run.dataset_id is not None
        if not self.is_typed(record):
            return (has_rubric and named.spelling(record.criterion)) or record.criterion
        if stored := named.spelling(record.criterion):
            return stored
        if has_rubric:
            raise record.place.refuse(_no_such_criterion(record))
        return self.spellings.setdefault(addresses.wording(record.criterion), record.criterion)

    def occurrence(self, record: ItemRecord, response_id: int, criterion: str, stored: int) -> int:
        if record.occurrence is not None:
            return record.occurrence
        # A sheet has a row for each physician; a meta-evaluation has one for each item.
        physician = (record.labels[0][0] if record.labels else f"\0{record.grader}") if self.is_sheet else ""
        earlier = self.seen[response_id, criterion, physician]
        self.seen[response_id, criterion, physician] += 1
        return min(earlier, max(stored - 1, 0)) if self.is_sheet else earlier


def find_or_create(project: Project, file: Contents, run_name: str | None, ledger: Ledger) -> Iterator[Part]:
    """The item of each row, adding the responses and items that the project lacks."""
    matcher, criteria = _Matcher(project, is_sheet=file.is_typed), NewCriteria(project, file, ledger)
    stored_ids = labelled.StoredIds(project) if file.is_typed else None
    room = len(file.items) + MAX_IMPLIED
    for records in file.items.parts():
        owners = labelled.responses(project, records, run_name, ledger, stored_ids)
        matches = _match(records, owners, matcher, room)
        _fill_in_clusters(matches.clusters, ledger)
        criteria.store(matches.first_rows)
        created = _create(matches.new, criteria.ids, ledger.source)
        if created:
            Run.bump_revision(_runs_of(created.values()))
        ledger.added["item"] += len(created)
        room -= len(created)
        item_ids = [item if isinstance(item, int) else created[item] for item in matches.items]
        yield Part(records, item_ids, created.values())


class _Matches(NamedTuple):
    # For each row, the id of its item or the address of a new one.
    items: list[int | _Address]
    # The cluster tag of each item to add, and of each stored item for which the file gives one.
    new: dict[_Address, str]
    clusters: dict[int, str]
    # By the criterion of any item to add, the first row that brings one.
    first_rows: dict[str, ItemRecord]


def _match(records: list[ItemRecord], owners: list[NamedResponses], matcher: _Matcher, room: int) -> _Matches:
    """`room` is how many items may yet be added."""
    matcher.seen.clear()
    matched, new, clusters, first_rows = matches = _Matches([], {}, {}, {})
    for record, named in zip(records, owners, strict=True):
        criterion = matcher.criterion(record, named)
        stored = named.items.get(criterion, [])
        if record.occurrence is None:
            stored = sorted(stored)  # as they were made, which no later run changes
        occurrence = matcher.occurrence(record, named.response_id, criterion, len(stored))
        if occurrence > MAX_REPEATS or len(new) > room:
            raise record.place.refuse("too many repeats of one criterion on one response.")
        if occurrence < len(stored):
            matched.append(stored[occurrence])
            if record.cluster:
                clusters.setdefault(stored[occurrence], record.cluster)
            continue
        for implied in range(len(stored), occurrence):
            new.setdefault(_Address(named.response_id, criterion, implied), "")
        address = _Address(named.response_id, criterion, occurrence)
        new[address] = new.get(address) or record.cluster
        first_rows.setdefault(criterion, record)
        matched.append(address)
    return matches


def _create(clusters: dict[_Address, str], criteria: dict[str, int], source: int | None) -> dict[_Address, int]:
    rows = [
        (one.response_id, criteria[one.criterion], one.occurrence, cluster, source) for one, cluster in clusters.items()
    ]
    ids = bulk.insert_with_ids(Item, ["response_id", "criterion_id", "occurrence", "cluster", "source_id"], rows)
    return dict(zip(clusters, ids, strict=True))


def _fill_in_clusters(by_item: dict[int, str], ledger: Ledger) -> None:
    """An item that came without a category takes the one that a later file gives it."""
    by_cluster = defaultdict(list)
    for pk in Item.objects.filter(cluster="", pk__among=by_item).values_list("pk", flat=True):
        by_cluster[by_item[pk]].append(pk)
    for cluster, ids in by_cluster.items():
        ledger.change_all(Item.objects.filter(pk__among=ids), "response__conversation", cluster=cluster)
    if by_cluster:
        Run.bump_revision(_runs_of(chain(*by_cluster.values())))


def _runs_of(item_ids: Iterable[int]) -> set[int]:
    return bulk.ids_of(Item.objects.filter(pk__among=item_ids).distinct(), "response__run")


def _no_such_criterion(record: ItemRecord) -> str:
    return f"the response “{record.completion_id}” has no criterion “{record.criterion.strip()[:80]}”."
