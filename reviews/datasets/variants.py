"""Variants of a conversation. One joins its dataset's companion, "NAME variants", only once it is vetted."""

from django.db import transaction

from reviews.core import languages
from reviews.core.images import Spool
from reviews.core.records import Message, VariantRecord, digest
from reviews.datasets import conversations, images, versions
from reviews.models import Dataset, Entry, Origin, Status, Variant

KIND = "vet-variant"


def companion_name(dataset_name: str) -> str:
    return f"{dataset_name[:91]} variants"


@transaction.atomic
def propose(
    entry: Entry, kind: str, turns: list[Message], *, language: str = "", origin: Origin, source: int | None = None
) -> bool:
    """Store a variant for vetting. False if it has been proposed before, or its original has since been withheld.

    Its images are data URLs, since its id is a digest of them too.
    """
    original = entry.conversation
    prompt_id = f"{original.prompt_id[:170]}#{kind}-{digest([entry.rubric_id, turns])[:8]}"
    if original.project.conversations.filter(prompt_id=prompt_id).exists() or conversations.is_withheld(original):
        return False
    original.project.bump_revision()
    tags = original.tags
    if kind == Variant.Kind.TRANSLATED:
        tags = [tag for tag in tags if not tag.startswith("language:")]
        tags += [f"language:{languages.code(language)}"] if language else []
    conversation = original.project.conversations.create(
        prompt_id=prompt_id,
        messages=[],
        tags=[*tags, f"variant:{kind}"],
        language=languages.from_tags(tags),
        canary=original.canary,
        may_hold_patient_data=original.may_hold_patient_data,
        origin=origin,
        status=Status.TO_VET,
    )
    images.set_messages(conversation, turns)
    Variant.objects.create(
        conversation=conversation, original=entry.rubric, dataset=entry.dataset.name, kind=kind, source_id=source
    )
    conversations.add_task(KIND, conversation)
    return True


def propose_imported(dataset: Dataset, records: list[VariantRecord], source: int | None, spool: Spool) -> int:
    originals = dataset.entries.filter(conversation__prompt_id__among={record.prompt_id for record in records})
    entries = {entry.conversation.prompt_id: entry for entry in originals.select_related("conversation__project")}
    for record in records:
        if record.prompt_id not in entries:
            raise record.place.refuse(f"variant_of: the dataset “{dataset}” has no prompt_id “{record.prompt_id}”.")
        if not entries[record.prompt_id].conversation.messages:
            raise conversations.refusal_of_withheld(record.place, record.prompt_id)
        original, last = entries[record.prompt_id].conversation.messages, record.messages[-1]
        if last["role"] != original[-1]["role"] or not last["content"].strip():
            raise record.place.refuse(
                f"prompt: it must end with text from the {original[-1]['role']}, as its original does."
            )
        if record.messages == original:
            raise record.place.refuse(f"prompt: this is the same as its original, “{record.prompt_id}”.")
    added = 0
    for record in records:
        entry, turns = entries[record.prompt_id], spool.put_back(record.messages)
        added += propose(entry, record.kind, turns, language=record.language, origin=Origin.IMPORTED, source=source)
    return added


def companion(dataset: Dataset) -> Dataset | None:
    return versions.newest(dataset.project, companion_name(dataset.name))
