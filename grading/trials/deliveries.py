"""Files that are sent to a trial together, and the FHIR JSON in them, however it is packed."""

import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from grading.trials.arrivals import Unread
from reviews.core.errors import UserError
from reviews.core.records import Place
from reviews.exchange.files.archives import GZIP
from reviews.exchange.files.grids import ZIP

JsonObject = dict[str, Any]
# Of one bundle, or one line of NDJSON.
MAX_DOCUMENT = 32 * 2**20
# Of all that is sent together, once it is unpacked.
MAX_SIZE, MAX_RESOURCES, MAX_FILES = 256 * 2**20, 250_000, 10_000
NOT_FHIR = "a file that holds no FHIR resource"
_DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, OSError, ValueError)


class SentFile(NamedTuple):
    name: str
    # From its start, each time.
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    # Then, as in an archive, what is not FHIR is passed over and not taken for a sheet.
    is_in_folder: bool = False

    @classmethod
    def of(cls, stream: IO[bytes], name: str) -> "SentFile":
        return cls(name, partial(_rewound, stream))

    @classmethod
    def at(cls, path: Path, *, is_in_folder: bool = False) -> "SentFile":
        return cls(path.name, lambda: path.open("rb"), is_in_folder)


class Document(NamedTuple):
    """A resource, which may be a Bundle."""

    resource: JsonObject
    file: str
    # None if it is all that its file holds.
    line: int | None


def is_sheet(file: SentFile) -> bool:
    if file.is_in_folder or file.name.endswith(".ndjson"):
        return False
    with file.open() as stream:
        head = stream.read(4096)
        if head.startswith(ZIP) and zipfile.is_zipfile(stream):
            with _refusing_damage(file.name), zipfile.ZipFile(stream) as archive:
                return "[Content_Types].xml" in archive.namelist()
    return not (head.startswith((ZIP, GZIP)) or _is_json(head))


def check_size(files: Sequence[SentFile]) -> None:
    """By unpacking them, since what an archive says of its own size may be false."""
    size = 0
    for count, (name, stream) in enumerate(_unpacked(files), 1):
        with _refusing_damage(name):
            while chunk := stream.read(2**20):
                size += len(chunk)
                if size > MAX_SIZE:
                    raise too_large(name)
        if count > MAX_FILES:
            raise _too_much(name, f"{MAX_FILES:,} files")


def documents(files: Sequence[SentFile]) -> Iterator[Document | Unread]:
    """One at a time. An export's manifest, log and other company are passed over."""
    for name, stream in _unpacked(files):
        head = stream.read(4096)
        stream.seek(0)
        if _is_json(head):
            yield from _documents_in(stream, name, json.detect_encoding(head))
        elif head.strip():
            yield Unread(NOT_FHIR)


def too_large(name: str) -> UserError:
    return _too_much(name, f"{MAX_SIZE // 2**20} MB, unpacked")


def too_many(name: str) -> UserError:
    return _too_much(name, f"{MAX_RESOURCES:,} resources")


def _too_much(name: str, limit: str) -> UserError:
    return UserError(f"With {name}, what was sent passes the limit of {limit}. Send it in parts.")


def _documents_in(stream: IO[bytes], name: str, encoding: str) -> Iterator[Document | Unread]:
    text = io.TextIOWrapper(stream, encoding, errors="surrogatepass")
    try:
        for count, (line, value) in enumerate(_values(text, name)):
            if isinstance(value, dict) and "resourceType" in value:
                yield Document(value, name, line)
            elif count:
                raise UserError(f"{name}, line {line}: this is not a FHIR resource: it has no resourceType.")
            else:
                yield Unread(NOT_FHIR)
                return
    except UnicodeError:
        raise UserError(f"{name} is not Unicode text. Save it as UTF-8.") from None
    finally:
        if not stream.closed:
            text.detach()  # which leaves the stream open, to be read again


def _values(text: IO[str], name: str) -> Iterator[tuple[int | None, Any]]:
    """It is NDJSON if its first line is a whole object and there is more. No message quotes it, as it names people."""
    opening = (line for _, line in _lines(text, name))
    first, second = next(opening, ""), next(opening, "")
    text.seek(0)
    if first.endswith("}") and second.startswith("{"):
        for number, line in _lines(text, name):
            yield number, _parsed(line, name, number)
    else:
        yield None, _parsed(_within_limit(text.read(MAX_DOCUMENT + 1), name), name, 1)


def _lines(text: IO[str], name: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(partial(text.readline, MAX_DOCUMENT + 1), ""), 1):
        if number > 2 * MAX_RESOURCES:  # even with an empty line after each
            raise too_many(name)
        # Files joined with `cat` keep their byte order marks.
        if content := _within_limit(line, name).removeprefix("\ufeff").strip():
            yield number, content


def _within_limit(text: str, name: str) -> str:
    if len(text) > MAX_DOCUMENT:
        raise UserError(f"{name} passes the limit of {MAX_DOCUMENT // 2**20} MB for a bundle or a line of NDJSON.")
    return text


def _parsed(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = Place(name, "line", first_line + error.lineno - 1)
        raise place.refuse(f"not valid JSON: {error.msg}: column {error.colno}.") from None
    except (ValueError, RecursionError):
        raise Place(name, "line", first_line).refuse("it is nested too deeply, or holds too long a number.") from None


def _is_json(head: bytes) -> bool:
    return head.decode(json.detect_encoding(head), errors="ignore").lstrip().startswith(("{", "["))


def _unpacked(files: Sequence[SentFile]) -> Iterator[tuple[str, IO[bytes]]]:
    for file in files:
        with file.open() as stream, _refusing_damage(file.name):
            if _starts_with(stream, ZIP):
                yield from _members(stream, file.name)
            else:
                yield file.name, _without_gzip(stream)


def _members(stream: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise UserError(f"{name} has a password. Unpack it, and send what it holds.")
            own_name = PurePosixPath(member.filename).name
            if not own_name.startswith("."):
                with archive.open(member) as packed:
                    yield f"{own_name} in {name}", _without_gzip(packed)


def _without_gzip(stream: IO[bytes]) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb")) if _starts_with(stream, GZIP) else stream


def _starts_with(stream: IO[bytes], signature: bytes) -> bool:
    head = stream.read(len(signature))
    stream.seek(0)
    return head == signature


@contextmanager
def _rewound(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    stream.seek(0)
    yield stream


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGED:
        raise UserError(f"{name} is a damaged archive or workbook. Save or download it again.") from None
