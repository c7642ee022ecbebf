"""Which kind of sheet its columns make it."""

from dataclasses import replace
from typing import IO, NamedTuple

from reviews.core.display import listed
from reviews.core.errors import UserError
from reviews.exchange.files import answer_sheets, grids, guesses, judged, label_sheets, meanings, sheet_examples
from reviews.exchange.files.grids import Grid, SheetsToChoose
from reviews.exchange.files.guesses import Sample
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.files.meanings import BY_TITLE, SheetOptions
from reviews.exchange.files.sheet_examples import Rows

OF_CHECKLIST = {"criterion", "name", "scale", "points", "axis", "tags", "prompt"}
# A checklist may have such a column to sort its criteria by, which is not read.
BESIDE_CHECKLIST = {"category", "theme", "explanation"}


class ParsedSheet(NamedTuple):
    kind: FileKind
    # In plain words.
    meaning: str
    # In the shape that the JSON file of that kind has.
    rows: Rows
    # Titles of columns and sheets that nobody asked to have ignored.
    unread: list[str]
    # What each column was taken for, where that was said, known or guessed.
    columns: list[str]
    encoding: str


def open_sheet(stream: IO[bytes], name: str, options: SheetOptions) -> Grid:
    return grids.read(stream, name, options.namer(), options.encoding, options.sheets, guesses.is_question)


def understand(grid: Grid, options: SheetOptions) -> ParsedSheet:
    has = {meanings.of_column(column) for column in grid.columns} - {"", grids.IGNORE}
    is_checklist = _is_checklist(grid, has)
    if not (is_checklist or _is_fixed_form(grid, has)) and (layout := answer_sheets.lay_out(grid, options)):
        return _reading(layout.grid, FileKind.ANSWERS, _holdings(layout), answer_sheets.rows(layout))
    if len(grid.sheets) > 1 and not options.sheets:
        message = f"{grid.header.file} has data on several sheets ({', '.join(grid.sheets)}). Choose which to read."
        raise SheetsToChoose(message, grid.every_sheet)
    if is_checklist:
        grid = replace(grid, columns=["" if column in BESIDE_CHECKLIST else column for column in grid.columns])
        return _reading(grid, FileKind.CHECKLIST, "a checklist", sheet_examples.as_checklist(grid.records()))
    return _in_fixed_form(grid, has)


def _is_checklist(grid: Grid, has: set[str]) -> bool:
    """Beside levels and no criterion, a column titled Question is the criterion's text."""
    if not has <= OF_CHECKLIST | BESIDE_CHECKLIST or any(map(guesses.is_about_cases, _unknown(grid).values())):
        return False
    return bool("scale" in has and "criterion" not in has if "prompt" in has else has & {"criterion", "scale"})


def _unknown(grid: Grid) -> dict[int, str]:
    """By their places, the titles that mean nothing by themselves."""
    return {n: grid.titles[n].strip() for n, column in enumerate(grid.columns) if not column}


def _names_several_models(grid: Grid) -> bool:
    places = [n for n, title in _unknown(grid).items() if guesses.is_model(title)]
    return any(len(Sample.of(grid).values(n)) > 1 for n in places)


def _is_fixed_form(grid: Grid, has: set[str]) -> bool:
    """Whether it is a sheet of rubrics, or of responses, labels or verdicts that refers to what the project has."""
    if "verdict" in has or grid.columns.count("completion") > 1:
        return False
    if {"points", "criterion"} <= has and not has & {"physician", "label", "completion_id"}:
        return True
    if {"completion_id", "criterion"} <= has:
        is_rubric = "points" in has and not has & {"physician", "label"}
        return is_rubric or not ({"prompt", "completion"} <= has or "tag" in has)
    return (
        {"prompt_id", "completion"} <= has
        and not has & {"prompt", "run", "criterion", "physician", "tag"}
        and len(grid.sheets) < 2
        and not _names_several_models(grid)
    )


def _holdings(layout: answer_sheets.Layout) -> str:
    parts = {
        "conversations": layout.has("prompt"),
        "responses": layout.has("completion"),
        "labels": layout.has("label"),
        "verdicts": layout.has("verdict") or layout.has("criteria_met"),
    }
    said = listed([what for what, is_there in parts.items() if is_there])
    return f"{said}, with a sheet for each {layout.sheet_is}" if layout.sheet_is else said


def _reading(grid: Grid, kind: FileKind, meaning: str, rows: Rows, *needed: str) -> ParsedSheet:
    if missing := [column for column in needed if column not in grid.columns]:
        raise grid.header.refuse(f"a sheet of {meaning} also needs the column {' and '.join(missing)}.")
    unknown = _unknown(grid).values()
    unread = [f"column “{title}”" for title in unknown if title] + [f"sheet “{title}”" for title in grid.passed_over]
    return ParsedSheet(kind, meaning, rows, unread, grid.columns, grid.encoding)


def _in_fixed_form(grid: Grid, has: set[str]) -> ParsedSheet:
    records = label_sheets.with_whole_ids(grid.records())
    # A column that is titled Label is nobody's in particular. One that the user has set to it is named after its rater.
    of_labels = [title for title, column in zip(grid.titles, grid.columns, strict=True) if column == "label"]
    if "physician" in has or any(BY_TITLE.get(grids.key(title)) == "label" for title in of_labels):
        return _reading(grid, FileKind.LABELS, "labels", label_sheets.long(records), *judged.LABEL_COLUMNS)
    # Points may stand beside labels or verdicts for their reader's sake. Those name a response and lack its text.
    is_about_responses = "completion_id" in has and "completion" not in has
    if not is_about_responses and "points" in has:
        needed = "criterion", "points", "prompt_id" if "prompt_id" in has else "prompt"
        rows = sheet_examples.gather(records)
        if "criteria_met" in has:
            return _reading(grid, FileKind.EVAL, "graded responses", rows, *needed, "completion")
        return _reading(grid, FileKind.EVAL, "rubrics", rows, *needed)
    if "criteria_met" in has:
        rows = ((place, {"criteria_met": None} | row) for place, row in records)
        return _reading(grid, FileKind.VERDICTS, "verdicts", rows, "completion_id", "criterion")
    if "completion" in has and "criterion" not in has:
        rows = (
            (place, sheet_examples.with_response(row) | {"usage": sheet_examples.usage_in(row)})
            for place, row in records
        )
        return _reading(grid, FileKind.RESPONSES, "responses", rows, "prompt_id")
    if "criterion" in has:
        rows = label_sheets.spelled_alike(label_sheets.with_whole_ids(label_sheets.wide(grid)))
        named = replace(grid, columns=[column or "label" for column in grid.columns])
        return _reading(named, FileKind.LABELS, "labels, with a column for each physician", rows, "completion_id")
    raise UserError(
        f"{grid.header.file} has no column that we know for a question, a response or a criterion. "
        "Say what its columns mean.",
        about="column",
    )
