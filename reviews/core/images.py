"""An image comes and goes as a data URL. In between, its message holds a short reference to it."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import IO

from django.conf import settings

from reviews.core import disk
from reviews.core.records import Message

PREFIX = "sha256:"
PIECE_BYTES = 2**16


def reference_to(data_url: str) -> str:
    return PREFIX + hashlib.sha256(data_url.encode()).hexdigest()


def is_reference(image: str) -> bool:
    return image.startswith(PREFIX)


def references_in(messages: list[Message]) -> list[str]:
    return [image for message in messages for image in message.get("images", ()) if is_reference(image)]


def replaced(messages: list[Message], replace: Callable[[str], str]) -> list[Message]:
    """A copy, with each image replaced."""
    return [one | {"images": [*map(replace, one["images"])]} if "images" in one else one for one in messages]


class Spool:
    """Images on their way into the database or out to a model, by reference. They wait in a file that has no name."""

    def __init__(self) -> None:
        self._spans: dict[str, range] = {}

    def __len__(self) -> int:
        return len(self._spans)

    def __contains__(self, reference: str) -> bool:
        return reference in self._spans

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=settings.DATA_DIR)  # noqa: SIM115 - it closes when the spool is dropped
        weakref.finalize(self, file.close)
        return file

    def take_out(self, messages: list[Message]) -> list[Message]:
        """These messages with references, to images that are now here."""
        return replaced(messages, lambda image: image if is_reference(image) else self.add(image))

    def put_back(self, messages: list[Message]) -> list[Message]:
        return replaced(messages, self.data_url)

    def add(self, data_url: str) -> str:
        """Returns its reference."""
        reference = reference_to(data_url)
        if reference not in self:
            disk.check_room(len(data_url))
            start = self._file.tell()
            self._file.write(data_url.encode())
            self._file.flush()
            self._spans[reference] = range(start, self._file.tell())
        return reference

    def size(self, reference: str) -> int:
        return len(self._spans[reference])

    def pieces(self, reference: str) -> Iterator[bytes]:
        span = self._spans[reference]
        for start in span[::PIECE_BYTES]:
            yield os.pread(self._file.fileno(), min(PIECE_BYTES, span.stop - start), start)

    def data_url(self, reference: str) -> str:
        return b"".join(self.pieces(reference)).decode()
