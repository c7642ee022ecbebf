"""Clearing the database's files of erased text.

SQLite overwrites what is deleted, but may have left a copy in a page that it rearranged earlier. Only rewriting the
whole file clears those, and every save waits for that. So a large file is rewritten when no physician is at work.
"""

from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection

from reviews.core import deleting, disk
from reviews.models import Assignment
from reviews.studies import leases

# A file of up to this many bytes is rewritten within half a second.
SMALL = 32 * 2**20
REST_MINUTES = 10
AT_WORK = (
    "Physicians are at work, so the database's file may hold stray copies of its text until they have paused for "
    f"{REST_MINUTES} minutes. The site then rewrites the file."
)
NO_ROOM = (
    "The server's disk has no room to rewrite the database's file, which may hold stray copies of its text. "
    "The site does that once there is room."
)


def clear() -> None:
    """Outside a transaction."""
    if connection.vendor == "sqlite":
        _reminder().touch()
        if not _has_room() or (_size() > SMALL and _is_anyone_at_work()):
            disk.empty_log()
            return
    deleting.leave_no_trace()
    _reminder().unlink(missing_ok=True)


def is_due() -> bool:
    return _reminder().exists()


def why_put_off() -> str:
    """Just after an erasure. Empty if it left no trace."""
    if not is_due():
        return ""
    return AT_WORK if _has_room() else NO_ROOM


def clear_if_due() -> None:
    if is_due():
        clear()


def _reminder() -> Path:
    return Path(settings.DATA_DIR) / "rewrite-due"


def _size() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return int(cursor.fetchone()[0])


def _has_room() -> bool:
    """The whole file is written twice: to a temporary one, and to the log."""
    return disk.spare() >= 2 * _size()


def _is_anyone_at_work() -> bool:
    """Each action of a physician renews a lease."""
    renewed_lately = leases.expiry() - timedelta(minutes=REST_MINUTES)
    return Assignment.objects.filter(state__in=Assignment.State.values, expires__gt=renewed_lately).exists()
