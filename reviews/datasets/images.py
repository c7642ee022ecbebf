"""The table of images. Each belongs to one conversation, so it is erased and deleted with that."""

from collections.abc import Collection, Iterator

from reviews.core import bulk, deleting
from reviews.core.errors import UserError
from reviews.core.images import Spool, is_reference, references_in, replaced
from reviews.core.records import Message
from reviews.models import Conversation, Image, Overwritten, Project, Response

GONE = "An image was deleted with its conversation just now."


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
    held = set(Image.objects.filter(conversation__among=conversation_ids).values_list("conversation", "reference"))
    for pk, reference in sorted(set(_uses(conversation_ids)) - held):
        bulk.insert(Image, ["conversation_id", "reference", "data_url"], [(pk, reference, spool.data_url(reference))])


def drop_unused(conversation_ids: Collection[int]) -> None:
    held = list(
        Image.objects.filter(conversation__among=conversation_ids).values_list("pk", "conversation", "reference")
    )
    used = set(_uses({conversation for _, conversation, _ in held}))
    unused = [pk for pk, conversation, reference in held if (conversation, reference) not in used]
    deleting.purge(Image.objects.filter(pk__among=unused))


def _uses(conversation_ids: Collection[int]) -> Iterator[tuple[int, str]]:
    """Each conversation's id with each of its references, also those that releasing or undoing would bring back."""
    responses = Response.objects.filter(conversation__among=conversation_ids, preamble__isnull=False)
    earlier = Overwritten.objects.filter(conversation__among=conversation_ids)
    for rows in (
        Conversation.objects.filter(pk__among=conversation_ids).values_list("pk", "messages"),
        responses.values_list("conversation", "preamble"),
        earlier.filter(before__has_key="messages").values_list("conversation", "before__messages"),
        earlier.filter(before__has_key="preamble").values_list("conversation", "before__preamble"),
    ):
        for pk, messages in rows.iterator(500):
            yield from ((pk, reference) for reference in references_in(messages or []))
