"""Opening a file, or what gzip has packed, or the one file of data that a ZIP archive holds."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from reviews.core.errors import UserError

MAX_SIZE, MAX_GZIP = 4 * 2**30, 512 * 2**20
GZIP = b"\x1f\x8b"
DATA_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx")
# It is published in an archive with other files.
PROFESSIONAL = "healthbench_professional_eval.jsonl"


class Opened(NamedTuple):
    stream: IO[bytes]
    name: str
    size: int


@contextmanager
def opened(path: Path, name: str) -> Iterator[Opened]:
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{name} is not a file. Save the data to a file and give its name.")
        with _unpacked(path, name) as file:
            if file.size > MAX_SIZE:
                raise UserError(f"{file.name} is larger than the limit of {MAX_SIZE // 2**30} GB.")
            yield file
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError):
        raise UserError(f"{name} is a damaged archive or workbook. Save or download it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror}.") from None


def size_of(path: Path, name: str) -> int:
    with opened(path, name) as file:
        return file.size


@contextmanager
def _unpacked(path: Path, name: str) -> Iterator[Opened]:
    with path.open("rb") as stream:
        is_gzip = stream.read(2) == GZIP
    member = _data_in(path, name) if not is_gzip and zipfile.is_zipfile(path) else None
    if is_gzip:
        with gzip.open(path) as unpacked:
            # Its own note of its size may be false, so it is read through, up to the limit.
            if (size := unpacked.seek(MAX_GZIP + 1)) > MAX_GZIP:
                raise UserError(f"{name} unpacks to more than the limit of {MAX_GZIP // 2**20} MB. Unpack it first.")
            unpacked.seek(0)
            yield Opened(cast(IO[bytes], unpacked), name.removesuffix(".gz"), size)
    elif member is None:
        with path.open("rb") as stream:
            yield Opened(stream, name, path.stat().st_size)
    else:
        with zipfile.ZipFile(path) as archive, archive.open(member) as packed:
            yield Opened(packed, PurePosixPath(member.filename).name, member.file_size)


def _data_in(path: Path, name: str) -> zipfile.ZipInfo | None:
    """None for a workbook, which is an archive too."""
    with zipfile.ZipFile(path) as archive:
        if "[Content_Types].xml" in archive.namelist():
            return None
        data = [member for member in archive.infolist() if _is_data(PurePosixPath(member.filename))]
    chosen = [member for member in data if member.filename.endswith(PROFESSIONAL)] or data
    if len(chosen) > 1:
        listed = ", ".join(member.filename for member in chosen[:5])
        raise UserError(f"{name} holds several files of data ({listed}). Unpack it, and import those that you want.")
    if chosen and chosen[0].flag_bits & 1:
        raise UserError(f"{name} has a password. Unpack it, and import what it holds.")
    return chosen[0] if chosen else None


def _is_data(path: PurePosixPath) -> bool:
    return path.suffix.lower() in DATA_SUFFIXES and not path.name.startswith(".")
