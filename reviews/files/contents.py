"""Reading a file of any kind into records, holding each distinct text once."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from reviews.errors import Refusal
from reviews.files import examples, json_stream, judged, sheet_rows, variants
from reviews.files.kinds import Kind
from reviews.files.records import (
    ConversationRecord,
    ItemRecord,
    Place,
    Record,
    ResponseRecord,
    RubricRecord,
    VariantRecord,
)

MAX_SIZE = 4 * 2**30
# Told what is being done, and how many bytes of how many are through.
Progress = Callable[[str, int, int], None]


PARSERS: dict[Kind, Callable[[Any, Place], Iterator[Record]]] = {
    Kind.EVAL: examples.eval_row,
    Kind.RESULTS: examples.results_row,
    Kind.VARIANTS: variants.variant_row,
    Kind.RESPONSES: examples.response_row,
    Kind.META: judged.meta_row,
    Kind.LABELS: judged.label_row,
    Kind.VERDICTS: judged.verdict_row,
}


@dataclass
class Contents:
    name: str
    kind: Kind
    conversations: dict[str, ConversationRecord] = field(default_factory=dict)
    rubrics: dict[str, RubricRecord] = field(default_factory=dict)
    responses: list[ResponseRecord] = field(default_factory=list)
    items: list[ItemRecord] = field(default_factory=list)
    variants: list[VariantRecord] = field(default_factory=list)
    # The columns and sheets that were passed over.
    unread: list[str] = field(default_factory=list)
    _texts: dict[str, str] = field(default_factory=dict)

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


def read(path: Path, name: str, progress: Progress, mapping: Mapping[str, str] | None = None) -> Contents:
    contents = None
    try:
        if path.exists() and not path.is_file():
            raise Refusal(f"{name} is not a file. Save the data to a file and give its name.")
        if (size := path.stat().st_size) > MAX_SIZE:
            raise Refusal(f"{name} is larger than the limit of {MAX_SIZE // 2**30} GB.")
        with path.open("rb") as stream:
            kind, rows, unread = _rows(stream, name, mapping)
            for count, (place, value) in enumerate(rows):
                if not isinstance(value, dict):
                    raise place.refuse("a record must be a JSON object.")
                contents = contents or Contents(name, kind or _kind(value, place), unread=unread)
                for record in PARSERS[contents.kind](value, place):
                    contents.add(record)
                if count % 500 == 0:
                    progress(f"Reading {name}", size if stream.closed else stream.tell(), size)
    except OSError as error:
        raise Refusal(f"Cannot read {name}: {error.strerror}.") from None
    except MemoryError:
        raise Refusal(f"{name} does not fit in this machine's memory. Split it.") from None
    if contents is None:
        raise Refusal(f"{name} holds no records.")
    return contents


def json_encoding(stream: IO[bytes]) -> str | None:
    """None if the file is not JSON, and so is a sheet. An empty one counts as JSON with no records."""
    head = stream.read(4096)
    stream.seek(0)
    encoding = json.detect_encoding(head)
    return encoding if head.decode(encoding, errors="ignore").lstrip()[:1] in ("{", "[", "") else None


def _rows(
    stream: IO[bytes], name: str, mapping: Mapping[str, str] | None
) -> tuple[Kind | None, Iterator[tuple[Place, Any]], list[str]]:
    """A sheet's kind is known from its header, and a JSON file's only from its first record."""
    if encoding := json_encoding(stream):
        return None, json_stream.read(stream, name, encoding), []
    sheet = sheet_rows.understand(sheet_rows.open_sheet(stream, name, mapping))
    return sheet.kind, sheet.rows, sheet.unread


def _kind(row: dict[str, Any], place: Place) -> Kind:
    if place.unit == json_stream.RESULTS_UNIT:
        return Kind.RESULTS
    if "variant_of" in row:
        return Kind.VARIANTS
    if {"physician", "label"} <= row.keys():
        return Kind.LABELS
    if row.keys() & {"binary_labels", "anonymized_physician_ids"}:
        return Kind.META
    if row.keys() & {"rubrics", "rubric_items"}:
        return Kind.EVAL
    if row.keys() & {"criteria_met", "rubric"}:
        return Kind.VERDICTS
    if row.keys() & set(examples.RESPONSE_FIELDS):
        return Kind.RESPONSES
    raise place.refuse(
        "cannot tell what kind of file this is. A record needs rubrics (eval), binary_labels "
        "(meta-evaluation), completion (responses) or criteria_met (verdicts)."
    )


def _clash(record: ConversationRecord | RubricRecord, first: Record, what: str) -> Refusal:
    earlier = f"{first.place.unit} {first.place.number}"
    return record.place.refuse(f"prompt_id “{record.prompt_id}” has another {what} at {earlier}.")
