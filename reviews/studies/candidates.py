"""What is known of a response when it is put in a study."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson
from django.db.models import Max, TextField
from django.db.models.functions import Cast

from reviews.core import bulk, tags
from reviews.models import Case, Conversation, Purpose, Response, Study


class Subject(NamedTuple):
    """The part of a `Candidate` that comes from its conversation."""

    theme: str
    language: str
    specialty: str
    conversation_id: int
    tags: list[str]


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
    """In the order of their ids."""
    rows = sorted(Response.objects.filter(pk__among=responses).values_list("pk", "conversation"))
    known = {one.conversation_id: one for one in subjects({conversation for _, conversation in rows})}
    return [Candidate(pk, *known[conversation]) for pk, conversation in rows if conversation in known]


def subjects(conversation_ids: Iterable[int]) -> list[Subject]:
    """In the order of their ids."""
    # As text, since many conversations have the same tags, and each distinct list need be read only once.
    rows = Conversation.objects.filter(pk__among=conversation_ids).order_by("pk")
    found, parsed = [], {}
    for pk, text, language in rows.values_list("pk", Cast("tags", TextField()), "language"):
        if text not in parsed:
            own = orjson.loads(text)
            parsed[text] = tags.first(own, "theme"), tags.specialty_key(tags.first(own, "specialty")), own
        theme, specialty, own = parsed[text]
        found.append(Subject(theme, language or "", specialty, pk, own))
    return found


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
    start = study.cases.aggregate(last=Max("position", default=-1))["last"] + 1
    insert_cases(study, pool, item_ids, start=start, is_picked=is_picked, unasked=unasked)
    if len(pool) > 100:
        bulk.refresh_statistics(Case)
    return len(pool)


def insert_cases(
    study: Study,
    pool: Sequence[Candidate],
    item_ids: Mapping[int, list[int]],
    *,
    start: int,
    is_picked: bool = False,
    unasked: Container[int] = (),
) -> None:
    """As `add_cases`, from this position on."""
    purpose = Purpose.ADJUDICATION if study.selection == Study.Selection.DISPUTES else Purpose.GRADING
    alike = {"study_id": study.pk, "purpose": purpose.value, "is_picked": is_picked}
    columns = [*alike, "slots", "open_slots", "position", "response_id", "language", "specialty", "item_ids"]
    rows = []
    for position, one in enumerate(pool, start):
        asked = bulk.as_json(item_ids.get(one.response_id))
        slots = 0 if one.response_id in unasked else study.per_response
        rows.append((*alike.values(), slots, slots, position, one.response_id, one.language, one.specialty, asked))
    bulk.insert(Case, columns, rows)  # a study may hold a whole import
