"""What a sheet would be taken for, before it is imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from reviews.errors import Refusal
from reviews.files import contents, sheet_rows

SHOWN_ROWS, CHECKED_ROWS = 3, 200


@dataclass
class Preview:
    name: str
    meaning: str = ""
    problem: str = ""
    is_wide: bool = False
    unread: list[str] = field(default_factory=list)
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
                (title, column, [cells[n] for cells in first])
                for n, (title, column) in enumerate(zip(grid.titles, grid.columns, strict=True))
                if title.strip()
            ]
            sheet = sheet_rows.understand(grid)
            preview.meaning, preview.is_wide, preview.unread = sheet.meaning, sheet.is_wide, sheet.unread
            checked = [[*contents.PARSERS[sheet.kind](row, place)] for place, row in islice(sheet.rows, CHECKED_ROWS)]
            if not checked:
                raise Refusal(f"{name} holds no records.")
    except Refusal as refusal:
        preview.problem = str(refusal)
    return preview
