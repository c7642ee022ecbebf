"""A dataset's versions. What a run or a publication rests on never changes: a change goes to the next one."""

import hashlib
from functools import partial
from typing import Any, NamedTuple

import orjson
from django.db import transaction
from django.db.models import QuerySet, Value
from django.utils import timezone

from reviews.core import bulk, deleting
from reviews.core.errors import UserError, check_unchanged
from reviews.core.records import digest
from reviews.datasets import conversations, images, names, penalties
from reviews.datasets.reading_first import after_reading
from reviews.models import Conversation, Dataset, Entry, Project, Status, User
from reviews.people import audit


class RowHashes(NamedTuple):
    """As of this revision of their project."""

    revision: int
    by_entry: dict[int, bytes]


def newest(project: Project, name: str) -> Dataset | None:
    return project.datasets.filter(name=name).order_by("version").last()


def usual(project: Project) -> Dataset | None:
    """The newest version of its first dataset."""
    first = project.datasets.listed().order_by("pk").first()
    return first and newest(project, first.name)


def to_add_to(project: Project, name: str, source: int | None = None) -> Dataset:
    """The version that may gain conversations: no run's score depends on those that it has not answered.

    `source` is the id of the import that asks, which takes any version that is made with it when it is undone.
    """
    dataset = newest(project, name.strip())
    if dataset is None:
        return project.datasets.create(name=names.new(project.datasets.all(), name, "dataset"), source_id=source)
    return following(dataset, source) if dataset.published else dataset


def to_edit(project: Project, name: str) -> Dataset:
    """The version whose rubrics may change. The caller holds the project's lock."""
    dataset = to_add_to(project, name)
    return following(dataset) if dataset.runs.exists() else dataset


def drop_if_unchanged(dataset: Dataset) -> None:
    """A version that was made only for a change that has since been taken back."""
    earlier = dataset.project.datasets.filter(name=dataset.name, version=dataset.version - 1).first()
    is_used = dataset.published or dataset.runs.exists() or dataset.edits.exists() or dataset.withdrawals.exists()
    if earlier and not is_used and fingerprint(earlier) == fingerprint(dataset):
        deleting.purge(Dataset.objects.filter(pk=dataset.pk))


def containing(dataset: Dataset) -> list[int]:
    """The ids of the other datasets with runs that have all its rubrics, as main has Hard's."""
    others = dataset.project.datasets.exclude(name=dataset.name).exclude(runs=None)
    alike = [one for one in others if not dataset.entries.exclude(rubric__in=one.entries.values("rubric")).exists()]
    return [one.pk for one in alike if _scored_lines(one) == _scored_lines(dataset)]


def _scored_lines(dataset: Dataset) -> set[tuple[int, float]]:
    return set(dataset.checklist.exclude(points=0).values_list("criterion", "points"))


def _checklist(dataset: Dataset) -> list[Any]:
    return list(dataset.checklist.order_by("position").values_list("criterion__digest", "points", "tags"))


def is_frozen(conversation: Conversation) -> bool:
    """Whether a publication, or a run's scores by tag, would change with the conversation's tags."""
    return conversation.entries.exclude(dataset__published=None).exists() or conversation.responses.exists()


def fingerprint(dataset: Dataset) -> str:
    """Changes with any of its rubrics or its checklist, and is quick enough for a page."""
    return digest([*sorted(dataset.entries.values_list("rubric", flat=True)), *_checklist(dataset)])


def publish(dataset: Dataset, *, seen: str, actor: User) -> Dataset:
    with after_reading(dataset.project, partial(content_hash, dataset)) as hashed:
        return _publish(dataset, hashed, seen, actor)


def _publish(dataset: Dataset, hashed: str, seen: str, actor: User) -> Dataset:
    project = dataset.project
    dataset.refresh_from_db()
    check_unchanged(seen, fingerprint(dataset), "The dataset")
    if dataset.published:
        return dataset
    if not dataset.entries.exists():
        raise UserError(f"“{dataset}” has no conversations to publish.")
    if unvetted := dataset.entries.exclude(conversation__status=Status.READY).first():
        raise UserError(f"The conversation “{unvetted.conversation.prompt_id}” has not been vetted.")
    if dataset.entries.filter(conversation__in=conversations.withheld(project)).exists():
        raise UserError("One of its conversations is withheld for patient details. Erase or release that first.")
    # An import may add system messages to an unsettled conversation, which would belie the hash.
    project.conversations.filter(entries__dataset=dataset, is_settled=False).update(is_settled=True)
    dataset.digest, dataset.published = hashed, timezone.now()
    dataset.save()
    audit.record(project, actor, f"Published {dataset.cited}")
    return dataset


