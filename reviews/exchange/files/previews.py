"""What a file would be taken for, before it is imported."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from reviews.core.display import cut_to
from reviews.core.errors import UserError
from reviews.core.records import storable
from reviews.exchange.files import archives, contents, encodings, sheet_rows
from reviews.exchange.files.grids import Grid
from reviews.exchange.files.sheet_rows import AS_DETECTED, SheetOptions

SHOWN_ROWS, SHOWN_KEYS, CHECKED_ROWS = 3, 24, 200


@dataclass
class Preview:
    name: str
    meaning: str = ""
    problem: str = ""
    is_json: bool = False
    is_wide: bool = False
    # Empty for a workbook.
    encoding: str = ""
    unread: list[str] = field(default_factory=list)
    # Each column's title, what it means, and its first values. In JSON, the keys stand for columns.
    columns: list[tuple[str, str, list[str]]] = field(default_factory=list)

    @property
    def encodings(self) -> dict[str, str]:
        return {self.encoding: self.encoding} | encodings.OFFERED


def of(path: Path, name: str, options: SheetOptions) -> Preview:
    """Only the first rows are checked."""
    preview = Preview(name, encoding=options.encoding)
    try:
        with archives.opened(path, name) as file:
            if contents.json_encoding(file.stream):
                _look_at_json(file, preview)
                return preview
            grid = sheet_rows.open_sheet(file.stream, file.name, options)
            preview.encoding = grid.encoding
            first = _telling_rows(grid)
            preview.columns = [
                (title, column, [cells[n] for cells in first])
                for n, (title, column) in enumerate(zip(grid.titles, grid.columns, strict=True))
                if title.strip()
            ]
            sheet = sheet_rows.understand(grid)
            preview.meaning, preview.is_wide, preview.unread = sheet.meaning, sheet.is_wide, sheet.unread
            checked = [[*contents.PARSERS[sheet.kind](row, place)] for place, row in islice(sheet.rows, CHECKED_ROWS)]
            if not checked:
                raise UserError(f"{name} holds no records.")
    except UserError as error:
        preview.problem = str(error)
    return preview


def _look_at_json(file: archives.Opened, preview: Preview) -> None:
    preview.is_json = True
    _, rows = contents.rows_of(file.stream, file.name, AS_DETECTED)
    first = list(islice(rows, SHOWN_ROWS))
    if not first:
        raise UserError(f"{preview.name} holds no records.")
    for place, row in first:
        if not isinstance(row, dict):
            raise place.refuse("a record must be a JSON object.")
    keys = list(dict.fromkeys(key for _, row in first for key in row))[:SHOWN_KEYS]
    preview.columns = [(storable(key), "", [_in_short(row.get(key)) for _, row in first]) for key in keys]
    kind = contents.kind_of(first[0][1], first[0][0])
    preview.meaning = kind.value
    for place, row in first:
        list(contents.PARSERS[kind](row, place))


def _in_short(value: Any) -> str:
    """Of a list of messages or criteria, their texts."""
    if isinstance(value, list):
        return " · ".join("…" if isinstance(one, list) else _in_short(one) for one in value[:10])
    if isinstance(value, dict):
        texts = (value[key] for key in ("content", "criterion", "criterion_text") if isinstance(value.get(key), str))
        return _in_short(next(texts, ", ".join(value)))
    return storable(cut_to("" if value is None else str(value), 200))


def _telling_rows(grid: Grid) -> list[list[str]]:
    """The first few or, where the encoding is a guess, the first that a wrong one would garble."""
    rows = (cells for _, cells in grid.rows())
    if grid.encoding in ("", "utf-8", "utf-16"):
        return list(islice(rows, SHOWN_ROWS))
    first = list(islice(rows, SHOWN_ROWS - 1))
    return first + list(islice((cells for cells in rows if not "".join(cells).isascii()), 1))
