"""What is known of a response when it is put in a study."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson
from django.db.models import Max, QuerySet

from reviews.core import bulk, tags
from reviews.models import Case, Conversation, Purpose, Response, Study


class Candidate(NamedTuple):
    response_id: int
    theme: str
    language: str
    specialty: str
    conversation_id: int
    tags: list[str]


def ids_of(pool: Iterable[Candidate]) -> set[int]:
    return {candidate.response_id for candidate in pool}


def describe(responses: Sequence[int]) -> list[Candidate]:
    return describe_all(Response.objects.filter(pk__among=responses))


def describe_all(responses: QuerySet[Response]) -> list[Candidate]:
    """In the order of their ids. Each conversation is read once, however many runs have answered it."""
    response_ids, conversation_ids = (orjson.loads(f"[{ids}]") for ids in bulk.joined(responses, "pk", "conversation"))
    conversation_of = dict(zip(response_ids, conversation_ids, strict=True))
    conversations = Conversation.objects.filter(pk__among=set(conversation_of.values()))
    facts = {}
    for pk, own, language in conversations.values_list("pk", "tags", "language"):
        specialty = tags.specialty_key(tags.first(own, "specialty"))
        facts[pk] = tags.first(own, "theme"), language or "", specialty, pk, own
    return [
        Candidate(pk, *facts[conversation_of[pk]]) for pk in sorted(conversation_of) if conversation_of[pk] in facts
    ]


def add_cases(
    study: Study,
    pool: Sequence[Candidate],
    item_ids: Mapping[int, list[int]],
    *,
    is_picked: bool = False,
    unasked: Container[int] = (),
) -> int:
    """In this order, after those that it has. `item_ids` has the responses of which only some items are asked.

    The responses in `unasked` are given to nobody.
    """
    purpose = Purpose.ADJUDICATION if study.selection == Study.Selection.DISPUTES else Purpose.GRADING
    alike = {"study_id": study.pk, "purpose": purpose.value, "is_picked": is_picked}
    columns = [*alike, "slots", "open_slots", "position", "response_id", "language", "specialty", "item_ids"]
    start = study.cases.aggregate(last=Max("position", default=-1))["last"] + 1
    rows = []
    for position, one in enumerate(pool, start):
        asked = bulk.as_json(item_ids.get(one.response_id))
        slots = 0 if one.response_id in unasked else study.per_response
        rows.append((*alike.values(), slots, slots, position, one.response_id, one.language, one.specialty, asked))
    bulk.insert(Case, columns, rows)  # a study may hold a whole import
    if len(rows) > 100:
        bulk.refresh_statistics(Case)
    return len(rows)
