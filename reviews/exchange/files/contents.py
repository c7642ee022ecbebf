"""Reading a file of any kind into records, holding each distinct text once."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from reviews.core.errors import UserError
from reviews.core.records import (
    ConversationRecord,
    ItemRecord,
    Place,
    Record,
    ResponseRecord,
    RubricRecord,
    VariantRecord,
)
from reviews.exchange.files import archives, examples, json_stream, judged, sheet_rows, variants
from reviews.exchange.files.exported import KEYS, ExportedNames, names_in
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.files.sheet_rows import AS_DETECTED, ParsedSheet, SheetOptions

# Told what is being done, and how many bytes of how many are through.
ProgressCallback = Callable[[str, int, int], None]


PARSERS: dict[FileKind, Callable[[Any, Place], Iterator[Record]]] = {
    FileKind.EVAL: examples.eval_row,
    FileKind.RESULTS: examples.results_row,
    FileKind.VARIANTS: variants.variant_row,
    FileKind.RESPONSES: examples.response_row,
    FileKind.META: judged.meta_row,
    FileKind.LABELS: judged.label_row,
    FileKind.VERDICTS: judged.verdict_row,
}


@dataclass
class Contents:
    name: str
    kind: FileKind
    conversations: dict[str, ConversationRecord] = field(default_factory=dict)
    rubrics: dict[str, RubricRecord] = field(default_factory=dict)
    responses: list[ResponseRecord] = field(default_factory=list)
    items: list[ItemRecord] = field(default_factory=list)
    variants: list[VariantRecord] = field(default_factory=list)
    # The columns and sheets that were passed over.
    unread: list[str] = field(default_factory=list)
    # Of a sheet that is text.
    encoding: str = ""
    # What its rows say of where they were exported from: each different saying, with the first row that has it.
    origins: dict[tuple[str, ...], tuple[Place, ExportedNames]] = field(default_factory=dict)
    _texts: dict[str, str] = field(default_factory=dict)

    def note_origin(self, row: dict[str, Any], place: Place) -> None:
        said = tuple(str(row[key]) for key in KEYS if key in row)
        if said and said not in self.origins:
            self.origins[said] = place, names_in(row, place)

    def exported(self, what: str) -> Any:
        """The `dataset`, `run`, `grader` or `penalty` that the file names, if it is an export."""
        first = None
        for place, names in self.origins.values():
            value = getattr(names, what)
            first = value if first is None else first
            if value not in (None, first):
                message = f"this is of the {what} “{value}”, and earlier rows are of “{first}”. Import each on its own."
                raise place.refuse(message, about=what)
        return first

    def add(self, record: Record) -> None:
        match record:
            case ConversationRecord():
                first = self.conversations.setdefault(record.prompt_id, record)
                if first.messages != record.messages:
                    raise _clash(record, first, "conversation")
                first.tags += [tag for tag in record.tags if tag not in first.tags]
            case RubricRecord():
                earlier = self.rubrics.setdefault(record.prompt_id, record)
                if earlier is not record and earlier.digest() != record.digest():
                    raise _clash(record, earlier, "rubric")
            case ResponseRecord():
                self.responses.append(record)
            case VariantRecord():
                self.variants.append(record)
            case ItemRecord():
                record.criterion = self._texts.setdefault(record.criterion, record.criterion)
                if record.response_text:
                    record.response_text = self._texts.setdefault(record.response_text, record.response_text)
                self.items.append(record)


def read(path: Path, name: str, progress: ProgressCallback, options: SheetOptions = AS_DETECTED) -> Contents:
    contents = None
    try:
        with archives.opened(path, name) as (stream, inner_name, size):
            sheet, rows = rows_of(stream, inner_name, options)
            for count, (place, value) in enumerate(rows):
                if not isinstance(value, dict):
                    raise place.refuse("a record must be a JSON object.")
                contents = contents or _empty(sheet, value, place)
                contents.note_origin(value, place)
                for record in PARSERS[contents.kind](value, place):
                    contents.add(record)
                if count % 500 == 0:
                    progress(f"Reading {name}", size if stream.closed else stream.tell(), size)
    except MemoryError:
        raise UserError(f"{name} does not fit in this machine's memory. Split it.") from None
    if contents is None:
        raise UserError(f"{name} holds no records.")
    return contents


def json_encoding(stream: IO[bytes]) -> str | None:
    """None if the file is not JSON, and so is a sheet. An empty one counts as JSON with no records."""
    head = stream.read(4096)
    stream.seek(0)
    encoding = json.detect_encoding(head)
    return encoding if head.decode(encoding, errors="ignore").lstrip()[:1] in ("{", "[", "") else None


def rows_of(
    stream: IO[bytes], name: str, options: SheetOptions
) -> tuple[ParsedSheet | None, Iterator[tuple[Place, Any]]]:
    if encoding := json_encoding(stream):
        return None, json_stream.read(stream, name, encoding)
    sheet = sheet_rows.understand(sheet_rows.open_sheet(stream, name, options))
    return sheet, sheet.rows


def _empty(sheet: ParsedSheet | None, first: dict[str, Any], place: Place) -> Contents:
    """A sheet's kind is known from its header, and a JSON file's only from its first record."""
    if sheet:
        return Contents(place.file, sheet.kind, unread=sheet.unread, encoding=sheet.encoding)
    return Contents(place.file, kind_of(first, place))


def kind_of(row: dict[str, Any], place: Place) -> FileKind:
    if place.unit == json_stream.RESULTS_UNIT:
        return FileKind.RESULTS
    if "variant_of" in row:
        return FileKind.VARIANTS
    if {"physician", "label"} <= row.keys():
        return FileKind.LABELS
    if row.keys() & {"binary_labels", "anonymized_physician_ids"}:
        return FileKind.META
    if row.keys() & {"rubrics", "rubric_items"}:
        return FileKind.EVAL
    if row.keys() & {"criteria_met", "rubric"}:
        return FileKind.VERDICTS
    if row.keys() & set(examples.RESPONSE_FIELDS):
        return FileKind.RESPONSES
    raise place.refuse(
        "cannot tell what kind of file this is. A record needs rubrics (eval), binary_labels "
        "(meta-evaluation), completion (responses) or criteria_met (verdicts)."
    )


def _clash(record: ConversationRecord | RubricRecord, first: Record, what: str) -> UserError:
    earlier = f"{first.place.unit} {first.place.number}"
    return record.place.refuse(f"prompt_id “{record.prompt_id}” has another {what} at {earlier}.")
