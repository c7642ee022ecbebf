"""Delimited sheets, in and out."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO

import charset_normalizer

from reviews.errors import Refusal
from reviews.files.json_stream import MAX_RECORD
from reviews.files.judged import LABEL_COLUMNS, OPTIONAL_LABEL_COLUMNS
from reviews.files.records import Place

ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
HEADER_SEARCH_ROWS = 30
SYNONYMS = {
    "responseid": "completion_id",
    "conversationid": "prompt_id",
    "criteria": "criterion",
    "rubric": "criterion",
    "physicianid": "physician",
    "rater": "physician",
    "annotator": "physician",
    "cluster": "category",
} | {column.replace("_", ""): column for column in LABEL_COLUMNS + OPTIONAL_LABEL_COLUMNS}
# What a spreadsheet would run as a formula. Counting apostrophes in makes the escape reversible.
FORMULA = re.compile(r"'*[=+\-@\t\r]")

csv.field_size_limit(MAX_RECORD)


def read(stream: IO[bytes], name: str) -> Iterator[tuple[Place, dict[str, str]]]:
    """The rows below the header, without their empty cells."""
    text = io.TextIOWrapper(stream, _encoding(stream), newline="")
    number, titles = 0, None
    try:
        delimiter, header_row, header = _find_header(text.read(2**20), name)
        text.seek(0)
        for number, cells in enumerate(csv.reader(text, delimiter=delimiter, strict=True), 1):
            if number == header_row:
                titles = cells
            if number <= header_row or cells == titles or not "".join(cells).strip():
                continue
            place = Place(name, "row", number)
            if "".join(cells[len(header) :]).strip():
                raise place.refuse(f"it has more cells than the header. Is a “{delimiter}” not in quotes?")
            yield place, {c: _unescape(v) for c, v in zip(header, cells, strict=False) if c and v.strip()}
    except csv.Error as error:
        raise Place(name, "row", number + 1).refuse(f"a quotation mark is out of place ({error}).") from None
    except UnicodeError:
        raise Refusal(f"{name} is not text that can be read. Save it as CSV UTF-8, or as JSON.") from None
    finally:
        text.detach()


def write(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """CSV that Excel opens with its accents intact and no cell run as a formula."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    buffer.write("\ufeff")
    writer.writerow(map(_escape, header))
    for row in rows:
        writer.writerow(map(_escape, row))
        if buffer.tell() > 2**16:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _encoding(stream: IO[bytes]) -> str:
    """The first that fits the opening lines. The library's own choice takes unusual UTF-8 for cp1252."""
    lines = b"".join(stream.readlines(2**22))
    stream.seek(0)
    whole = lines + b"\0" * (len(lines) % 2)  # a line of UTF-16 ends one byte later
    fitting = charset_normalizer.from_bytes(
        whole, cp_isolation=[*ENCODINGS], threshold=math.inf, preemptive_behaviour=False
    )
    return next((codec for name, codec in ENCODINGS.items() if any(m.encoding == name for m in fitting)), "utf-8")


def _find_header(start: str, name: str) -> tuple[str, int, list[str]]:
    candidates = [
        (delimiter, number, _columns(cells))
        for delimiter in ",;\t|"
        for number, cells in enumerate(
            islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter), HEADER_SEARCH_ROWS), 1
        )
    ]
    best = max(candidates, key=lambda c: len(set(c[2]) & set(LABEL_COLUMNS)), default=(",", 1, []))
    place, header = Place(name, "row", best[1]), best[2]
    if not any(header):
        raise Refusal(
            f"{name} is neither JSON, which starts with {{ or [, nor CSV with the columns {', '.join(LABEL_COLUMNS)}."
        )
    if missing := [column for column in LABEL_COLUMNS if column not in header]:
        raise place.refuse(f"a sheet of labels also needs the column {' and '.join(missing)}.")
    if doubled := [column for column in header if column and header.count(column) > 1]:
        raise place.refuse(f"two columns both mean {doubled[0]}. Rename or remove one.")
    return best


def _columns(cells: list[str]) -> list[str]:
    return [SYNONYMS.get(re.sub(r"[\W_]", "", cell.lower()), "") for cell in cells]


def _escape(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
