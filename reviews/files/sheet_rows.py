"""What a sheet's columns mean, and so which kind of sheet it is."""

import ast
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

from reviews import tags
from reviews.errors import Refusal
from reviews.files import examples, fields, grids
from reviews.files.grids import Grid
from reviews.files.kinds import Kind
from reviews.files.records import Place

SYNONYMS = {
    "completion_id": ["response id"],
    "prompt_id": ["conversation id"],
    "prompt": ["conversation", "user message", "question"],
    "completion": ["response", "assistant message", "answer", "model response"],
    "criterion": ["criteria", "rubric", "rubric item", "criterion text"],
    "points": ["points possible", "weight"],
    "physician": ["physician id", "rater", "annotator", "reviewer"],
    "label": [],
    "criteria_met": ["criterion met", "met", "verdict"],
    "explanation": [],
    "category": ["cluster"],
    **{column: [] for column in ("theme", "axis", "tags", "language", "specialty", "occurrence", "run", "canary")},
}
_COLUMNS = {grids.key(title): column for column, others in SYNONYMS.items() for title in [column, *others]}
IGNORE = "ignore"
MAX_MESSAGES_CELL = 2**20
Rows = Iterator[tuple[Place, dict[str, Any]]]


def open_sheet(stream: IO[bytes], name: str, mapping: Mapping[str, str] | None = None) -> Grid:
    """`mapping` gives the column of titles that we would not know, or would take for another."""
    if unknown := [column for column in (mapping or {}).values() if column not in [*SYNONYMS, IGNORE, ""]]:
        raise Refusal(f"“{unknown[0]}” is no column. Choose from: {', '.join([*SYNONYMS, IGNORE])}.")
    # Each ignored title is a column of its own, which nothing reads.
    given = {grids.key(t): f"{IGNORE} {t}" if column == IGNORE else column for t, column in (mapping or {}).items()}
    return grids.read(
        stream, name, lambda title: (given if grids.key(title) in given else _COLUMNS).get(grids.key(title), "")
    )


def understand(grid: Grid) -> tuple[Kind, Rows]:
    """The kind of sheet, and its rows in the shape that the JSON file of that kind has."""
    has = set(grid.columns) - {""}

    def need(what: str, *columns: str) -> None:
        if missing := [column for column in columns if column not in has]:
            raise grid.header.refuse(f"a sheet of {what} also needs the column {' and '.join(missing)}.")

    if has & {"physician", "label"}:
        need("labels", "completion_id", "criterion", "physician", "label")
        return Kind.LABELS, grid.records()
    if "points" in has or {"prompt", "criterion"} <= has:
        need("rubrics", "criterion", "points", "prompt_id" if "prompt_id" in has else "prompt")
        if "criteria_met" in has:
            need("graded responses", "completion")
        return Kind.EVAL, _examples(grid)
    if "criteria_met" in has:
        need("verdicts", "completion_id", "criterion")
        return Kind.VERDICTS, ((place, {"criteria_met": None} | row) for place, row in grid.records())
    if "completion" in has and "criterion" not in has:
        need("responses", "prompt_id")
        return Kind.RESPONSES, grid.records()
    if "criterion" in has:
        need("labels", "completion_id")
        return Kind.LABELS, _wide_labels(grid)
    raise Refusal(
        f"{grid.header.file} is neither JSON, which starts with "
        f"{{ or [, nor a sheet with a column criterion or completion."
    )


def _wide_labels(grid: Grid) -> Rows:
    """Every column that means nothing else is a physician's."""
    physicians = {
        n: title.strip() for n, (title, column) in enumerate(zip(grid.titles, grid.columns, strict=True)) if not column
    }
    named = [name for name in physicians.values() if name]
    if not named or len(set(named)) < len(named):
        raise grid.header.refuse(
            "a sheet of labels needs the columns physician and label, or one column for each physician."
        )
    for place, cells in grid.rows():
        row = {column: cell for column, cell in zip(grid.columns, cells, strict=True) if column and cell.strip()}
        for n, name in physicians.items():
            if cells[n].strip() and name:
                try:
                    yield place, row | {"physician": name, "label": fields.label(cells[n])}
                except ValueError as error:
                    raise place.refuse(f"column “{name}”: {error}.") from None


def _examples(grid: Grid) -> Rows:
    """A row for each criterion. Empty conversation cells continue the row above."""
    found: dict[tuple[str, str, str], tuple[Place, dict[str, Any]]] = {}
    about: dict[str, str] = {}
    for place, row in grid.records():
        key = row.get("prompt_id", "").strip() or row.get("prompt")
        if key and key not in (about.get("prompt_id", "").strip(), about.get("prompt")):
            about = {}
        elif "completion" in row and row["completion"] != about.get("completion"):
            about.pop("completion_id", None)
        about |= {
            column: row[column] for column in ("prompt_id", "prompt", "completion", "completion_id") if column in row
        }
        if not about.keys() & {"prompt_id", "prompt"}:
            raise place.refuse("it names no conversation, and there is none above to continue.")
        if "criteria_met" in row and "completion" not in about:
            raise place.refuse("it has a verdict, but no response.")
        identity = (
            about.get("prompt_id", "").strip() or about["prompt"],
            about.get("completion_id", ""),
            about.get("completion", ""),
        )
        _, example = found.setdefault(identity, (place, {"rubrics": [], "example_tags": []}))
        if "prompt" in about and example.setdefault("prompt", about["prompt"]) != about["prompt"]:
            raise place.refuse(f"prompt_id “{identity[0]}” has another conversation further up.")
        example |= about | {"canary": row.get("canary") or example.get("canary")}
        example["example_tags"] += tags.of(
            theme=tags.key(row.get("theme", "")), language=row.get("language", ""), specialty=row.get("specialty", "")
        )
        listed = tuple(filter(None, map(str.strip, row.get("tags", "").split(";"))))
        line = row | {"tags": list(tags.with_axis(listed, tags.key(row["axis"])) if "axis" in row else listed)}
        fields.parse(
            examples.Line, line, place
        )  # now, so that an error names this row and not the conversation's first
        example["rubrics"].append(line)
    for place, example in found.values():
        yield place, example | {"prompt": _messages(example["prompt"], place) if "prompt" in example else None}


def _messages(cell: str, place: Place) -> Any:
    """Plain text, or a list of messages as JSON or as Python prints it."""
    if not "".join(cell[:50].split()).startswith("[{"):
        return cell
    for parse in (json.loads, ast.literal_eval) if len(cell) <= MAX_MESSAGES_CELL else (json.loads,):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell.strip())
    raise place.refuse("prompt: it starts like a list of messages, but is neither JSON nor Python.")
