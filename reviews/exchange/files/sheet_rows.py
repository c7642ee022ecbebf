"""What a sheet's columns mean, and so which kind of sheet it is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from reviews.core.errors import UserError
from reviews.exchange.files import grids, judged, label_sheets, sheet_examples
from reviews.exchange.files.grids import IGNORE, Grid
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.files.sheet_examples import Rows

SYNONYMS = {
    "completion_id": ["response id", "answer id"],
    "prompt_id": ["conversation id", "question id"],
    "prompt": ["conversation", "user message", "question", "messages"],
    "completion": ["response", "assistant message", "answer", "model response", "prompt response"],
    "criterion": ["criteria", "rubric", "rubric item", "criterion text"],
    "points": ["points possible", "weight"],
    "physician": ["physician id", "rater", "rater id", "annotator", "reviewer", "doctor", "clinician"],
    "label": ["rating"],
    "criteria_met": ["criterion met", "met", "verdict"],
    "explanation": [],
    "category": ["cluster"],
    **{column: [] for column in ("theme", "axis", "tags", "language", "specialty", "occurrence", "run", "canary")},
    "exported_run": [],
}
MEANINGS = {
    "completion_id": "Response ID",
    "prompt_id": "Conversation ID",
    "prompt": "The conversation",
    "completion": "The response",
    "criterion": "Criterion",
    "points": "Points",
    "physician": "Which physician",
    "label": "A physician's label",
    "criteria_met": "A grader's verdict",
    "explanation": "The grader's reason",
    "category": "Consensus criterion's name",
    "theme": "Theme",
    "axis": "Axis",
    "tags": "Tags",
    "language": "Language",
    "specialty": "Specialty",
    "occurrence": "Repeat number",
    "run": "Run",
    "exported_run": "Run, where it was exported",
    "canary": "Mark against use in training",
    grids.IGNORE: "Leave it out",
}
_COLUMNS = {grids.key(title): column for column, others in SYNONYMS.items() for title in [column, *others]}
# What a spreadsheet makes of a long number, dropping the digits that told two ids apart.
_ROUNDED = re.compile(r"\s*\d([.,]\d+)?[Ee]\+\d+\s*")


class ParsedSheet(NamedTuple):
    kind: FileKind
    # In plain words.
    meaning: str
    # In the shape that the JSON file of that kind has.
    rows: Rows
    # Titles of columns and sheets that nobody asked to have ignored.
    unread: list[str]
    is_wide: bool
    encoding: str


@dataclass(frozen=True)
class SheetOptions:
    """What the user has said of a sheet, where we would not know or would guess wrong."""

    # The column that each of these titles means.
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str = ""


AS_DETECTED = SheetOptions()


def open_sheet(stream: IO[bytes], name: str, options: SheetOptions) -> Grid:
    if unknown := [column for column in options.columns.values() if column not in [*SYNONYMS, IGNORE, ""]]:
        raise UserError(f"“{unknown[0]}” is no column. Choose from: {', '.join([*SYNONYMS, IGNORE])}.")
    exact = {" ".join(title.split()): column for title, column in options.columns.items()}
    loose = _COLUMNS | {grids.key(title): column for title, column in exact.items() if grids.key(title)}

    def column_of(title: str) -> str:
        return exact.get(" ".join(title.split()), loose.get(grids.key(title), ""))

    return grids.read(stream, name, column_of, options.encoding)


def understand(grid: Grid) -> ParsedSheet:
    has = set(grid.columns) - {""}
    unknown = [title.strip() for title, column in zip(grid.titles, grid.columns, strict=True) if not column]

    def reading(kind: FileKind, meaning: str, rows: Rows, *needed: str, is_wide: bool = False) -> ParsedSheet:
        if missing := [column for column in needed if column not in has]:
            raise grid.header.refuse(f"a sheet of {meaning} also needs the column {' and '.join(missing)}.")
        unread = [f"column “{title}”" for title in unknown if title and not is_wide]
        unread += [f"sheet “{title}”" for title in grid.passed_over]
        return ParsedSheet(kind, meaning, rows, unread, is_wide, grid.encoding)

    records = _with_whole_ids(grid.records())
    # A column that is titled Label is nobody's in particular. One that the user has set to it is named after its rater.
    of_labels = [title for title, column in zip(grid.titles, grid.columns, strict=True) if column == "label"]
    if "physician" in has or any(_COLUMNS.get(grids.key(title)) == "label" for title in of_labels):
        return reading(FileKind.LABELS, "labels", label_sheets.long(records), *judged.LABEL_COLUMNS)
    # Points may stand beside labels or verdicts for their reader's sake. Those name a response and lack its text.
    is_about_responses = "completion_id" in has and "completion" not in has
    if not is_about_responses and ("points" in has or ({"prompt", "criterion"} <= has and "completion_id" not in has)):
        needed = "criterion", "points", "prompt_id" if "prompt_id" in has else "prompt"
        rows = sheet_examples.gather(_of_one_run(records))
        if "criteria_met" in has:
            return reading(FileKind.EVAL, "graded responses", rows, *needed, "completion")
        return reading(FileKind.EVAL, "rubrics", rows, *needed)
    if "criteria_met" in has:
        rows = ((place, {"criteria_met": None} | row) for place, row in records)
        return reading(FileKind.VERDICTS, "verdicts", rows, "completion_id", "criterion")
    if "completion" in has and "criterion" not in has:
        rows = ((place, sheet_examples.with_response(row)) for place, row in _of_one_run(records))
        return reading(FileKind.RESPONSES, "responses", rows, "prompt_id")
    if "criterion" in has:
        rows = label_sheets.spelled_alike(_with_whole_ids(label_sheets.wide(grid)))
        return reading(FileKind.LABELS, "labels", rows, "completion_id", is_wide=True)
    raise UserError(
        f"{grid.header.file} is neither JSON, which starts with "
        f"{{ or [, nor a sheet with a column criterion or completion. "
        "If it is a sheet, say what its columns mean."
    )


def _with_whole_ids(rows: Rows) -> Rows:
    for place, row in rows:
        for column in ("completion_id", "prompt_id"):
            if _ROUNDED.fullmatch(row.get(column, "")):
                raise place.refuse(
                    f"{column}: “{row[column]}” is a long number that a spreadsheet has rounded. "
                    "Format the column as text, and enter the ids again."
                )
        yield place, row


def _of_one_run(rows: Rows) -> Rows:
    """A file's responses all go to one run, where two systems' would be scored as one."""
    first = ""
    for place, row in rows:
        run = row.get("run", "").strip()
        first = first or run
        if run not in ("", first):
            raise place.refuse(f"the run “{run}” follows “{first}”. Save each run as a file of its own.")
        yield place, row
