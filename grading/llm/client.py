"""One model server, through the openai SDK. It makes single attempts: retrying is the caller's."""

import asyncio
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import aiohttp
import httpx2
import openai
import orjson

from grading.llm import errors, replies, servers, wire
from grading.llm.attaching import StreamedBody
from grading.llm.calls import Result
from grading.llm.config import ModelConfig
from grading.llm.fallback import Fallback
from grading.llm.outcomes import CallFailed, ReplyLost, StopJob, TooLarge, Transient
from grading.llm.traits import Traits
from reviews.core.images import Spool

NO_CONNECTION = "No connection"
# Several times the longest reply that a model writes.
MAX_REPLY_BYTES = 4 * 10**6
# How much is kept of a reply that is no answer.
SHOWN_CHARS = 20_000
# A shorter key is a local server's stand-in, such as "x", which may well be a word of an answer or part of one.
SHORTEST_SECRET = 12


class _BoundedHttpClient(openai.DefaultAioHttpClient):
    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        """Read no more of a reply than a model could have written, once it is decompressed."""
        reply = await super().send(request, stream=True, **options)
        if stream:
            return reply
        content = bytearray()
        async with aclosing(reply), aclosing(reply.aiter_bytes()) as parts:
            async for part in parts:
                content += part
                if len(content) > MAX_REPLY_BYTES:
                    break
        if len(content) > MAX_REPLY_BYTES and reply.is_success:
            raise TooLarge(MAX_REPLY_BYTES)
        reply._content = bytes(content)  # as `aread` does, which takes no limit
        if reply.is_success and errors.is_web_page(reply.content, reply.headers):
            raise openai.APIStatusError("A web page", response=reply, body=None)
        return reply


