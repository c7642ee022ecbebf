"""The records of a JSON file, one at a time: JSON Lines, one array, or an `allresults` document."""

import io
import json
from collections.abc import Iterator
from typing import IO, Any

import ijson

from reviews.errors import Refusal
from reviews.files.fields import storable
from reviews.files.records import Place

MAX_RECORD = 16 * 2**20
MAX_DEPTH = 64
RESULTS_PATH = ["metadata", "example_level_metadata"]
RESULTS_UNIT = "example"


class _AsUtf8:
    """A text stream as the bytes that ijson reads."""

    def __init__(self, text: IO[str]) -> None:
        self.text = text

    def read(self, size: int) -> bytes:
        return self.text.read(size).encode()


def read(stream: IO[bytes], name: str, encoding: str) -> Iterator[tuple[Place, Any]]:
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="\n")
    try:
        first = next((line for line in iter(lambda: text.readline(MAX_RECORD), "") if line.strip()), "")
        text.seek(0)
        if _is_json_lines(first):
            yield from _lines(text, name)
        else:
            yield from _document(_AsUtf8(text), name)
    except UnicodeError:
        raise Refusal(f"{name} is not Unicode text. Save it as UTF-8.") from None


def _is_json_lines(first: str) -> bool:
    """Whether the first line holds a whole object, and that is not a run of the reference."""
    if not (first.lstrip().startswith("{") and first.rstrip().endswith("}")):
        return False
    return f'"{RESULTS_PATH[-1]}"' not in first.replace('\\"', "")


def _lines(text: IO[str], name: str) -> Iterator[tuple[Place, Any]]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD), ""), 1):
        if line.isspace():
            continue
        place = Place(name, "line", number)
        if len(line) == MAX_RECORD:
            raise place.refuse(f"the record is longer than the limit of {MAX_RECORD // 2**20} MB.")
        try:
            if not line.isascii():
                line.encode()
            # Files joined with `cat` keep their byte order marks.
            yield place, json.loads(line.removeprefix("\ufeff"))
        except UnicodeError:
            raise place.refuse("this is not UTF-8 text. Save the file as UTF-8.") from None
        except json.JSONDecodeError as error:
            raise place.refuse(f"not valid JSON: {error.msg}, at column {error.pos + 1}.") from None
        except (RecursionError, ValueError):
            raise place.refuse("the record is nested too deeply, or holds too long a number.") from None


def _document(stream: _AsUtf8, name: str) -> Iterator[tuple[Place, Any]]:
    """Build only the records, passing over the bulk of an `allresults` file (`htmls`, `convos`)."""
    path: list[str | None] = []  # the key being read in each open object; None for an open array
    builder, start, count, is_results = None, 0, 0, False
    try:
        for event, value in ijson.basic_parse(stream, use_float=True, multiple_values=True):
            if event == "map_key":
                path[-1] = value
                if path in (["htmls"], ["convos"], RESULTS_PATH):
                    builder, is_results = None, True
            elif event in ("end_map", "end_array"):
                path.pop()
            else:
                starts_row = (not path and event == "start_map") or path in ([None], [*RESULTS_PATH, None])
                if builder is None and starts_row:
                    builder, start = ijson.ObjectBuilder(), len(path)
                if event in ("start_map", "start_array"):
                    path.append("" if event == "start_map" else None)
                if len(path) > MAX_DEPTH:
                    raise Place(name, "record", count + 1).refuse(f"nested deeper than {MAX_DEPTH} levels.")
            if builder is not None:
                builder.event(event, value)
                if len(path) == start:
                    count += 1
                    yield Place(name, RESULTS_UNIT if is_results else "record", count), builder.value
                    builder = None
    except ijson.JSONError as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        place = Place(name, RESULTS_UNIT if is_results else "record", count + 1)
        fault, _, excerpt = cause.partition("\n")
        near = " ".join(storable(excerpt).partition("(right here)")[0].split())
        raise place.refuse(f"not valid JSON: {fault.rstrip('.')}{f', near “{near}”' if near else ''}.") from None
