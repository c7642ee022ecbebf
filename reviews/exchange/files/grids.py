"""The cells of a CSV, TSV or XLSX file, from its header down."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

from reviews.core.errors import UserError
from reviews.core.records import Place
from reviews.exchange.files import encodings, workbooks
from reviews.exchange.files.json_stream import MAX_RECORD
from reviews.exchange.files.sheets import unescape

HEADER_SEARCH_ROWS = 30
MAX_ROWS, MAX_COLUMNS = 2_000_000, 2000
# How XLSX starts, and how both XLS and a workbook with a password do.
ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# The column of a title that is known, and is not to be read.
IGNORE = "ignore"
# Gives each title's column, or an empty string for one that it does not know.
Namer = Callable[[str], str]
# Tells whether a cell, though `Namer` may not know it, reads like a title.
TitleTest = Callable[[str], bool]
# Starts again from the first row of a file or a sheet.
Cells = Callable[[], Iterable[list[str]]]

# A table that was copied from a chat has such a line above and below it.
_FENCE = re.compile(r"```\w*")

csv.field_size_limit(MAX_RECORD)


class SheetsToChoose(UserError):
    def __init__(self, message: str, sheets: Iterable[str]) -> None:
        super().__init__(message, about="sheet")
        self.sheets = tuple(sheets)


@dataclass(frozen=True)
class Grid:
    header: Place
    titles: list[str]
    columns: list[str]
    # The rows below the header that are neither empty nor the header again, each as wide as it. It starts afresh.
    rows: Callable[[], Iterator[tuple[Place, list[str]]]]
    # For text, whose rows are counted far more quickly than they are read.
    is_too_long: Callable[[], bool] = bool
    # Of a workbook: those that are read, and all that hold anything.
    sheets: tuple[str, ...] = ()
    every_sheet: tuple[str, ...] = ()
    # Empty for a workbook or JSON.
    encoding: str = ""

    @property
    def passed_over(self) -> list[str]:
        return [sheet for sheet in self.every_sheet if sheet not in self.sheets]

    def check(self, *repeatable: str) -> None:
        """Refuse what no row can mend, before any is parsed."""
        known = Counter(column for column in self.columns if column not in ("", IGNORE, *repeatable))
        if doubled := next((column for column, count in known.items() if count > 1), None):
            titles = [
                title.strip() for title, column in zip(self.titles, self.columns, strict=True) if column == doubled
            ]
            raise self.header.refuse(
                f"two columns both mean {doubled}: “{titles[0]}” and “{titles[1]}”. Rename or remove one."
            )
        if self.is_too_long():
            raise UserError(f"{self.header.file} has more than the limit of {MAX_ROWS:,} rows. Split it.")

    def named(self, cells: list[str]) -> dict[str, str]:
        """A row by column, without empty cells."""
        return {column: cell for column, cell in zip(self.columns, cells, strict=True) if column and cell.strip()}

    def records(self) -> Iterator[tuple[Place, dict[str, str]]]:
        self.check()
        for place, cells in self.rows():
            yield place, self.named(cells)


def _below(header: Place, titles: list[str], lines: Cells, encoding: str = "") -> Iterator[tuple[Place, list[str]]]:
    width, number = len(titles), 0
    try:
        for number, cells in enumerate(lines(), 1):
            if number <= header.number or cells == titles or not any(map(str.strip, cells)):
                continue
            if _FENCE.fullmatch(cells[0]) and not any(cells[1:]):
                continue
            place = Place(header.file, header.unit, number, header.sheet)
            if any(map(str.strip, islice(cells, width, None))):
                raise place.refuse("it has more cells than the header. Is a separator not in quotes?")
            yield place, [unescape(cell) for cell in cells[:width]] + [""] * (width - len(cells))
    except csv.Error as error:
        cause = (
            f"it is longer than the limit of {MAX_RECORD // 2**20} MB"
            if "limit" in str(error)
            else f"a quotation mark is out of place ({error})"
        )
        raise header._replace(number=number + 1).refuse(f"{cause}.") from None
    except UnicodeError:
        raise _unreadable(header.file, encoding) from None


def _is_too_long(lines: Cells) -> bool:
    with suppress(csv.Error, UnicodeError):  # reading its rows says where
        return next(islice(lines(), MAX_ROWS, None), None) is not None
    return False


def key(title: str) -> str:
    """A title without its case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", title.lower())


def read(
    stream: IO[bytes],
    name: str,
    namer: Namer,
    encoding: str = "",
    sheets: Sequence[str] | None = None,
    is_title: TitleTest = lambda _: False,
) -> Grid:
    """The header is the row, among the first few, with the most titles that `namer` knows, or else one by `is_title`.

    Of a workbook, `sheets` are read as one table. If it is empty, all that are alike are. None demands just one.
    """
    signature = stream.read(4)
    stream.seek(0)
    if signature == COMPOUND_FILE:
        raise UserError(f"{name} is an XLS workbook, or has a password. Save it as XLSX without one, or as CSV.")
    header_of = partial(_best_header, namer=namer, is_title=is_title)
    if signature == ZIP:
        grid = _workbook(stream, name, header_of, sheets)
    else:
        grid = _delimited(stream, name, header_of, encoding)
    if len(grid.titles) > MAX_COLUMNS:
        raise grid.header.refuse(f"it has more than the limit of {MAX_COLUMNS:,} columns.")
    return grid


class _Header(NamedTuple):
    known: int
    filled: int
    number: int
    titles: list[str]
    columns: list[str]
    has_title: bool = False

    def merit(self) -> tuple[int, bool, int]:
        # One known word is no sign of a header: "met" is also a label.
        return self.known if self.known > 1 else 0, self.has_title, self.filled


