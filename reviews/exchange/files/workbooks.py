"""The cells of an XLSX workbook, read in a process of its own.

A few bytes of a workbook can ask the native reader for gigabytes, which ends its process. So this file is also a
script, with capped memory and time, and imports nothing of the project.
"""

import io
import json
import resource
import signal
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import chain, islice
from typing import IO, Any

MAX_UNPACKED, MAX_CELLS = 256 * 2**20, 10_000_000
MAX_MEMORY, MAX_SECONDS = 768 * 2**20, 60
_ADVICE = "Delete stray cells far from the table, or save it as CSV"
_TOO_MANY_CELLS = f"spans more than the limit of {MAX_CELLS:,} cells, empty ones included. {_ADVICE}"
_TOO_MUCH_MEMORY = f"needs more than the limit of {MAX_MEMORY // 2**20} MB of memory. {_ADVICE}"
# The script writes lines of JSON: a sheet's name, and then its rows, so many to a line.
ROWS_A_LINE = 50


class UnreadableWorkbook(Exception):
    """Its text follows the file's name in a sentence."""


@dataclass
class Sheet:
    """Its rows are decoded each time that they are read: as lists they would take ten times the memory."""

    lines: list[bytes] = field(default_factory=list)

    def __iter__(self) -> Iterator[list[str]]:
        return chain.from_iterable(map(json.loads, self.lines))

    def __len__(self) -> int:
        return (len(self.lines) - 1) * ROWS_A_LINE + len(json.loads(self.lines[-1]))


def read(stream: IO[bytes]) -> dict[str, Sheet]:
    """Each sheet that is neither hidden nor empty."""
    size = stream.seek(0, io.SEEK_END)
    if size > MAX_UNPACKED:
        raise _too_large()
    stream.seek(0)
    done = subprocess.run([sys.executable, "-P", __file__], input=stream.read(), capture_output=True, check=False)
    if done.returncode == -signal.SIGABRT:
        raise UnreadableWorkbook(_TOO_MUCH_MEMORY)
    if done.returncode:
        raise UnreadableWorkbook(done.stdout.decode(errors="replace") or "could not be read to its end. Save it as CSV")
    sheets = {}
    for line in done.stdout.splitlines():
        if line.startswith(b'"'):
            sheets[json.loads(line)] = sheet = Sheet()
        else:
            sheet.lines.append(line)
    return sheets


def _too_large() -> UnreadableWorkbook:
    return UnreadableWorkbook(f"unpacks to more than the limit of {MAX_UNPACKED // 2**20} MB. Save it as CSV")


def _lines(stream: IO[bytes]) -> Iterator[str | list[list[str]]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with zipfile.ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise _too_large()
    stream.seek(0)
    book = CalamineWorkbook.from_filelike(stream)
    cells = 0
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
        if sheet.start is None or sheet.end is None:
            continue
        last_row, last_column = sheet.end
        cells += (last_row + 1) * (last_column + 1)
        if cells > MAX_CELLS:
            raise UnreadableWorkbook(_TOO_MANY_CELLS)
        # An error such as #N/A must not pass for an empty cell, which means "no label" or "as above".
        margin, found = [""] * sheet.start[1], sheet.iter_rows(preserve_errors=True)
        rows = _filled_down(([*margin, *map(_text, row)] for row in found), sheet.merged_cell_ranges or [])
        yield about.name
        while some := list(islice(rows, ROWS_A_LINE)):
            yield some
        del sheet, found  # before the next one is loaded


def _filled_down(
    rows: Iterable[list[str]], merged: list[tuple[tuple[int, int], tuple[int, int]]]
) -> Iterator[list[str]]:
    """A cell that is merged over several rows belongs to each of them that holds anything else."""
    starting = defaultdict(list)
    for (top, left), (bottom, _) in merged:
        starting[top].append((left, bottom))
    # By column, the last row and the text of the latest merged cell.
    above: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(rows):
        for left, (bottom, text) in above.items() if any(row) else ():
            if number <= bottom:
                row[left] = text
        for left, bottom in starting.get(number, ()):
            if left < len(row):
                above[left] = bottom, row[left]
        yield row


def _text(value: Any) -> str:
    """As a spreadsheet would show it, since a workbook holds every number as a float."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(getattr(value, "value", value))


def _encoded(values: Iterable[object]) -> list[bytes]:
    """All of them, so that a fault is found before any is written. A text counts once for each cell that has it."""
    lines, size = [], 0
    for value in values:
        lines.append(f"{json.dumps(value, ensure_ascii=False, separators=(',', ':'))}\n".encode())
        size += len(lines[-1])
        if size > MAX_UNPACKED:
            raise _too_large()
    return lines


def _main() -> int:
    caps = {resource.RLIMIT_AS: MAX_MEMORY, resource.RLIMIT_CPU: MAX_SECONDS, resource.RLIMIT_CORE: 0}
    for kind, cap in caps.items():
        with suppress(ValueError):  # a lower cap is already in force
            resource.setrlimit(kind, (cap, cap))
    try:
        sys.stdout.buffer.writelines(_encoded(_lines(io.BytesIO(sys.stdin.buffer.read()))))
        return 0
    except UnreadableWorkbook as error:
        problem = str(error)
    except MemoryError:
        problem = _TOO_MUCH_MEMORY
    except BaseException as error:  # the reader's panics are no Exception
        is_vast = "Cell limit" in str(error)
        problem = _TOO_MANY_CELLS if is_vast else f"is not an XLSX workbook that can be read ({str(error)[:200]})"
    sys.stdout.buffer.write(problem.replace("\0", "").encode(errors="replace"))
    return 1


if __name__ == "__main__":
    sys.exit(_main())
