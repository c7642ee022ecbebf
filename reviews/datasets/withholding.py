"""A conversation that is flagged for patient details has its texts taken out of their rows.

So no list, search or model call can be given them by mistake. An admin then erases the conversation, or releases it.
"""

from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from reviews.core import bulk
from reviews.core.records import Message
from reviews.datasets import conversations, ledger, versions
from reviews.models import (
    ConsensusCriterion,
    Conversation,
    Criterion,
    Flag,
    IdealAnswer,
    Item,
    Judgment,
    Overwritten,
    Response,
    RubricIndex,
    RubricItem,
    Run,
    SecondLook,
    User,
)
from reviews.people import audit

WITHHELD = "(Withheld for patient details.)"
# Whether an assignment's conversation is withheld. Only a response that has its text is ever assigned.
OF_ASSIGNMENT = Q(response__text=None)


class Withheld(NamedTuple):
    messages: list[Message]
    responses: list[str]


def with_variants(conversation: Conversation) -> set[int]:
    """The ids of all that say what it says: it, its original, and every variant of that."""
    family = conversation.project.conversations.all()
    original = family.filter(rubrics__variants__conversation=conversation).first() or conversation
    found = new = bulk.ids_of(family.filter(prompt_id=original.prompt_id))
    while new := bulk.ids_of(family.filter(variant__original__conversation__among=new)):
        found = found | new
    return found | {conversation.pk}


def own_criteria(conversation_ids: set[int]) -> QuerySet[Criterion]:
    """Those that no other conversation has, which may quote these."""
    lines, items = RubricItem.objects.all(), Item.objects.all()
    here = bulk.ids_of(lines.filter(rubric__conversation__among=conversation_ids), "criterion")
    here |= bulk.ids_of(items.filter(response__conversation__among=conversation_ids), "criterion")
    elsewhere = (
        lines.exclude(rubric__conversation__among=conversation_ids),
        items.exclude(response__conversation__among=conversation_ids),
    )
    own = [pk for pk in here if not any(rows.filter(criterion=pk).exists() for rows in elsewhere)]
    return Criterion.objects.filter(pk__among=own, name="").exclude(
        pk__in=ConsensusCriterion.objects.values("criterion")
    )


@transaction.atomic
def withhold(conversation: Conversation, rater_id: int, note: str, *, actor: User) -> None:
    project = conversation.project
    project.bump_revision()
    ids = with_variants(conversation)
    is_new = not conversations.is_withheld(conversation)
    for pk in ids:
        report: dict[str, Any] = {
            "rater_id": rater_id,
            "conversation_id": pk,
            "note": note if pk == conversation.pk else "",
        }
        Flag.objects.get_or_create(**report, is_about_patient=True, is_resolved=False)
    if is_new:
        _take_texts(conversation, ids)
        audit.record(project, actor, f"Withheld “{conversation.prompt_id}” for patient details")


def _take_texts(conversation: Conversation, ids: set[int]) -> None:
    kept = ledger.Ledger()
    kept.change_all(Conversation.objects.filter(pk__among=ids), "pk", messages=[])
    kept.change_all(Response.objects.filter(conversation__among=ids), "conversation", text=None)
    kept.change_all(IdealAnswer.objects.filter(conversation__among=ids), "conversation", data={})
    kept.change_all(RubricIndex.objects.filter(rubric__conversation__among=ids), "rubric__conversation", text="")
    for criterion in own_criteria(ids):
        kept.change(criterion, conversation.pk, text=WITHHELD)
    kept.keep()
    take_remarks(ids)
    _bump_runs(ids)


def take_remarks(conversation_ids: set[int]) -> None:
    """Also for those that arrive later, from a screen that had the conversation open."""
    kept = ledger.Ledger()
    said = Judgment.objects.filter(item__response__conversation__among=conversation_ids).exclude(note="", evidence="")
    kept.change_all(said, "item__response__conversation", note="", evidence="")
    looks = SecondLook.objects.filter(item__response__conversation__among=conversation_ids).exclude(reason="")
    kept.change_all(looks, "item__response__conversation", reason="")
    flags = Flag.objects.filter(conversation__among=conversation_ids, is_about_patient=False).exclude(note=WITHHELD)
    kept.change_all(flags, "conversation", note=WITHHELD)
    kept.keep()


def release(conversation: Conversation, *, actor: User) -> None:
    """It holds no patient's details after all."""
    ids = with_variants(conversation)
    rehashed = versions.published_with(ids).filter(erased__gt=0)
    _release(conversation, versions.hash_ahead(conversation.project, rehashed, ids), actor)


@transaction.atomic
def _release(conversation: Conversation, hashes: versions.RowHashes, actor: User) -> None:
    project = conversation.project
    project.bump_revision()
    ids = with_variants(conversation)
    if Flag.objects.withholding().filter(conversation__among=ids).update(is_resolved=True):
        ledger.restore(_taken(ids))
        versions.hash_again(versions.published_with(ids), hashes)
        _bump_runs(ids)
        audit.record(project, actor, f"Released “{conversation.prompt_id}”, which was withheld for patient details")


def texts(conversation: Conversation) -> Withheld:
    """As they were, whether or not it is withheld."""
    taken = _taken({conversation.pk}).order_by("pk")
    messages: Any = taken.filter(table=Conversation._meta.label).values_list("before__messages", flat=True).first()
    answers = [before["text"] for before in taken.filter(table=Response._meta.label).values_list("before", flat=True)]
    return Withheld(messages or conversation.messages, list(filter(None, answers)))


def criteria_as_written(criteria: list[Criterion]) -> list[str]:
    """Their texts, whether or not they are withheld."""
    taken = Overwritten.objects.filter(
        source=None, table=Criterion._meta.label, row__among=[one.pk for one in criteria]
    )
    before = {row: values["text"] for row, values in taken.values_list("row", "before")}
    return [before.get(one.pk, one.text) for one in criteria]


def read(conversation: Conversation, *, actor: User) -> Withheld:
    """For the admin who must decide."""
    audit.record(conversation.project, actor, f"Read the withheld “{conversation.prompt_id}”", subject=audit.ACCESS)
    return texts(conversation)


def _taken(conversation_ids: set[int]) -> QuerySet[Overwritten]:
    return Overwritten.objects.filter(source=None, conversation__among=conversation_ids)


def _bump_runs(conversation_ids: set[int]) -> None:
    Run.bump_revision(bulk.ids_of(Response.objects.filter(conversation__among=conversation_ids), "run"))
