"""What the physician's screen would otherwise work out for every response. Each process keeps its own."""

import threading
from collections.abc import Callable
from typing import TypeVar, cast

from django.core.cache import caches

T = TypeVar("T")
# When a whole team arrives at once, one thread computes and the rest wait for it.
_COMPUTING = threading.Lock()


def kept(key: str, compute: Callable[[], T], seconds: int) -> T:
    if (found := caches["screen"].get(key)) is None:
        with _COMPUTING:
            found = caches["screen"].get_or_set(key, compute, seconds)
    return cast(T, found)
