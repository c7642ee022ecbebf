"""One model server, through the openai SDK. It makes single attempts: retrying is the caller's."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import aiohttp
import httpx2
import openai
import orjson

from grading.llm import replies, servers
from grading.llm.config import ModelConfig
from grading.llm.outcomes import Transient, UnknownField

NO_CONNECTION = "No connection"


class Client:
    def __init__(self, config: ModelConfig) -> None:
        self._key = servers.key_for(config.base_url)
        parts = urlsplit(config.base_url)
        address = parts._replace(query="").geturl()
        self._url = f"{address}/chat/completions"
        may_use_proxy = servers.may_use_proxy(address, holds_patient_data=config.holds_patient_data)
        host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
        self._unknown_fields: set[str] = set()
        self.sdk = openai.AsyncOpenAI(
            base_url=address,
            api_key=self._key,
            max_retries=0,
            timeout=openai.Timeout(config.timeout, connect=min(config.timeout, 15)),
            default_query=dict(parse_qsl(parts.query)),
            default_headers=self._headers(config.base_url),
            http_client=openai.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=4),
                follow_redirects=False,
                mounts=None if may_use_proxy else {f"all://{host}": None},
            ),
        )
        # Each header costs time in three libraries, and these only tell the server about this machine.
        telemetry = [name for name in self.sdk.default_headers if name.startswith("X-Stainless-")]
        self._unsent = dict.fromkeys([*telemetry, "X-Stainless-Retry-Count", "X-Stainless-Read-Timeout"], openai.omit)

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

    async def complete(self, request: dict[str, Any]) -> Any:
        """The reply's JSON, or None if it is not JSON."""
        if self._unknown_fields:
            request = {name: value for name, value in request.items() if name not in self._unknown_fields}
        try:
            return await self._post(request)
        except UnknownField as unknown:
            self._unknown_fields.add(unknown.name)
            return await self.complete(request)

    async def _post(self, request: dict[str, Any]) -> Any:
        """The SDK's typed models would double the cost of a call."""
        with self.translating_errors(request):
            content = await self.sdk.post(
                self._url, cast_to=bytes, content=orjson.dumps(request), options={"headers": self._unsent}
            )
        body = self.decode(content)
        if isinstance(body, dict) and (error := body.get("error")) and not body.get("choices"):
            # Gateways that have already sent a 200 put the real status in the body.
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and code >= 400 else 502
            raise replies.trouble(status, self.redact(content.decode(errors="replace")), {}, request)
        return body

    def decode(self, content: bytes) -> Any:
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
            raise replies.trouble(reply.status_code, self.redact(reply.text), reply.headers, request) from None
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            cause = error
            while isinstance(cause.__cause__, Exception) and not isinstance(cause, aiohttp.ClientError):
                cause = cause.__cause__  # type: ignore[assignment]
            if isinstance(cause, aiohttp.SocketTimeoutError):
                raise Transient("Timed out", "", is_overload=True) from None
            is_refused = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise Transient(NO_CONNECTION if is_refused else "Connection dropped", self.redact(str(cause))) from None

    def redact(self, text: str) -> str:
        """Servers quote a wrong key back, and what they say is stored and shown."""
        # A local server's stand-in, such as "x", is also part of the words that we read in an error.
        pattern = re.escape(self._key) if len(self._key) >= 12 else rf"(?<!\w){re.escape(self._key)}(?!\w)"
        return re.sub(pattern, "[key]", text)
