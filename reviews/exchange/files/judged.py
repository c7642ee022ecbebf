"""Files of judgments: the meta-evaluation, verdicts, and the long sheet of labels."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field

from reviews.core import records
from reviews.core.records import ConversationRecord, ItemRecord, Place, Record, default_completion_id
from reviews.exchange.files import fields
from reviews.exchange.files.fields import (
    Answer,
    Completion,
    CriterionText,
    Messages,
    Name,
    Occurrence,
    ScaleText,
    ShortName,
    StorableText,
    Tags,
)

LABEL_COLUMNS = ["completion_id", "criterion", "physician", "label"]
OPTIONAL_LABEL_COLUMNS = ["prompt_id", "category", "occurrence", "run"]


class _Judged(fields.Row):
    rubric: CriterionText = Field(validation_alias=AliasChoices("rubric", "criterion"))
    category: Name | None = None
    occurrence: Occurrence | None = None
    run: Name | None = None
    exported_run: Name | None = None
    prompt_id: Name | None = None
    scale: ScaleText = ""
    name: ShortName = ""

    def item(self, place: Place, completion_id: str, **details: Any) -> ItemRecord:
        cluster = f"cluster:{self.category.removeprefix('cluster:')}"[:200] if self.category else ""
        address: dict[str, Any] = {"prompt_id": self.prompt_id, "occurrence": self.occurrence, "run": self.run}
        details |= {"scale": self.scale, "name": self.name}
        return ItemRecord(
            place, completion_id, self.rubric, cluster=cluster, exported_run=self.exported_run, **address, **details
        )


class _Meta(_Judged):
    prompt_id: Name
    prompt: Messages | None
    completion: Completion | None
    completion_id: Name | None = None
    binary_labels: list[Answer] = Field(fail_fast=True)
    anonymized_physician_ids: list[Name] = Field(fail_fast=True)
    example_tags: Tags = []
    canary: StorableText | None = None
    patient_data: bool = False


class _Verdict(_Judged):
    completion_id: Name
    criteria_met: Answer
    explanation: StorableText | None = None


class _Label(_Judged):
    rubric: CriterionText = Field(validation_alias=AliasChoices("criterion", "rubric"))
    completion_id: Name
    physician: Name
    label: Answer = None
    column: StorableText = ""


def meta_row(value: Any, place: Place) -> Iterator[Record]:
    row = fields.parse(_Meta, value, place)
    if len(row.binary_labels) != len(row.anonymized_physician_ids):
        raise place.refuse(
            f"it has {len(row.binary_labels)} binary_labels "
            f"for {len(row.anonymized_physician_ids)} anonymized_physician_ids."
        )
    if row.prompt:
        said = fields.plain(row.prompt), row.example_tags, row.canary or ""
        yield ConversationRecord(place, row.prompt_id, *said, may_hold_patient_data=row.patient_data)
    pairs = zip(row.anonymized_physician_ids, row.binary_labels, strict=True)
    yield row.item(
        place,
        row.completion_id or default_completion_id(row.prompt_id, row.completion or ""),
        labels=tuple((physician, label) for physician, label in pairs if label is not None),
        response_text=records.storable(row.completion) if row.prompt and row.completion is not None else None,
    )


def verdict_row(value: Any, place: Place) -> Iterator[Record]:
    row = fields.parse(_Verdict, value, place)
    yield row.item(place, row.completion_id, verdict=row.criteria_met, explanation=row.explanation or "")


def label_row(value: Any, place: Place) -> Iterator[Record]:
    row = fields.parse(_Label, value, place)
    if row.label is not None:
        yield row.item(place, row.completion_id, labels=((row.physician, row.label),), column=row.column)
