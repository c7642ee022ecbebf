"""A call's images wait on disk and are sent from there, so that memory does not limit how many calls are in flight."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

import orjson

from grading.llm.calls import Call
from grading.llm.outcomes import CallFailed
from reviews.core.images import PREFIX, Spool, references_in
from reviews.datasets import images

# As either API has an image. No text can look like this, since JSON escapes the quotes within a text.
_REFERENCE = re.compile(rf'(?:(?<=[{{,]"url":")|(?<=[{{,]"image_url":"))({PREFIX}[0-9a-f]{{64}})'.encode())


def attach_images(leads: list[Call]) -> list[Call]:
    """For the time between runs, since it uses the database. The disk is freed when the last of these is dropped."""
    spool = Spool()
    for call in (call for lead in leads for call in [lead, *lead.followers]):
        if any("images" in message for message in call.request["messages"]) and call.config.accepts_images:
            call.request = call.request | {"messages": spool.take_out(call.request["messages"])}
            call.images = spool
            for reference in references_in(call.request["messages"]):
                if reference not in spool and (data_url := images.find(reference)):
                    spool.add(data_url)
    return leads


class StreamedBody:
    """A request's JSON, with each image in its reference's place."""

    def __init__(self, request: dict[str, Any], spool: Spool) -> None:
        parts = _REFERENCE.split(orjson.dumps(request))
        self._spool, self._texts = spool, parts[::2]
        self._references = [part.decode() for part in parts[1::2]]
        if not all(reference in spool for reference in self._references):
            raise CallFailed("The image is gone", images.GONE)
        self.size = sum(map(len, self._texts)) + sum(map(spool.size, self._references))

    def _pieces(self) -> Iterator[bytes]:
        for text, reference in zip(self._texts, self._references, strict=False):
            yield text
            yield from self._spool.pieces(reference)
        yield self._texts[-1]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self._pieces():
            yield piece