class Client:
    def __init__(self, config: ModelConfig, traits: Traits | None = None) -> None:
        self.config, self.traits = config, traits or Traits()
        self._key = servers.key_for(config.base_url)
        self._quoted_key = _quoted(self._key)
        parts = urlsplit(config.base_url)
        address = parts._replace(query="").geturl()
        self._url = httpx2.URL(parts._replace(path=parts.path + wire.PATHS[config.api]).geturl())
        may_use_proxy = servers.may_use_proxy(address, holds_patient_data=config.holds_patient_data)
        host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
        self._http = _BoundedHttpClient(
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=4),
            follow_redirects=False,
            mounts=None if may_use_proxy else {f"all://{host}": None},
        )
        # Short of the deadline, so that an address that never answers is told from a slow model.
        connect_seconds = min(config.timeout * 0.9, 15)
        self.sdk = openai.AsyncOpenAI(
            base_url=address,
            api_key=self._key,
            max_retries=0,
            timeout=openai.Timeout(config.timeout, connect=connect_seconds),
            default_query=dict(parse_qsl(parts.query)),
            default_headers=self._headers(config.base_url),
            http_client=self._http,
        )
        self._call_headers = self._headers_of_calls()
        self._call_extensions = {"timeout": {"connect": connect_seconds}}

    def _headers_of_calls(self) -> httpx2.Headers:
        """The SDK's, without those that only tell the server about this machine: each costs time in two libraries."""
        headers = httpx2.Headers({"Authorization": f"Bearer {self._key}", "Accept-Encoding": "gzip, deflate"})
        for name, value in self.sdk.default_headers.items():
            if isinstance(value, str) and not name.startswith("X-Stainless-"):
                headers[name] = value
        return headers

    def _headers(self, url: str) -> dict[str, Any]:
        headers: dict[str, Any] = {}
        if url != servers.default():
            # The SDK would send these, which the environment sets for the default server, to any.
            custom = (
                line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            )
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)], openai.omit)
            headers["Authorization"] = f"Bearer {self._key}"
        if servers.is_azure(url):
            headers["api-key"] = self._key
        return headers

    async def complete(self, result: Result) -> None:
        """Make the result's call, and fill in what was sent and what came back, even if that raises an error."""
        fallback = Fallback(self.traits)
        while True:
            result.sent = wire.body(result.call, fallback.applied_to(self.traits))
            try:
                await self._post(result.sent, result)
                break
            except (CallFailed, StopJob) as failure:
                if not fallback.mends(failure, result.sent):
                    raise
        if replies.is_completion(result.body):
            self.traits = fallback.after_answer(self.traits, result.sent)

    async def _post(self, request: dict[str, Any], result: Result) -> None:
        """Straight through the SDK's HTTP client, since having the SDK build the request would double the CPU used."""
        result.body, result.received = None, ""
        post = self._http_request(request, result.call.images)
        with self.translating_errors(request):
            try:
                async with asyncio.timeout(self.config.timeout):
                    reply = await self._http.send(post)
                if not reply.is_success:
                    raise openai.APIStatusError("An error", response=reply, body=None)
            except openai.APIStatusError as error:
                result.received = self._shown(error.status_code, error.response.content)
                raise
        result.body = self.decode(reply.content)
        status = errors.status_within(result.body)
        if status or not replies.is_completion(result.body):
            result.received = self._shown(reply.status_code, reply.content)
        if status:
            raise errors.trouble(status, self.redact(json.dumps(result.body["error"], ensure_ascii=False)), {}, request)

    def _http_request(self, request: dict[str, Any], images: Spool | None) -> httpx2.Request:
        options: dict[str, Any] = {"headers": self._call_headers, "extensions": self._call_extensions}
        if images is None:
            return httpx2.Request("POST", self._url, content=orjson.dumps(request), **options)
        body = StreamedBody(request, images)
        options["headers"] = self._call_headers.copy()
        options["headers"]["Content-Length"] = str(body.size)
        return httpx2.Request("POST", self._url, content=body, **options)

    def _shown(self, status: int, content: bytes) -> str:
        return f"HTTP {status}\n\n{self.redact(content.decode(errors='replace'))[:SHOWN_CHARS]}"

    def decode(self, content: bytes) -> Any:
        """Any part of a reply may be kept, so none holds the key."""
        if len(self._key) >= SHORTEST_SECRET:
            content = self._quoted_key.sub(b"[key]", content)
        try:
            return orjson.loads(content)
        except orjson.JSONDecodeError:
            try:  # half of a surrogate pair, or a byte that is not UTF-8, need not cost the verdict
                return json.loads(content.decode(errors="replace"))
            except (ValueError, RecursionError):
                return None

    @contextmanager
    def translating_errors(self, request: Mapping[str, Any]) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            reply = error.response
            raise errors.trouble(reply.status_code, self.redact(reply.text), reply.headers, request) from None
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            cause = error
            while isinstance(cause.__cause__, Exception) and not isinstance(cause, aiohttp.ClientError):
                cause = cause.__cause__  # type: ignore[assignment]
            if isinstance(cause, aiohttp.ClientHttpProxyError) and cause.status == 407:
                raise errors.trouble(cause.status, cause.message, {}, request) from None
            if isinstance(cause, aiohttp.SocketTimeoutError) or type(error) is TimeoutError:
                raise ReplyLost("Timed out", "", is_overload=True) from None
            if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                raise Transient(NO_CONNECTION, self.redact(str(cause))) from None
            raise ReplyLost("Connection dropped", self.redact(str(cause))) from None

    def redact(self, text: str) -> str:
        """Servers quote a wrong key back, and what they say is stored and shown."""
        return self._quoted_key.sub(b"[key]", text.encode(errors="replace")).decode()


def _quoted(key: str) -> re.Pattern[bytes]:
    """JSON may put a backslash before a slash."""
    pattern = re.escape(key).replace("/", r"\\?/")
    return re.compile((pattern if len(key) >= SHORTEST_SECRET else rf"(?<!\w){pattern}(?!\w)").encode())