@transaction.atomic
def make_hard_subset(source: Dataset, name: str, conversation_ids: list[int], *, actor: User) -> Dataset:
    project = source.project
    project.bump_revision()
    if project.datasets.filter(name=name.strip()).exists():
        raise UserError(f"There is already a dataset named “{name}”.")
    name = names.new(project.datasets.all(), name, "dataset")
    subset = project.datasets.create(name=name, length_penalty=penalties.for_hard_subset(source))
    _copy(source, source.entries.filter(conversation__among=conversation_ids), subset)
    audit.record(project, actor, f"Made “{subset}” of the {len(conversation_ids):,} hardest in {source}")
    return subset


def content_hash(dataset: Dataset, known: dict[int, bytes] | None = None) -> str:
    """SHA-256 over each conversation's id, messages and rubric, and its checklist: the same in any project."""
    ids, hashes = bulk.ids_of(dataset.entries.all()), dict(known or {})
    hashes |= _row_hashes(Entry.objects.filter(pk__among=ids - hashes.keys()))
    parts = sorted(hashes[pk] for pk in ids)
    return hashlib.sha256(b"".join([*parts, *map(orjson.dumps, _checklist(dataset))])).hexdigest()


def _row_hashes(entries: QuerySet[Entry]) -> dict[int, bytes]:
    rows = entries.values_list("pk", "conversation__prompt_id", "conversation__messages", "rubric__digest")
    return {
        pk: _hash_row(prompt_id, images.put_back(messages), rubric)
        for pk, prompt_id, messages, rubric in rows.iterator(500)
    }


def _hash_row(*row: object) -> bytes:
    return hashlib.sha256(orjson.dumps(row, option=orjson.OPT_SORT_KEYS)).digest()


def published_with(conversation_ids: set[int]) -> QuerySet[Dataset]:
    return Dataset.objects.filter(entries__conversation__among=conversation_ids).exclude(published=None).distinct()


def hash_ahead(project: Project, datasets: QuerySet[Dataset], changing: set[int]) -> RowHashes:
    """For `hash_again`, before its transaction, which is to change only the conversations with these ids."""
    with bulk.snapshot():
        entries = Entry.objects.filter(dataset__in=datasets).exclude(conversation__among=changing)
        return RowHashes(project.stored_revision(), _row_hashes(entries))


def hash_again(datasets: QuerySet[Dataset], ahead: RowHashes) -> None:
    """Of those that have lost a conversation to erasure since they were published."""
    for dataset in datasets.filter(erased__gt=0):
        is_next_write = dataset.project.stored_revision() == ahead.revision + 1
        hashed = content_hash(dataset, ahead.by_entry if is_next_write else None)
        Dataset.objects.filter(pk=dataset.pk).update(digest=hashed)


def following(dataset: Dataset, source: int | None = None) -> Dataset:
    """Make the next version, as a copy."""
    kept = {name: getattr(dataset, name) for name in ("name", "length_penalty", "is_archived")}
    made = dataset.project.datasets.create(version=dataset.version + 1, source_id=source, **kept)
    _copy(dataset, dataset.entries.all(), made)
    return made


def copy_checklist(dataset: Dataset, target: Dataset) -> None:
    for line in [] if target.checklist.exists() else dataset.checklist.all():
        target.checklist.create(
            position=line.position, criterion_id=line.criterion_id, points=line.points, tags=line.tags
        )


def _copy(dataset: Dataset, entries: QuerySet[Entry], target: Dataset) -> None:
    """Its checklist, and these of its entries."""
    copy_checklist(dataset, target)
    rows = entries.order_by("pk").values_list(Value(target.pk), "conversation", "rubric")
    bulk.insert(Entry, ["dataset_id", "conversation_id", "rubric_id"], rows)
