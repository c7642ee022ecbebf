"""Opening a file, or the one file of data that a ZIP archive holds."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from reviews.core.errors import UserError

MAX_SIZE = 4 * 2**30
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
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise UserError(f"{name} is a damaged archive or workbook. Save or download it again.") from None


def size_of(path: Path, name: str) -> int:
    with opened(path, name) as file:
        return file.size


@contextmanager
def _unpacked(path: Path, name: str) -> Iterator[Opened]:
    member = _data_in(path, name) if zipfile.is_zipfile(path) else None
    if member is None:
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
