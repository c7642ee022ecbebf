"""Writing many rows in short transactions, so that physicians' saves get in between."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from django.db import connection

from reviews.core import bulk

T = TypeVar("T")
# SQLite has no queue for its write lock. Whoever waits tries again after about half the time waited so far, up to this.
LONGEST_RETRY = 0.11


def in_turns(values: Iterable[T], size: int) -> Iterator[list[T]]:
    """Chunks, of which the caller writes each in one transaction. Before the next, whoever waited gets a turn."""
    took = 0.0
    for chunk in bulk.chunks(values, size):
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(min(took, LONGEST_RETRY))
        start = time.monotonic()
        yield chunk
        took = time.monotonic() - start
