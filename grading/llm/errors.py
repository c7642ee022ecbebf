"""What each error from a server must become, for the call and for its job."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from grading.llm import complaints, wire
from grading.llm.outcomes import (
    FILTER_BLOCKED,
    REJECTED,
    CallFailed,
    FieldsRefused,
    Rejected,
    StopJob,
    Transient,
    UnknownSetting,
)
from grading.llm.traits import BREAKPOINT, CACHE_OPTIONS, STORE
from reviews.core.records import storable

MAX_DELAY = 900
BAD_REQUEST = (400, 422)
_QUOTA = re.compile(r"insufficient_quota|billing_|spend(ing)?[ _]limit|budget_exceeded|credit balance")
_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum context|prompt is too long|too many (input )?tokens")
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|bio_policy|policy_violation")
_FLAGGED = re.compile(r"flagged|moderation")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|invalid model|unknown model|model.{0,80}(not found|not exist)"
)
_RESPONSES_ONLY = re.compile(r"only (supported|available) (in|on|with|via|through) (the )?(/?v1/)?responses")
_NAMES_STORE = re.compile(r"""['"`]store['"`](?!: ?false)|\bstore(=| must | cannot | is )""")
_UNKNOWN_STORE = re.compile(
    r"(unknown|unrecogni[sz]ed|unexpected|extra)[ _](request |keyword )?"
    r"(parameter|argument|field|name|key|input|forbidden)s?( supplied)?\W+(body\W+|\w+\W?, \W?)*store\b"
    r"|\bstore\W+(msg\W+)?(extra (inputs|fields)|(is|was) (unknown|unrecogni[sz]ed|unexpected))"
)
_RETRY_DELAY = re.compile(r"""retrydelay\\?["']\s*:\s*\\?["'](\d+(\.\d+)?)s""")
_FIRST_SIGN = re.compile(rb"\s*(?:\xef\xbb\xbf)?\s*(\S)")
# By the word in a server's complaint: the request's field, and the grader's setting that puts it there.
_SETTINGS = {
    "max_completion_tokens": ("max_completion_tokens", "the token cap's field name"),
    "max_tokens": ("max_tokens", "the token cap or its field name"),
    "max_output_tokens": ("max_output_tokens", "the token cap"),
    "temperature": ("temperature", "the temperature"),
    "response_format": ("response_format", "structured output"),
    "json_schema": ("response_format", "structured output"),
    "text.format": ("text", "structured output"),
    "reasoning_effort": ("reasoning_effort", "the reasoning effort"),
    "reasoning": ("reasoning", "the reasoning effort"),
    "prompt_cache_key": ("prompt_cache_key", "the cache key"),
}
_ONE_MESSAGE = re.compile(r"roles must alternate|system role not supported|does not support 'system'")


def is_web_page(content: bytes, headers: Mapping[str, str]) -> bool:
    """Some servers call their JSON HTML."""
    match = _FIRST_SIGN.match(content)
    first = match[1] if match else b""
    return first == b"<" or ("html" in headers.get("content-type", "") and first not in (b"{", b"["))


def status_within(body: Any) -> int | None:
    """That of an error which came under a 200: from a gateway, or as a failed response of the Responses API."""
    if not isinstance(body, dict) or not (error := body.get("error")) or body.get("choices"):
        return None
    code = error.get("code") if isinstance(error, dict) else None
    if isinstance(code, int) and code >= 400:
        return code
    if code == "rate_limit_exceeded":
        return 429
    return 400 if body.get("status") == "failed" and code not in ("server_error", None) else 502


def trouble(status: int, text: str, headers: Mapping[str, str], request: Mapping[str, Any]) -> CallFailed | StopJob:
    """`request` is the body as it was sent."""
    said, detail = complaints.own_words(text), f"HTTP {status}: {' '.join(storable(text).split())[:500]}"
    is_page = is_web_page(text[:200].encode(errors="replace"), headers)
    if status == 407 or (is_page and (status < 300 or status in (401, 403))):
        return StopJob(
            "Something between us and the server answered, such as a proxy or a sign-in page. "
            f"Check the server's address and this machine's network. {detail}"
        )
    if names := _needless_fields(status, said, request):
        return FieldsRefused(names, detail)
    if status == 403 and _FLAGGED.search(said):
        return CallFailed(FILTER_BLOCKED, detail)
    if status == 402 or (status < 500 and _QUOTA.search(said)):
        return StopJob(f"The account's quota or spending limit is used up. {detail}")
    if _ONE_MESSAGE.search(said):  # llama.cpp gives its chat template's complaint as a 500
        return StopJob(f"The server does not accept our layout of messages. Change this setting: one message. {detail}")
    if status in (408, 409, 429) or (status >= 500 and not _TOO_LONG.search(said)):
        delay = _delay(headers, text)
        if delay and delay > MAX_DELAY:
            return StopJob(f"The server asks us to wait {delay / 60:.0f} minutes. {detail}")
        reason = "Rate limited" if status == 429 else "Server error"
        return Transient(reason, detail, delay=delay, is_overload=status in (429, 503, 529))
    if _FILTERED.search(said):
        return CallFailed(FILTER_BLOCKED, detail)
    if status in (401, 403):
        return StopJob(f"The server refused the key. {detail}")
    if status == 413 or _TOO_LONG.search(said):
        return CallFailed("Too long for the model's context", detail)
    return _refusal(status, said, detail, request)


def _needless_fields(status: int, said: str, request: Mapping[str, Any]) -> frozenset[str]:
    """Those that the server names, of the ones that we can do without."""
    hints = wire.cache_hints(request)
    named = frozenset(name for name in (BREAKPOINT, CACHE_OPTIONS) if name in said)
    if named and hints:
        return (named & hints) or hints  # some servers call both by one name
    # A server that does not know `store` has no log for it to turn off. The Responses API keeps one by default.
    may_drop_store = status in BAD_REQUEST and STORE in request and "messages" in request
    return frozenset([STORE] if may_drop_store and _UNKNOWN_STORE.search(said) else [])


def _refusal(status: int, said: str, detail: str, request: Mapping[str, Any]) -> CallFailed | StopJob:
    if STORE in request and _NAMES_STORE.search(said):
        return StopJob(
            "The server refuses “store: false”, and without that it may keep what we send. "
            f"Have it allow that, or choose another server. {detail}"
        )
    if _RESPONSES_ONLY.search(said):
        return StopJob(f"The model is served only by the Responses API. Change this setting: the API. {detail}")
    for word, (field, setting) in _SETTINGS.items():
        if word in said and field in request:
            return StopJob(f"The server does not accept {field}. Change this setting: {setting}. {detail}")
    if 300 <= status < 400:
        return StopJob(f"The server redirects to another address. Check this one, and whether it needs https. {detail}")
    if status < 300 or status in (404, 405) or _NO_MODEL.search(said):
        or_api = ", or has no Responses API" if "input" in request else ""
        return StopJob(f"The server does not know the model “{request.get('model')}” at this address{or_api}. {detail}")
    if "unsupported_" in said:
        return UnknownSetting(f"The server does not accept a setting. {detail}")
    return Rejected(REJECTED, detail)


def _delay(headers: Mapping[str, str], text: str) -> float | None:
    for header, seconds in (
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ):
        try:
            return max(0.0, float(seconds(headers[header])))
        except (KeyError, ValueError):
            continue
    in_body = _RETRY_DELAY.search(text.lower())  # Gemini's
    return float(in_body[1]) if in_body else None
