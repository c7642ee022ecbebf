import logging
import re
import traceback
from typing import Any

_SECRET_PATH = re.compile(r"(/accounts/(?:link|password/reset/key)/)[^/\s]+")


class Discreet(logging.Formatter):
    """Says where an error happened and of what kind. Its message may quote a conversation, so it is left out."""

    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # another handler may have cached the full text
        return _SECRET_PATH.sub(r"\1…", super().format(record))

    def formatException(self, exc_info: Any) -> str:
        kind, _, trace = exc_info
        return f"{''.join(traceback.format_tb(trace))}{kind.__module__}.{kind.__qualname__}" if kind else ""