_HeaderFinder = Callable[[Iterable[list[str]]], _Header]


def _best_header(rows: Iterable[list[str]], namer: Namer, is_title: TitleTest) -> _Header:
    found = []
    for number, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS), 1):
        columns = [namer(cell) for cell in cells[:MAX_COLUMNS]]
        filled = sum(bool(cell.strip()) for cell in cells)
        # Alone in its row, it may be a heading above the table.
        has_title = (filled > 1 or number == 1) and any(map(is_title, cells[:MAX_COLUMNS]))
        found.append(_Header(len(set(columns) - {""}), filled, number, cells, columns, has_title))
    return max(found, key=_Header.merit, default=_Header(0, 0, 1, [], []))


def _delimited(stream: IO[bytes], name: str, header_of: _HeaderFinder, chosen: str) -> Grid:
    encoding = chosen if chosen and not encodings.has_mark(stream) else encodings.detect(stream)
    text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    try:
        start = text.read(2**20)
        headers = {mark: header_of(csv.reader(io.StringIO(start, newline=""), delimiter=mark)) for mark in ",;\t|"}
    except (UnicodeError, csv.Error):
        raise _unreadable(name, encoding) from None
    delimiter = max(headers, key=lambda mark: headers[mark].merit())
    header = headers[delimiter]
    # Where the header has a space after every separator, that space is no part of any cell.
    is_spaced = all(title.startswith(" ") for title in header.titles[1:] if title)
    titles = [title.lstrip(" ") for title in header.titles] if is_spaced else header.titles

    def cells() -> Iterator[list[str]]:
        text.seek(0)
        return csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=is_spaced, strict=True)

    place = Place(name, "row", header.number)
    rows = partial(_below, place, titles, cells, encoding)
    return Grid(place, titles, header.columns, rows, partial(_is_too_long, cells), encoding=encoding)


def _lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_RECORD):
        if len(line) == MAX_RECORD:
            raise csv.Error("line larger than the limit")
        yield line


def _unreadable(name: str, encoding: str) -> UserError:
    return UserError(
        f"{name} is not text that can be read as {encodings.shown_as(encoding)}. "
        "Choose another encoding, or save it as CSV UTF-8, XLSX or JSON."
    )


def _workbook(stream: IO[bytes], name: str, header_of: _HeaderFinder, wanted: Sequence[str] | None) -> Grid:
    try:
        sheets = workbooks.read(stream)
    except workbooks.UnreadableWorkbook as error:
        raise UserError(f"{name} {error}.") from None
    if not sheets:
        raise UserError(f"{name} holds no records.")
    headers = {title: header_of(rows) for title, rows in sheets.items()}
    chosen = _named_sheets(name, headers, wanted) if wanted else _tables(name, headers, may_join=wanted is not None)
    parts = []
    for title in chosen:
        header = headers[title]
        place = Place(name, "row", header.number, title if len(chosen) > 1 else "")
        rows = partial(_below, place, header.titles, partial(iter, sheets[title]))
        parts.append(Grid(place, header.titles, header.columns, rows))
    grid = parts[0] if len(parts) == 1 else _joined(parts)
    is_too_long = sum(len(sheets[title]) for title in chosen) > MAX_ROWS
    return replace(grid, is_too_long=lambda: is_too_long, sheets=tuple(chosen), every_sheet=tuple(sheets))


def _named_sheets(name: str, headers: dict[str, _Header], wanted: Sequence[str]) -> list[str]:
    known = {title.strip().casefold(): title for title in headers}
    if unknown := next((title for title in wanted if title.strip().casefold() not in known), None):
        raise SheetsToChoose(f"{name} has no sheet “{unknown}”. It has: {', '.join(headers)}.", headers)
    return [*dict.fromkeys(known[title.strip().casefold()] for title in wanted)]


def _tables(name: str, headers: dict[str, _Header], *, may_join: bool) -> list[str]:
    best = max(headers.values(), key=_Header.merit)
    own = set(map(key, best.titles)) - {""}
    alike = [
        title
        for title, one in headers.items()
        if one is best or 2 * len(own & set(map(key, one.titles))) > len(own) > 2
    ]
    # A sheet of notes or totals may have two of our titles by chance, but hardly three.
    tables = [title for title, one in headers.items() if title in alike or one.known >= min(max(best.known, 2), 3)]
    if len(tables) > 1 and not (may_join and tables == alike):
        advice = "Choose which to read." if may_join else "Save each as a file of its own."
        raise SheetsToChoose(f"{name} has data on several sheets ({', '.join(tables)}). {advice}", headers)
    return tables


def _joined(parts: list[Grid]) -> Grid:
    """One under another, with their columns matched by title."""
    places: dict[tuple[str, int], tuple[str, str]] = {}
    keys = []
    for part in parts:
        seen: Counter[str] = Counter()
        own = []
        for title, column in zip(part.titles, part.columns, strict=False):
            own.append((key(title), seen[key(title)]))
            seen[key(title)] += 1
            places.setdefault(own[-1], (title, column))
        keys.append(own)

    def rows() -> Iterator[tuple[Place, list[str]]]:
        for part, own in zip(parts, keys, strict=True):
            for place, cells in part.rows():
                by_key = dict(zip(own, cells, strict=False))
                yield place, [by_key.get(one, "") for one in places]

    titles, columns = map(list, zip(*places.values(), strict=True))
    return Grid(parts[0].header, titles, columns, rows)
