"""What a sheet would be taken for, before it is imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from reviews.errors import Refusal
from reviews.files import contents, sheet_rows
from reviews.files.kinds import Kind
from reviews.files.sheet_rows import IGNORE

SHOWN_ROWS, CHECKED_ROWS = 3, 200


@dataclass
class Preview:
    name: str
    meaning: str = ""
    problem: str = ""
    is_wide: bool = False
    # Each column's title, what it means, and its first values.
    columns: list[tuple[str, str, list[str]]] = field(default_factory=list)


def of(path: Path, name: str, mapping: Mapping[str, str]) -> Preview | None:
    """None for JSON, which has no columns to mistake. Only the first rows are checked."""
    preview = Preview(name)
    try:
        with path.open("rb") as stream:
            if contents.json_encoding(stream):
                return None
            grid = sheet_rows.open_sheet(stream, name, mapping)
            first = [cells for _, cells in islice(grid.rows(), SHOWN_ROWS)]
            preview.columns = [
                (title, IGNORE if column.startswith(IGNORE) else column, [cells[n] for cells in first])
                for n, (title, column) in enumerate(zip(grid.titles, grid.columns, strict=True))
                if title.strip()
            ]
        with path.open("rb") as stream:
            grid = sheet_rows.open_sheet(stream, name, mapping)
            kind, rows = sheet_rows.understand(grid)
            preview.is_wide = kind == Kind.LABELS and "label" not in grid.columns
            for place, row in islice(rows, CHECKED_ROWS):
                list(contents.PARSERS[kind](row, place))
    except Refusal as refusal:
        preview.problem = str(refusal)
        return preview
    is_graded = kind == Kind.EVAL and "criteria_met" in grid.columns
    meanings = {
        Kind.EVAL: "rubrics",
        Kind.LABELS: "physicians' labels",
        Kind.RESPONSES: "responses",
        Kind.VERDICTS: "a grader's verdicts",
    }
    preview.meaning = "a graded run" if is_graded else meanings[kind]
    return preview
