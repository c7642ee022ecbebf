"""What the worker does again and again beside its jobs."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from django.db import connection

from reviews.core.errors import UserError

logger = logging.getLogger(__name__)
LONGEST_REST = 60.0


@dataclass(frozen=True)
class Routine:
    """Chores that share a thread. Each is named by what it does, in words that follow "Could not"."""

    chores: dict[str, Callable[[], object]]
    rest_seconds: float
    # It rests at least this many times as long as it has computed, which leaves the processor to physicians' requests.
    rest_factor: int = 0

    def repeat(self, stop: threading.Event) -> None:
        rest = self.rest_seconds
        while not stop.wait(rest):
            start = time.thread_time()
            for name, chore in self.chores.items():
                _attempt(name, chore)
            earned = self.rest_factor * (time.thread_time() - start)
            rest = max(min(earned, LONGEST_REST), self.rest_seconds)


def _attempt(name: str, chore: Callable[[], object]) -> None:
    """The next round tries again. Only our own errors are quoted, since another may hold a patient's words."""
    try:
        chore()
    except Exception as error:
        logger.warning("Could not %s: %s", name, error if isinstance(error, UserError) else type(error).__name__)
        connection.close()
