"""The records of a JSON file, one at a time: JSON Lines, one array, or an `allresults` document."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from reviews.core.errors import UserError
from reviews.core.records import Place, storable

MAX_RECORD = 16 * 2**20
WINDOW = 2**18
RESULTS_KEY = "example_level_metadata"
RESULTS_UNIT = "example"
_TOO_LONG = f"the record is longer than the limit of {MAX_RECORD // 2**20} MB."
_TOO_DEEP = "the record is nested too deeply, or holds too long a number."
_TOKEN = re.compile(r"[^ \t\r\n\ufeff]")
_decode = json.JSONDecoder().raw_decode


def read(stream: IO[bytes], name: str, encoding: str) -> Iterator[tuple[Place, Any]]:
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="\n")
    try:
        first = next((line for line in iter(lambda: text.readline(MAX_RECORD), "") if line.strip()), "")
        text.seek(0)
        yield from _lines(text, name) if _is_json_lines(first) else _Document(text, name).records()
    except UnicodeError:
        raise UserError(f"{name} is not Unicode text. Save it as UTF-8.") from None
    finally:
        if not stream.closed:
            text.detach()  # which leaves the stream open, to be read again


def _is_json_lines(first: str) -> bool:
    """Whether the first line holds a whole object, and that is not a run of the reference."""
    if not (first.lstrip().startswith("{") and first.rstrip().endswith("}")):
        return False
    return f'"{RESULTS_KEY}"' not in first.replace('\\"', "")


def _lines(text: IO[str], name: str) -> Iterator[tuple[Place, Any]]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD), ""), 1):
        if line.isspace():
            continue
        place = Place(name, "line", number)
        if len(line) == MAX_RECORD:
            raise place.refuse(_TOO_LONG)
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
            raise place.refuse(_TOO_DEEP) from None


class _Document:
    """Steps through the outer arrays and objects, and has `json` decode each value within them whole."""

    def __init__(self, text: IO[str], name: str) -> None:
        self.text, self.place = text, Place(name, "record", 1)
        self.window, self.at = "", 0

    def records(self) -> Iterator[tuple[Place, Any]]:
        while mark := self._peek():
            yield from self._object() if mark == "{" else self._rows()

    def _rows(self) -> Iterator[tuple[Place, Any]]:
        for _ in self._members("[]"):
            yield self._numbered(self._value())

    def _object(self) -> Iterator[tuple[Place, Any]]:
        """One record, unless it is a run of the reference, whose bulk (`htmls`, `convos`) is passed over."""
        record = {}
        for key in self._keys():
            if key in ("htmls", "convos") and self._peek() == "[":
                self.place = self.place._replace(unit=RESULTS_UNIT)
                for _ in self._members("[]"):
                    self._value()
            elif key == "metadata" and self._peek() == "{":
                yield from self._metadata()
            else:
                record[key] = self._value()
        if self.place.unit != RESULTS_UNIT:
            yield self._numbered(record)

    def _metadata(self) -> Iterator[tuple[Place, Any]]:
        for key in self._keys():
            if key == RESULTS_KEY:
                self.place = self.place._replace(unit=RESULTS_UNIT)
                yield from self._rows()
            else:
                self._value()

    def _numbered(self, record: Any) -> tuple[Place, Any]:
        place, self.place = self.place, self.place._replace(number=self.place.number + 1)
        return place, record

    def _keys(self) -> Iterator[str]:
        for _ in self._members("{}"):
            if self._peek() != '"':
                raise self._invalid("Expecting a name in double quotes", self.at)
            key = self._value()
            self._take(":")
            yield key

    def _members(self, brackets: str) -> Iterator[None]:
        """Pauses before each member of an array or object, for the caller to read it."""
        opening, closing = brackets[0], brackets[1]
        self._take(opening)
        if self._peek() == closing:
            self._take(closing)
            return
        yield
        while self._take(",", closing) == ",":
            yield

    def _take(self, *marks: str) -> str:
        if (mark := self._peek()) not in marks:
            raise self._invalid(f"Expecting {' or '.join(map(repr, marks))}", self.at)
        self.at += 1
        return mark

    def _peek(self) -> str:
        """The next character that is not a space, or an empty string at the end."""
        while not (token := _TOKEN.search(self.window, self.at)):
            self.at = len(self.window)
            if not self._read_on():
                return ""
        self.at = token.start()
        return token[0]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _decode(self.window, self.at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or self._is_at_edge(error.pos)
                if not (is_cut and self._read_on()):
                    raise self._invalid(error.msg.removesuffix(" starting at"), error.pos) from None
            except (RecursionError, ValueError):
                raise self.place.refuse(_TOO_DEEP) from None
            else:
                if not (self._is_at_edge(end) and self._read_on()):
                    self.at = end
                    return value

    def _is_at_edge(self, position: int) -> bool:
        """Whether the window may have cut a number, a word or an escape short here."""
        return position > len(self.window) - len("-Infinity")

    def _read_on(self) -> bool:
        """Drop what is done with and at least double the rest. False at the end of the file."""
        held = len(self.window) - self.at
        if held >= MAX_RECORD:
            raise self.place.refuse(_TOO_LONG)
        if more := self.text.read(min(max(held, WINDOW), MAX_RECORD - held)):
            if not more.isascii():
                more.encode()  # fails on the bytes that were not text
            self.window, self.at = self.window[self.at :] + more, 0
        return bool(more)

    def _invalid(self, cause: str, position: int) -> UserError:
        near = " ".join(storable(self.window[max(position - 30, 0) : position + 30]).split())
        where = f"near “{near}”" if position < len(self.window) else "but the file ends"
        return self.place.refuse(f"not valid JSON: {cause}, {where}.")
