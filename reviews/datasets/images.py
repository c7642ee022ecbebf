"""The table of images. Each belongs to one conversation, so it is erased and deleted with that."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.db.models import QuerySet

from reviews.core import bulk, deleting
from reviews.core.errors import UserError
from reviews.core.images import Spool, is_reference, references_in, replaced
from reviews.core.records import Message
from reviews.models import Conversation, Image, Overwritten, Project, Response

GONE = "An image was deleted with its conversation just now."


class _Use(NamedTuple):
    conversation_id: int
    reference: str


def find(reference: str) -> str | None:
    """Its data URL. Every row with this reference has the same."""
    return next(iter(Image.objects.filter(reference=reference).values_list("data_url", flat=True)[:1]), None)


def data_url(image: str) -> str:
    found = find(image) if is_reference(image) else image
    if found is None:
        raise UserError(f"{GONE} Try again.")
    return found


def put_back(messages: list[Message]) -> list[Message]:
    """As they came. Do this to one conversation at a time."""
    return replaced(messages, data_url)


def set_messages(conversation: Conversation, messages: list[Message]) -> None:
    """Store these as its messages. Each image is a data URL, or a reference that it has already."""
    spool = Spool()
    conversation.messages = spool.take_out(messages)
    conversation.save(update_fields=["messages"])
    store([conversation.pk], spool)
    drop_unused([conversation.pk])


def store_imported(project: Project, prompt_ids: Collection[str], spool: Spool) -> None:
    if spool:
        store(bulk.ids_of(project.conversations.filter(prompt_id__among=prompt_ids)), spool)


def store(conversation_ids: Collection[int], spool: Spool) -> None:
    """Once their rows are written, add the images that those refer to and these conversations lack."""
    if not spool:
        return
    used = _in_messages(conversation_ids) | _elsewhere(conversation_ids)
    for pk, reference in sorted(used - _held(conversation_ids).keys()):
        bulk.insert(Image, ["conversation_id", "reference", "data_url"], [(pk, reference, spool.data_url(reference))])


def drop_unused(conversation_ids: Collection[int]) -> None:
    """In a transaction that holds the project's row."""
    held = _held(conversation_ids)
    unused = held.keys() - _in_messages({use.conversation_id for use in held})
    unused -= _elsewhere({use.conversation_id for use in unused})
    deleting.purge(Image.objects.filter(pk__among=[held[use] for use in unused]))


def drop_unused_in(project: Project) -> None:
    drop_unused(bulk.ids_of(Image.objects.filter(conversation__project=project), "conversation"))


def _held(conversation_ids: Collection[int]) -> dict[_Use, int]:
    """The ids of their images."""
    rows = Image.objects.filter(conversation__among=conversation_ids).values_list("pk", "conversation", "reference")
    return {_Use(conversation, reference): pk for pk, conversation, reference in rows}


def _in_messages(conversation_ids: Collection[int]) -> set[_Use]:
    return _uses(Conversation.objects.filter(pk__among=conversation_ids).values_list("pk", "messages"))


def _elsewhere(conversation_ids: Collection[int]) -> set[_Use]:
    """In a run's system messages, or in what releasing or undoing would bring back."""
    responses = Response.objects.filter(conversation__among=conversation_ids, preamble__isnull=False)
    found = _uses(responses.values_list("conversation", "preamble"))
    for column in "messages", "preamble":
        earlier = Overwritten.objects.filter(conversation__among=conversation_ids, before__has_key=column)
        found |= _uses(earlier.values_list("conversation", f"before__{column}"))
    return found


def _uses(rows: QuerySet[Any, Any]) -> set[_Use]:
    """Each row is a conversation's id and some messages."""
    return {_Use(pk, reference) for pk, messages in rows.iterator(500) for reference in references_in(messages or [])}
