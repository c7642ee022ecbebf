"""Variants of conversations: `variant_of`, `kind`, `prompt` and optionally `language`."""

from collections.abc import Iterator
from typing import Any, Literal

from reviews.files import fields
from reviews.files.fields import Messages, Name
from reviews.files.records import Place, Record, VariantRecord


class _Variant(fields.Row):
    variant_of: Name
    kind: Literal["reworded", "translated", "distracted"]
    prompt: Messages
    language: Name | None = None


def variant_row(value: Any, place: Place) -> Iterator[Record]:
    row = fields.parse(_Variant, value, place)
    yield VariantRecord(place, row.variant_of, row.kind, fields.plain(row.prompt), row.language or "")
