"""The cells of a CSV, TSV or XLSX file, from its header down."""

import csv
import io
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import IO, Any

import charset_normalizer

from reviews.errors import Refusal
from reviews.files.json_stream import MAX_RECORD
from reviews.files.records import Place
from reviews.files.sheets import unescape

ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
HEADER_SEARCH_ROWS = 30
MAX_ROWS, MAX_COLUMNS = 5_000_000, 2000
# A workbook is read whole, into a grid that also holds its empty cells.
MAX_UNPACKED, MAX_CELLS = 256 * 2**20, 10_000_000
# Gives each title's column, or an empty string for one that it does not know.
Namer = Callable[[str], str]

csv.field_size_limit(MAX_RECORD)


@dataclass(frozen=True)
class Grid:
    header: Place
    titles: list[str]
    columns: list[str]
    _rows: Iterable[list[str]]

    def rows(self) -> Iterator[tuple[Place, list[str]]]:
        """The rows below the header that are neither empty nor the header again, each as wide as it."""
        number, width = 0, len(self.titles)
        try:
            for number, cells in enumerate(self._rows, 1):
                if number > MAX_ROWS:
                    raise Refusal(f"{self.header.file} has more than the limit of {MAX_ROWS:,} rows.")
                if number <= self.header.number or cells == self.titles or not "".join(cells).strip():
                    continue
                place = self.header._replace(number=number)
                if "".join(cells[width:]).strip():
                    raise place.refuse("it has more cells than the header. Is a separator not in quotes?")
                yield place, [unescape(cell) for cell in cells[:width]] + [""] * (width - len(cells))
        except csv.Error as error:
            place = self.header._replace(number=number + 1)
            raise place.refuse(f"a quotation mark is out of place ({error}).") from None
        except UnicodeError:
            raise _unreadable(self.header.file) from None

    def records(self) -> Iterator[tuple[Place, dict[str, str]]]:
        """By column, without empty cells."""
        for place, cells in self.rows():
            yield (
                place,
                {column: cell for column, cell in zip(self.columns, cells, strict=True) if column and cell.strip()},
            )


def key(title: str) -> str:
    """A title without its case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", title.lower())


def read(stream: IO[bytes], name: str, namer: Namer) -> Grid:
    """The header is the row, among the first few, with the most titles that `namer` knows."""
    is_workbook = stream.read(4) == b"PK\x03\x04"
    stream.seek(0)
    grid = _workbook(stream, name, namer) if is_workbook else _delimited(stream, name, namer)
    if len(grid.titles) > MAX_COLUMNS:
        raise grid.header.refuse(f"it has more than the limit of {MAX_COLUMNS:,} columns.")
    if doubled := [column for column in grid.columns if column and grid.columns.count(column) > 1]:
        raise grid.header.refuse(f"two columns both mean {doubled[0]}. Rename or remove one.")
    return grid


def _best_header(rows: Iterable[list[str]], namer: Namer) -> tuple[tuple[int, int], int, list[str]]:
    """How good a header it is, its row, and its titles."""
    found = [
        ((len(set(map(namer, cells)) - {""}), sum(bool(cell.strip()) for cell in cells)), number, cells)
        for number, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS), 1)
    ]
    return max(found, key=lambda candidate: candidate[0], default=((0, 0), 1, []))


def _delimited(stream: IO[bytes], name: str, namer: Namer) -> Grid:
    text = io.TextIOWrapper(stream, _encoding(stream), newline="")
    try:
        start = text.read(2**20)
        text.seek(0)
        headers = {
            mark: _best_header(csv.reader(io.StringIO(start, newline=""), delimiter=mark), namer) for mark in ",;\t|"
        }
    except (UnicodeError, csv.Error):
        raise _unreadable(name) from None
    delimiter = max(headers, key=lambda mark: headers[mark][0])
    _, number, titles = headers[delimiter]
    return Grid(
        Place(name, "row", number), titles, list(map(namer, titles)), csv.reader(text, delimiter=delimiter, strict=True)
    )


def _unreadable(name: str) -> Refusal:
    return Refusal(f"{name} is not text that can be read. Save it as CSV UTF-8, XLSX or JSON.")


def _encoding(stream: IO[bytes]) -> str:
    """The first that fits the opening lines. The library's own choice takes unusual UTF-8 for cp1252."""
    lines = b"".join(stream.readlines(2**22))
    stream.seek(0)
    whole = lines + b"\0" * (len(lines) % 2)  # a line of UTF-16 ends one byte later
    fitting = charset_normalizer.from_bytes(
        whole, cp_isolation=[*ENCODINGS], threshold=math.inf, preemptive_behaviour=False
    )
    return next((codec for name, codec in ENCODINGS.items() if any(m.encoding == name for m in fitting)), "utf-8")


def _workbook(stream: IO[bytes], name: str, namer: Namer) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(stream, name)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        sheets = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in book.sheet_names}
    except (zipfile.BadZipFile, zlib.error, CalamineError, EOFError, NotImplementedError, RuntimeError) as error:
        raise Refusal(f"{name} is not an XLSX workbook that can be read ({error}).") from None
    headers = {title: _best_header(map(_texts, rows), namer) for title, rows in sheets.items()}
    known = max((score[0] for score, _, _ in headers.values()), default=0)
    fitting = [title for title, (score, _, _) in headers.items() if score[0] == known and sheets[title]]
    if not fitting or (known and len(fitting) > 1):
        several = f"has data on several sheets ({', '.join(fitting)}). Save each as a file of its own"
        raise Refusal(f"{name} {several if fitting else 'holds no records'}.")
    _, number, titles = headers[fitting[0]]
    return Grid(Place(name, "row", number), titles, list(map(namer, titles)), map(_texts, sheets[fitting[0]]))


def _check_size(stream: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise Refusal(f"{name} unpacks to more than the limit of {MAX_UNPACKED // 2**20} MB. Save it as CSV.")
        cells = 0
        for part in archive.infolist():
            rows, letters, rest = 0, b"", b""
            with archive.open(part) as xml:
                while chunk := xml.read(2**20):
                    for column, row in re.findall(rb"""\sr=["']([A-Za-z]{0,7})(\d{1,10})["']""", rest + chunk):
                        rows, letters = max(rows, int(row)), max(letters, column.upper(), key=lambda c: (len(c), c))
                    rest = chunk[-32:]
            cells += rows * max(sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters))), 1)
        if cells > MAX_CELLS:
            raise Refusal(
                f"{name} spans more than the limit of {MAX_CELLS:,} cells, empty ones included. Save it as CSV."
            )


def _texts(row: list[Any]) -> list[str]:
    """As a spreadsheet would show them, since a workbook holds every number as a float."""
    return [
        str(int(v)) if isinstance(v, float) and v.is_integer() else v.isoformat() if isinstance(v, date) else str(v)
        for v in row
    ]
