"""The folder that holds this site's SQLite file, secret key and uploads."""

import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from platformdirs import user_data_path

from reviews.core import disk
from reviews.core.errors import UserError


def prepare() -> Path:
    folder = Path(os.environ.get("HEALTHBENCH_DATA_DIR") or user_data_path("healthbench-web"))
    folder = folder.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "uploads").mkdir(mode=0o700, exist_ok=True)
        private_file(folder / "secret-key")
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use {folder} as the data folder: {error.strerror}. Set HEALTHBENCH_DATA_DIR to another."
        ) from error
    return folder


def private_file(path: Path) -> Path:
    """Create `path` for its owner alone, unless it exists. SQLite gives its side files the same mode."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


@contextmanager
def claimed(folder: Path, *, alone: bool) -> Iterator[bool]:
    """Any number of servers may use the folder, or one restore. Yields whether the claim was granted."""
    with private_file(folder / "in-use.lock").open() as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            is_granted = True
        except BlockingIOError:
            is_granted = False
        yield is_granted


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    with FileLock(folder / "secret-key.lock", mode=0o600):
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


@contextmanager
def written_whole(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A write that fails midway leaves the file that was there before."""
    try:
        if path.exists() and not path.is_file():  # such as a pipe, which cannot be replaced
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
            partial = Path(folder, target.name)
            partial.touch(mode=0o600 if private else 0o666)
            with disk.open_to_write(partial) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
