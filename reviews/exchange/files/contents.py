"""Reading a file of any kind into records."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any

from reviews.core import scales, tags
from reviews.core.errors import UserError
from reviews.core.images import Spool
from reviews.core.records import (
    ChecklistRecord,
    ConversationRecord,
    ItemRecord,
    Place,
    Record,
    ResponseRecord,
    RubricLine,
    RubricRecord,
    VariantRecord,
)
from reviews.exchange.files import (
    answers,
    archives,
    examples,
    guesses,
    json_grids,
    json_stream,
    judged,
    sheet_rows,
    variants,
)
from reviews.exchange.files.exported import KEYS, ExportedNames, names_in
from reviews.exchange.files.grids import IGNORE, Grid, Namer
from reviews.exchange.files.item_records import ItemRecords
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.files.meanings import AS_DETECTED, SheetOptions
from reviews.exchange.files.sheet_rows import ParsedSheet

# Told what is being done, and how many bytes of how many are through.
ProgressCallback = Callable[[str, int, int], None]


PARSERS: dict[FileKind, Callable[[Any, Place], Iterator[Record]]] = {
    FileKind.EVAL: examples.eval_row,
    FileKind.RESULTS: examples.results_row,
    FileKind.CHECKLIST: examples.checklist_row,
    FileKind.ANSWERS: answers.answer_row,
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
    checklist: dict[RubricLine, ChecklistRecord] = field(default_factory=dict)
    responses: list[ResponseRecord] = field(default_factory=list)
    items: ItemRecords = field(default_factory=ItemRecords)
    variants: list[VariantRecord] = field(default_factory=list)
    # The columns and sheets that were passed over.
    unread: list[str] = field(default_factory=list)
    # Of a sheet that is text.
    encoding: str = ""
    # What its rows say of where they were exported from: each different saying, with the first row that has it.
    origins: dict[tuple[str, ...], tuple[Place, ExportedNames]] = field(default_factory=dict)
    # As the user gave it, for the criteria that its labels bring.
    scale: str = ""
    # Those that its records' messages refer to.
    images: Spool = field(default_factory=Spool, compare=False)
    _restated: dict[tuple[str | None, str], ResponseRecord] = field(default_factory=dict)

    @property
    def is_typed(self) -> bool:
        """Whether people wrote its judgments, with stray spaces and rows pasted twice."""
        return self.kind in (FileKind.LABELS, FileKind.ANSWERS)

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
                record.messages = self.images.take_out(record.messages)
                first = self.conversations.setdefault(record.prompt_id, record)
                if self.kind == FileKind.ANSWERS and not first.messages:  # its text may be in only one of its rows
                    first.messages, first.may_hold_patient_data = record.messages, record.may_hold_patient_data
                if first.messages != record.messages and (record.messages or self.kind != FileKind.ANSWERS):
                    raise _clash(record, first, "conversation")
                first.tags += [tag for tag in record.tags if tag not in first.tags]
            case RubricRecord():
                earlier = self.rubrics.setdefault(record.prompt_id, record)
                if earlier is not record and earlier.digest() != record.digest():
                    raise _clash(record, earlier, "rubric")
            case ChecklistRecord():
                self.checklist.setdefault(record.line, record)
            case ResponseRecord():
                record.preamble = record.preamble and self.images.take_out(record.preamble)
                known = (
                    self._restated.setdefault((record.run, record.completion_id), record)
                    if record.is_restated
                    else record
                )
                if known is record:
                    self.responses.append(record)
                elif (known.prompt_id, known.text) != (record.prompt_id, record.text):
                    raise record.place.refuse(
                        f"completion_id “{record.completion_id}” names another response at {known.place.within_file}."
                    )
            case VariantRecord():
                record.messages = self.images.take_out(record.messages)
                self.variants.append(record)
            case ItemRecord():
                self.items.append(record)


def read(path: Path, name: str, progress: ProgressCallback, options: SheetOptions = AS_DETECTED) -> Contents:
    contents = None
    try:
        with archives.opened(path, name) as (stream, inner_name, size):
            sheet, rows = rows_of(stream, inner_name, options)
            for count, (place, value) in enumerate(rows):
                if not isinstance(value, dict):
                    raise place.refuse("a record must be a JSON object.")
                contents = contents or _empty(sheet, value, place, options)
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


def grid_of(stream: IO[bytes], name: str, options: SheetOptions) -> Grid | None:
    """None for JSON of a kind whose keys are ours, which is read as it stands."""
    if not (encoding := json_encoding(stream)):
        return sheet_rows.open_sheet(stream, name, options)

    def records() -> Iterator[tuple[Place, Any]]:
        stream.seek(0)
        return json_stream.read(stream, name, encoding)

    place, first = next(records(), (None, None))
    is_sheet = False
    if place and isinstance(first, dict):
        is_sheet = not _is_ours(first, place, options) or _answers_by_several_models(first, place, records)
    stream.seek(0)
    return json_grids.of(records, options.namer()) if is_sheet else None


def _answers_by_several_models(first: dict[str, Any], place: Place, records: json_grids.Records) -> bool:
    """Read as it stands, such a file of responses would make them samples of one run."""
    key = next(filter(guesses.is_model, first), None)
    if key is None or _known_kind(first, place) != FileKind.RESPONSES:
        return False
    return any(
        isinstance(row, dict) and row.get(key) != first[key] for _, row in islice(records(), guesses.SAMPLE_ROWS)
    )


def rows_of(
    stream: IO[bytes], name: str, options: SheetOptions
) -> tuple[ParsedSheet | None, Iterator[tuple[Place, Any]]]:
    if grid := grid_of(stream, name, options):
        sheet = sheet_rows.understand(grid, options)
        return sheet, sheet.rows
    return None, json_rows(stream, name, options)


def json_rows(stream: IO[bytes], name: str, options: SheetOptions) -> Iterator[tuple[Place, Any]]:
    rows = json_stream.read(stream, name, json_encoding(stream) or "utf-8")
    if not any(options.columns.values()):
        return rows
    said_of = options.said_of()
    return ((place, _renamed(row, said_of) if isinstance(row, dict) else row) for place, row in rows)


def _renamed(row: dict[str, Any], said_of: Namer) -> dict[str, Any]:
    meant = {key: said_of(key) for key in row}
    renamed = {key: row[key] for key in row if not meant[key]}
    renamed |= {column: row[key] for key, column in meant.items() if column not in ("", "tag", IGNORE)}
    if own := {tags.subgroup_key(key): str(row[key]) for key in row if meant[key] == "tag" and row[key] is not None}:
        listed = renamed.get("example_tags")
        renamed["example_tags"] = [*(listed if isinstance(listed, list) else []), *tags.of(**own)]
    return renamed


def _is_ours(first: dict[str, Any], place: Place, options: SheetOptions) -> bool:
    row = _renamed(first, options.said_of())
    kind = _known_kind(row, place)
    if kind in (FileKind.EVAL, FileKind.RESULTS, FileKind.VARIANTS, FileKind.META):
        return True
    columns = set(map(options.namer(), first))
    if kind is None or row.keys() != first.keys():
        return False
    return (
        "prompt_id" in row and not columns & {"prompt", "run"} if kind == FileKind.RESPONSES else "completion_id" in row
    )


def _empty(sheet: ParsedSheet | None, first: dict[str, Any], place: Place, options: SheetOptions) -> Contents:
    """A sheet's kind is known from its header, and a JSON file's only from its first record."""
    scale = scales.parse(options.scale).text
    if sheet:
        return Contents(place.file, sheet.kind, unread=sheet.unread, encoding=sheet.encoding, scale=scale)
    return Contents(place.file, kind_of(first, place), scale=scale)


def kind_of(row: dict[str, Any], place: Place) -> FileKind:
    """Of a record that is read as it stands."""
    kind = _known_kind(row, place)
    assert kind
    return kind


def _known_kind(row: dict[str, Any], place: Place) -> FileKind | None:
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
    return FileKind.RESPONSES if row.keys() & set(examples.RESPONSE_FIELDS) else None


def _clash(record: ConversationRecord | RubricRecord, first: Record, what: str) -> UserError:
    return record.place.refuse(f"prompt_id “{record.prompt_id}” has another {what} at {first.place.within_file}.")
