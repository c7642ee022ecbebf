"""Finding the verdict in what a grader wrote. In doubt there is none."""

import json
import re
from typing import Any, NamedTuple

import orjson

from grading.engine.outcomes import Unreadable
from reviews.files.fields import storable

MAX_BROKEN_OBJECTS = 200
_BRACE = re.compile(r"""\{\s*["']|\}""")


class Verdict(NamedTuple):
    met: bool
    explanation: str


def read_one(text: str) -> Verdict:
    return _verdict(last_object(text, "criteria_met"), text)


def read_many(text: str, count: int) -> list[Verdict]:
    """Verdicts in the order of their numbers, each of which must be there exactly once."""
    entries = last_object(text, "verdicts")["verdicts"]
    if not isinstance(entries, list) or not all(isinstance(e, dict) and type(e.get("number")) is int for e in entries):
        raise Unreadable(text)
    entries.sort(key=lambda entry: entry["number"])
    if [entry["number"] for entry in entries] != list(range(1, count + 1)):
        raise Unreadable(text)
    return [_verdict(entry, text) for entry in entries]


def _verdict(entry: dict[str, Any], text: str) -> Verdict:
    met, explanation = entry.get("criteria_met"), entry.get("explanation")
    if not isinstance(met, bool):
        raise Unreadable(text)
    return Verdict(met, storable(explanation) if isinstance(explanation, str) else "")


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is given two different values has none."""
    found = dict(pairs)
    return found | {key: None for key, value in pairs if found[key] != value}


_decoder = json.JSONDecoder(strict=False, object_pairs_hook=_unambiguous)


def last_object(text: str, key: str) -> dict[str, Any]:
    """The last object with `key`. Earlier ones may be quoted from the response, so none stands in for it."""
    if text.count("criteria_met") == 1:
        try:
            whole = orjson.loads(text)
            if isinstance(whole, dict) and key in whole:
                return whole
        except orjson.JSONDecodeError:
            pass
    found: dict[str, Any] | None = None
    end = position = unclosed = broken = 0
    while broken < MAX_BROKEN_OBJECTS and (brace := _BRACE.search(text, position)):
        position = brace.start() + 1
        if brace[0] == "}":
            unclosed = max(unclosed - 1, 0)
            continue
        try:
            value, position = _decoder.raw_decode(text, brace.start())
        except (ValueError, RecursionError):
            # This may be the grader's own verdict, broken off, so what came before it is out.
            found, unclosed, broken = None, unclosed + 1, broken + 1
            continue
        # Inside a broken object, a whole one is a quotation whose quotes were not escaped.
        if key in value and not unclosed:
            found, end = value, position
    if found is None or re.search(rf"""{key}["']?\s*:""", text[end:]):
        raise Unreadable(text)
    return found
