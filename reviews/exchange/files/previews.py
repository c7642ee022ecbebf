"""What a file would be taken for, before it is imported."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from reviews.core import scales
from reviews.core.display import cut_to
from reviews.core.errors import UserError
from reviews.core.records import storable
from reviews.exchange.files import archives, contents, encodings, identifiers, meanings, sheet_examples, sheet_rows
from reviews.exchange.files.grids import Grid, SheetsToChoose
from reviews.exchange.files.identifiers import Found
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.files.meanings import AS_DETECTED, MEANINGS, Meaning, SheetOptions

SHOWN_ROWS, SHOWN_KEYS, SHOWN_IDENTIFIERS = 3, 24, 8
# How many rows are checked. Of a log, which may hold patient data, it is more.
CHECKED_ROWS, SEARCHED_ROWS = 200, 5000


class ShownColumn(NamedTuple):
    title: str
    # Keys of `MEANINGS`: what its title or the user says, and else what it was taken for.
    said: str
    guessed: str
    values: list[str]

    @property
    def meaning(self) -> Meaning | None:
        return MEANINGS.get(self.said or self.guessed)


@dataclass
class Preview:
    name: str
    options: SheetOptions
    meaning: str = ""
    kind: FileKind | None = None
    problem: str = ""
    # It is JSON of one of our own kinds.
    is_json: bool = False
    # Empty for a workbook.
    encoding: str = ""
    unread: list[str] = field(default_factory=list)
    # In JSON, the keys stand for columns.
    columns: list[ShownColumn] = field(default_factory=list)
    # Of a workbook: each that holds anything, and whether it is read.
    sheets: dict[str, bool] = field(default_factory=dict)
    # The first of each different text.
    identifiers: list[Found] = field(default_factory=list)
    # Only so many rows were searched for those, or else zero.
    searched: int = 0

    @property
    def encodings(self) -> dict[str, str]:
        return {self.encoding: self.encoding} | encodings.OFFERED

    @property
    def is_log(self) -> bool:
        """Whether it brings texts that may hold patient data."""
        meanings = {meaning for one in self.columns for meaning in (one.said, one.guessed)}
        return self.kind == FileKind.ANSWERS and bool(meanings & {"prompt", "completion"})

    @property
    def takes_scale(self) -> bool:
        is_judged = any({one.said, one.guessed} & {"label", "verdict"} for one in self.columns)
        return (
            bool(self.problem or self.options.scale) or is_judged or self.kind in (FileKind.LABELS, FileKind.VERDICTS)
        )

    @property
    def shown_identifiers(self) -> list[Found]:
        return self.identifiers[:SHOWN_IDENTIFIERS]


def of(path: Path, name: str, options: SheetOptions) -> Preview:
    """Only the first rows are checked."""
    preview = Preview(name, options, encoding=options.encoding)
    try:
        with archives.opened(path, name) as file:
            if grid := contents.grid_of(file.stream, file.name, options):
                _look_at_grid(grid, preview)
            else:
                _look_at_json(file, preview)
        scales.parse(options.scale)
    except UserError as error:
        preview.problem = str(error)
        if isinstance(error, SheetsToChoose):
            preview.sheets = dict.fromkeys(error.sheets, False)
    return preview


def _look_at_grid(grid: Grid, preview: Preview) -> None:
    preview.encoding = grid.encoding
    preview.sheets = {sheet: sheet in grid.sheets for sheet in grid.every_sheet}
    first = _telling_rows(grid)
    preview.columns = _columns(grid, grid.columns, first)
    sheet = sheet_rows.understand(grid, preview.options)
    preview.meaning, preview.kind, preview.unread = sheet.meaning, sheet.kind, sheet.unread
    preview.columns = _columns(grid, sheet.columns, first)
    limit, count, found = SEARCHED_ROWS if preview.is_log else CHECKED_ROWS, 0, dict[str, Found]()
    for place, row in islice(sheet.rows, limit):
        count += 1
        for record in contents.PARSERS[sheet.kind](row, place):
            for one in identifiers.in_record(record) if preview.is_log else ():
                found.setdefault(one.text, one)
    if not count:
        raise UserError(f"{preview.name} holds no records.")
    preview.identifiers, preview.searched = list(found.values()), limit if count == limit else 0


def _columns(grid: Grid, taken_for: list[str], first: list[list[str]]) -> list[ShownColumn]:
    shown = []
    for n, (title, known, taken) in enumerate(zip(grid.titles, grid.columns, taken_for, strict=True)):
        said, guessed = (meanings.of_column(known), "") if known == taken else ("", meanings.of_column(taken))
        values = [_in_short(sheet_examples.as_list(cells[n]) or cells[n]) for cells in first]
        shown += [ShownColumn(title, said, guessed, values)] if title.strip() else []
    return shown


def _look_at_json(file: archives.Opened, preview: Preview) -> None:
    preview.is_json = True
    first = list(islice(contents.json_rows(file.stream, file.name, AS_DETECTED), SHOWN_ROWS))
    if not first:
        raise UserError(f"{preview.name} holds no records.")
    for place, row in first:
        if not isinstance(row, dict):
            raise place.refuse("a record must be a JSON object.")
    said_of = preview.options.said_of()
    for key in list(dict.fromkeys(key for _, row in first for key in row))[:SHOWN_KEYS]:
        preview.columns.append(
            ShownColumn(storable(key), said_of(key), "", [_in_short(row.get(key)) for _, row in first])
        )
    file.stream.seek(0)
    for place, row in islice(contents.json_rows(file.stream, file.name, preview.options), SHOWN_ROWS):
        preview.kind = preview.kind or contents.kind_of(row, place)
        preview.meaning = preview.kind.value
        list(contents.PARSERS[preview.kind](row, place))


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
