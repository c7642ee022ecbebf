"""Physicians' second looks, as a sheet. It is not for import, since a second look is no label."""

from collections.abc import Iterator

from django.db.models import QuerySet

from reviews.core import scales
from reviews.exchange.files import sheets
from reviews.models import SecondLook

COLUMNS = {
    "time": "updated",
    "physician": "assignment__rater__name",
    "grader": "assignment__grader_shown__name",
    "grader_version": "assignment__grader_shown__version",
    "run": "item__response__run__name",
    "prompt_id": "item__response__conversation__prompt_id",
    "completion_id": "item__response__completion_id",
    "criterion": "item__criterion__text",
    "label": "label",
    "verdict": "verdict",
    "who_was_right": "who_was_right",
    "reason": "reason",
    "state": "assignment__state",
    "canary": "item__response__conversation__canary",
    "scale": "item__criterion__scale",
}


def as_csv(looks: QuerySet[SecondLook]) -> str:
    return "".join(sheets.write([*COLUMNS], _rows(looks)))


def _rows(looks: QuerySet[SecondLook]) -> Iterator[list[object]]:
    for row in looks.order_by("pk").values(*COLUMNS.values()):
        scale = scales.parse(row["item__criterion__scale"])
        written = {side: scale.written(row[side]) for side in ("label", "verdict")}
        yield [*(row | written).values()]
