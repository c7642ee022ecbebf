"""Storing conversations, and what is found out about them afterwards."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import product
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from reviews.core import bulk, languages, tags
from reviews.core.errors import MustNotBeKept, UserError
from reviews.core.languages import detect
from reviews.core.records import ConversationRecord, Message, Place, all_said, digest, split_preamble
from reviews.datasets import names
from reviews.datasets.ledger import Ledger
from reviews.models import Conversation, CurationTask, Dataset, Flag, IdealAnswer, Project, RubricIndex, User, Variant
from reviews.people import audit


def store(project: Project, records: Collection[ConversationRecord], ledger: Ledger) -> dict[str, int]:
    """Add what is new, complete what was partly known, and return the ids by `prompt_id`."""
    check_spelling(project, records)
    _check_not_erased(project, records)
    held_back = bulk.ids_of(withheld(project), "conversation")
    ids: dict[str, int] = {}
    for chunk in bulk.chunks(records, 2000):
        query = project.conversations.filter(prompt_id__in=[record.prompt_id for record in chunk])
        known = {conversation.prompt_id: conversation for conversation in query.order_by("version")}
        for record in chunk:
            if conversation := known.get(record.prompt_id):
                ids[record.prompt_id] = conversation.pk
                if conversation.pk in held_back:
                    raise refusal_of_withheld(record.place, record.prompt_id)
                ledger.added["conversation detail"] += _complete(conversation, record, ledger)
        new = [record for record in chunk if record.prompt_id not in known]
        columns = [
            "project_id",
            "prompt_id",
            "is_settled",
            "language",
            "tags",
            "canary",
            "messages",
            "may_hold_patient_data",
        ]
        rows = [
            (
                project.pk,
                record.prompt_id,
                record.is_settled,
                languages.from_tags(record.tags),
                bulk.as_json(record.tags),
                record.canary,
                bulk.as_json(record.messages),
                record.may_hold_patient_data,
            )
            for record in new
        ]
        new_ids = bulk.insert_with_ids(Conversation, columns, rows)
        ids |= {record.prompt_id: pk for record, pk in zip(new, new_ids, strict=True)}
        ledger.added["conversation"] += len(new)

    ideals = {ids[record.prompt_id]: record.ideal for record in records if record.ideal}
    for pk in IdealAnswer.objects.filter(conversation__among=ideals).values_list("conversation", flat=True):
        del ideals[pk]
    answers = ((pk, bulk.as_json(data), ledger.source) for pk, data in ideals.items())
    bulk.insert(IdealAnswer, ["conversation_id", "data", "source_id"], answers)
    return ids


@transaction.atomic
def mark_patient_data(dataset: Dataset, *, may_hold: bool, actor: User) -> None:
    """Say whether its conversations, and their variants, may go to any model server or only to approved ones."""
    project = dataset.project
    project.bump_revision()
    own = dataset.entries.values("conversation")
    variants = Variant.objects.filter(original__conversation__in=own).values("conversation")
    project.conversations.filter(Q(pk__in=own) | Q(pk__in=variants)).update(may_hold_patient_data=may_hold)
    audit.record(project, actor, f"Said that {dataset} {'may hold' if may_hold else 'holds no'} patient data")


def withheld(project: Project | int) -> QuerySet[Flag, Any]:
    """The ids of the conversations that are flagged for patient details, as `conversation`."""
    return Flag.objects.withholding().filter(rater__project=project).values("conversation")


def is_withheld(conversation: Conversation) -> bool:
    return withheld(conversation.project_id).filter(conversation=conversation).exists()


def refusal_of_withheld(place: Place, prompt_id: str) -> UserError:
    return place.refuse(
        f"the conversation “{prompt_id}” is withheld for patient details. "
        "An admin must first erase or release it, under Studies, Flags."
    )


def erasure_digest(salt: str, messages: list[Message]) -> str:
    """Without the system messages, which a run's file has and its eval file may lack."""
    return digest([salt, [turn["content"] for turn in split_preamble(messages)[1]]])


