"""The record of who has seen whose judgments. Their later labels on those responses do not count."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet

from reviews.core import bulk
from reviews.datasets import responses
from reviews.models import Exposure, Judgment, Rater


def is_exposed(rater_id: int, response_id: int) -> bool:
    return Exposure.objects.filter(rater=rater_id, response=response_id).exists()


def fetch(reader_id: int, wanted: QuerySet[Judgment], *, route: str) -> QuerySet[Judgment]:
    """The one way to get judgments for a person to read. `reader_id` is their rater's."""
    by_others = wanted.exclude(rater=reader_id).order_by()
    record(reader_id, by_others.values_list("item__response", flat=True).distinct(), route=route)
    return wanted


def record(reader_id: int, response_ids: Iterable[int], *, route: str) -> None:
    """Directly, for what tells of judgments without being one: a report's rows, an answer key, a raw reply."""
    if not (shown := set(response_ids)):
        return
    wanted = responses.with_copies(shown)
    known = Exposure.objects.filter(rater=reader_id, response__among=wanted).values_list("response", flat=True)
    if not wanted.difference(known):
        return
    with transaction.atomic():
        Rater.lock(reader_id)
        new = wanted.difference(known.all())
        bulk.insert(Exposure, ["rater_id", "response_id", "route"], ((reader_id, pk, route) for pk in new))
