"""Log lines that hold no conversation text and no secret."""

import copy
import logging
import re
import traceback
from typing import Any

from django.db import OperationalError

from reviews.core.display import visible

_SECRET_PATH = re.compile(r"(/accounts/(?:link|password/reset/key)/)[^/\s]+")


class Discreet(logging.Formatter):
    """Says where an error happened and of what kind. Its message may quote a conversation, so it is left out."""

    def format(self, record: logging.LogRecord) -> str:
        record = copy.copy(record)
        record.exc_text = None  # another handler may have cached the full text
        if isinstance(record.args, tuple):
            record.args = tuple(_described(arg) if isinstance(arg, Exception) else arg for arg in record.args)
        return visible(_SECRET_PATH.sub(r"\1…", super().format(record)))

    def formatException(self, exc_info: Any) -> str:
        _, error, trace = exc_info
        return "".join(traceback.format_tb(trace)) + _described(error)


def _described(error: BaseException | None) -> str:
    """With the system's own words where it has some, such as that the disk is full."""
    kind = type(error).__name__
    if isinstance(error, OperationalError):  # PostgreSQL quotes rows only in later lines
        return f"{kind}: {error}".splitlines()[0]
    return f"{kind}: {error.strerror}" if isinstance(error, OSError) and error.strerror else kind
