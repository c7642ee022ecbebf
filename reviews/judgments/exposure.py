"""The record of who has seen whose judgments. Their later labels on those responses do not count."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from reviews.core import bulk
from reviews.core.turns import in_turns
from reviews.datasets import responses
from reviews.models import Exposure, Judgment, Rater, Response

RESPONSES_A_TURN = 5000


def is_exposed(rater_id: int, response_id: int) -> bool:
    return Exposure.objects.filter(rater=rater_id, response=response_id).exists()


def fetch(reader_id: int, wanted: QuerySet[Judgment], *, route: str) -> QuerySet[Judgment]:
    """The one way to get judgments for a person to read. `reader_id` is their rater's."""
    by_others = wanted.exclude(rater=reader_id).order_by()
    record(reader_id, by_others.values_list("item__response", flat=True).distinct(), route=route)
    return wanted


def on_record(reader_id: int, wanted: QuerySet[Judgment]) -> QuerySet[Judgment]:
    """For judgments that are read long after `fetch`. It leaves out the responses that were first judged since."""
    is_seen = Exists(Exposure.objects.filter(rater=reader_id, response=OuterRef("item__response")))
    return wanted.filter(Q(rater=reader_id) | is_seen)


def record(reader_id: int, response_ids: Iterable[int], *, route: str) -> None:
    """Directly, for what tells of judgments without being one: a report's rows, an answer key, a raw reply."""
    if not (shown := set(response_ids)):
        return
    for chunk in in_turns(sorted(_unseen(reader_id, responses.with_copies(shown))), RESPONSES_A_TURN):
        with transaction.atomic():
            Rater.lock(reader_id)
            still_there = bulk.ids_of(Response.objects.filter(pk__among=chunk))
            rows = ((reader_id, pk, route) for pk in _unseen(reader_id, still_there))
            bulk.insert(Exposure, ["rater_id", "response_id", "route"], rows)


def _unseen(reader_id: int, response_ids: set[int]) -> set[int]:
    return response_ids - bulk.ids_of(
        Exposure.objects.filter(rater=reader_id, response__among=response_ids), "response"
    )
