"""Room on the data folder's disk. Whatever is large stops short of a reserve, which is kept for physicians' saves."""

import errno
import io
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.db import OperationalError, connection, transaction

from reviews.core.errors import UserError

MB = 2**20
# In bytes. A small disk keeps a tenth of itself instead.
RESERVE = 256 * MB
# With less than this, a save may fail.
LEAST = 2 * MB
BALLAST = 8 * MB
# In seconds. PostgreSQL writes far less than the reserve between two looks.
LOOK_EVERY = 0.02
NO_ROOM = "The server's disk has no room for this. Ask whoever runs the site to free some space, then try again."


class DiskFull(UserError):
    def __init__(self) -> None:
        super().__init__(NO_ROOM)


def free() -> int:
    return shutil.disk_usage(settings.DATA_DIR).free


def spare() -> int:
    """The free bytes beyond the reserve. Negative once some of that is used."""
    usage = shutil.disk_usage(settings.DATA_DIR)
    return usage.free - min(RESERVE, usage.total // 10)


def tend_ballast() -> None:
    """Other programs heed no reserve. A file holds some room against them, until the disk is full."""
    ballast = settings.DATA_DIR / "ballast"
    if free() < LEAST:
        ballast.unlink(missing_ok=True)
    elif spare() > BALLAST and not ballast.exists():
        ballast.write_bytes(os.urandom(BALLAST))  # which a file system cannot compress


def check_room(size: int = 0) -> None:
    if spare() < size:
        raise DiskFull


class _SparingFile(io.FileIO):
    def write(self, content: Any) -> int:
        if spare() < len(content):
            raise OSError(errno.ENOSPC, "what is left on this disk is kept for physicians' saves")
        return super().write(content)


def open_to_write(path: Path) -> IO[bytes]:
    """On the data folder's disk, a write that would reach into the reserve fails as if the disk were full."""
    is_our_disk = path.parent.stat().st_dev == settings.DATA_DIR.stat().st_dev
    return io.BufferedWriter(_SparingFile(path, "w") if is_our_disk else io.FileIO(path, "w"), MB)


def is_full_error(error: BaseException) -> bool:
    """Whether the system or either database has said that a disk is full."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    in_sqlite = getattr(error.__cause__, "sqlite_errorname", "") == "SQLITE_FULL"
    in_postgres = getattr(error.__cause__, "sqlstate", "") == "53100"
    return in_sqlite or in_postgres or isinstance(error, DiskFull)


@contextmanager
def sparing_reserve() -> Iterator[None]:
    """Around a transaction that may write much. If that does not fit it raises DiskFull, and takes up no room."""
    try:
        with _limited_growth() if connection.vendor == "sqlite" else _watched_growth():
            yield
    except Exception as error:
        if not is_full_error(error):
            raise
        empty_log()
        raise DiskFull from error


@contextmanager
def _watched_growth() -> Iterator[None]:
    """PostgreSQL may share our disk. It has no limit to set, and shuts down if its log finds no room."""
    writer, is_over, was_cancelled = transaction.get_connection(), threading.Event(), threading.Event()

    def watch() -> None:
        while not is_over.wait(LOOK_EVERY):
            if writer.in_atomic_block and spare() < 0:
                was_cancelled.set()
                with suppress(writer.Database.Error):  # the writer meets a lost server by itself
                    writer.connection.cancel_safe()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except OperationalError as error:
        if was_cancelled.is_set():
            raise DiskFull from error
        raise
    finally:
        is_over.set()
        watcher.join()


@contextmanager
def _limited_growth() -> Iterator[None]:
    usual = _pragma("max_page_count")
    # A new page is written twice: to the log, and from there to the database.
    new_pages = max(spare(), 0) // (2 * _pragma("page_size"))
    _pragma(f"max_page_count = {min(_pragma('page_count') + new_pages, usual)}")
    try:
        yield
    finally:
        if not connection.needs_rollback:
            _pragma(f"max_page_count = {usual}")


def empty_log() -> None:
    """Saves would queue behind a wait for readers. If there are any, a later save shrinks the log instead."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        usual = _pragma("busy_timeout")
        _pragma("busy_timeout = 100")
        try:
            _pragma("wal_checkpoint(TRUNCATE)")
        finally:
            _pragma(f"busy_timeout = {usual}")


def _pragma(statement: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {statement}")
        return int(cursor.fetchone()[0])
