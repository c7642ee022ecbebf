"""A provider's Batch API: the lines of its files, and what we ask it about batches."""

import re
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import openai
import orjson

from grading.llm import errors, wire
from grading.llm.calls import Call
from grading.llm.client import MAX_REPLY_BYTES, Client
from grading.llm.config import ModelConfig
from grading.llm.outcomes import CallFailed, StopJob
from grading.llm.traits import Traits
from reviews.datasets import images

ENDED = ("completed", "expired", "cancelled", "failed")
# How Azure describes a file that it cannot use yet.
PENDING = ("pending", "running")
# In seconds, for a request that only cancels or deletes.
TIDYING_TIMEOUT = 15
_CUSTOM_ID = re.compile(rb'"custom_id": ?"(\d+)"')


def endpoint(config: ModelConfig) -> str:
    return f"/v1{wire.PATHS[config.api]}"


def request_line(custom_id: str, call: Call, traits: Traits) -> bytes:
    whole = replace(call, request=call.request | {"messages": images.put_back(call.request["messages"])})
    row = {"custom_id": custom_id, "method": "POST", "url": endpoint(call.config), "body": wire.body(whole, traits)}
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


def reply_rows(client: Client, file: IO[bytes]) -> Iterator[Any]:
    """Each line's JSON or, for one that is too long to read, a stand-in that says whose it was."""
    while line := file.readline(MAX_REPLY_BYTES):
        if len(line) < MAX_REPLY_BYTES or line.endswith(b"\n"):
            yield client.decode(line)
            continue
        named = _CUSTOM_ID.search(line)
        while line and not line.endswith(b"\n"):
            line = file.readline(MAX_REPLY_BYTES)
            named = named or _CUSTOM_ID.search(line)
        yield {"custom_id": named and named[1].decode(), "is_too_large": True}


def rows_expected(remote: Any, requests: int) -> int:
    """In an ended batch's two files together."""
    if counts := remote.request_counts:
        return int((counts.completed or 0) + (counts.failed or 0))
    return requests if remote.status == "completed" else 0


async def find(client: Client, file_id: str) -> str:
    """The id of the batch that was made of this file, if any was."""
    async for remote in client.sdk.batches.list(limit=100):
        if remote.input_file_id == file_id:
            return remote.id
    return ""


async def retrieve(client: Client, remote_id: str) -> Any:
    return await _if_known(client.sdk.batches.retrieve(remote_id))


async def retrieve_file(client: Client, file_id: str) -> Any:
    return await _if_known(client.sdk.files.retrieve(file_id))


async def download(client: Client, file_id: str, target: Path) -> bool:
    """Return whether the provider still has the file."""

    async def fetch() -> bool:
        async with client.sdk.files.with_streaming_response.content(file_id) as reply:
            await reply.stream_to_file(target)
        with target.open("rb") as file:
            start = file.read(1000)
        if errors.is_web_page(start, reply.headers):
            raise errors.trouble(reply.status_code, client.redact(start.decode(errors="replace")), reply.headers, {})
        return True

    return bool(await _if_known(fetch()))


async def delete_files(client: Client, *file_ids: str) -> None:
    """They may hold patient data. A provider that will not delete them is no reason to stop."""
    for file_id in file_ids:
        with suppress(CallFailed, StopJob), client.translating_errors({}):
            await client.sdk.files.delete(file_id, timeout=TIDYING_TIMEOUT)


async def _if_known(request: Awaitable[Any]) -> Any:
    """None if the provider does not know what was asked for. A proxy's page is not its word."""
    try:
        return await request
    except openai.NotFoundError as error:
        if errors.is_web_page(error.response.content, error.response.headers):
            raise
        return None


async def any_unfinished(client: Client) -> bool:
    """Among the account's latest batches."""
    latest = await client.sdk.batches.list(limit=100)
    return any(remote.status not in ENDED for remote in latest.data)