def _check_not_erased(project: Project, records: Collection[ConversationRecord]) -> None:
    erased = dict(project.erasures.values_list("digest", "salt"))
    for salt, record in product(set(erased.values()), records):
        if erasure_digest(salt, record.messages) in erased:
            refusal = record.place.refuse(
                f"the conversation “{record.prompt_id}” was erased from this project. "
                "Take it out of the file, or take out of its text what must not be kept."
            )
            raise MustNotBeKept(str(refusal))


def check_spelling(project: Project, records: Collection[ConversationRecord]) -> None:
    """An id that is typed into a sheet with other capitals would make a second conversation."""
    typed = [record for record in records if record.place.is_in_sheet and record.messages]
    stored = set(project.conversations.values_list("prompt_id", flat=True)) if typed else set()
    alike = {names.likeness(prompt_id): prompt_id for prompt_id in stored}
    for record in typed:
        other = alike.setdefault(names.likeness(record.prompt_id), record.prompt_id)
        if record.prompt_id not in stored and other != record.prompt_id:
            raise record.place.refuse(
                f"prompt_id: “{record.prompt_id}” is nearly “{other}”. Spell them alike, or further apart."
            )


def _complete(conversation: Conversation, record: ConversationRecord, ledger: Ledger) -> bool:
    """Check a record against the stored conversation, and take from it what that still lacks."""
    if record.messages and not _is_same(conversation, record):
        raise record.place.refuse(
            f"the project has another conversation under prompt_id “{record.prompt_id}”. "
            "Give this one another prompt_id, or import it into another project."
        )
    changes: dict[str, object] = {}
    if record.messages and (not conversation.messages or (record.is_settled and not conversation.is_settled)):
        changes |= {"messages": record.messages, "is_settled": record.is_settled, "language": None}
    if record.messages and not conversation.messages:
        changes["may_hold_patient_data"] = record.may_hold_patient_data
        for index in RubricIndex.objects.filter(rubric__conversation=conversation):
            ledger.change(index, conversation.pk, text=f"{index.text}\n{all_said(record.messages).casefold()}")
    tags = conversation.tags + [tag for tag in record.tags if tag not in conversation.tags]
    if tags != conversation.tags and conversation.entries.exclude(dataset__published=None).exists():
        tags = conversation.tags  # or a published version's export, and its scores by tag, would change
    if changes or tags != conversation.tags:
        changes |= {"tags": tags, "language": languages.from_tags(tags)}
    if record.canary and not conversation.canary:
        changes["canary"] = record.canary
    ledger.change(conversation, conversation.pk, **changes)
    return bool(changes)


def _is_same(conversation: Conversation, record: ConversationRecord) -> bool:
    if not conversation.messages:
        return True
    if conversation.is_settled and record.is_settled:
        return conversation.messages == record.messages
    return split_preamble(conversation.messages)[1] == split_preamble(record.messages)[1]


def detect_languages(project: Project) -> None:
    """Give a language to each conversation that has none yet. Imports leave this for later."""
    pending = list(project.conversations.filter(language=None).values_list("pk", flat=True))
    for chunk in bulk.chunks(pending, 2000):
        found = defaultdict(list)
        for pk, messages in Conversation.objects.filter(pk__in=chunk).values_list("pk", "messages"):
            found[detect(messages)].append(pk)
        with transaction.atomic():
            project.bump_revision()
            for language, ids in found.items():
                Conversation.objects.filter(pk__in=ids, language=None).update(language=language)


def add_task(
    kind: str, conversation: Conversation, *, not_for: Iterable[int | None] = (), **params: Any
) -> CurationTask:
    task = CurationTask.objects.create(
        project_id=conversation.project_id,
        kind=kind,
        conversation=conversation,
        params=params,
        language=languages.detect(conversation.messages) if conversation.language is None else conversation.language,
        specialty=tags.specialty_key(tags.first(conversation.tags, "specialty")),
    )
    task.not_for.add(*filter(None, not_for))
    return task
