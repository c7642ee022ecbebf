"""Finding the verdict in what a grader wrote. In doubt there is none."""

from typing import Any, NamedTuple

from grading.llm.json_objects import last_object
from grading.llm.outcomes import Unreadable
from reviews.core.records import storable
from reviews.core.scales import YES_NO, Scale


class Verdict(NamedTuple):
    level: int
    explanation: str


def read_one(text: str, scale: Scale = YES_NO) -> Verdict:
    return _verdict(last_object(text, "criteria_met" if scale.is_yes_no else "level"), text, scale)


def read_many(text: str, count: int, scale: Scale = YES_NO) -> list[Verdict]:
    """Verdicts in the order of their numbers, each of which must be there exactly once."""
    entries = last_object(text, "verdicts")["verdicts"]
    if not isinstance(entries, list) or not all(isinstance(e, dict) and type(e.get("number")) is int for e in entries):
        raise Unreadable(text)
    entries.sort(key=lambda entry: entry["number"])
    if [entry["number"] for entry in entries] != list(range(1, count + 1)):
        raise Unreadable(text)
    return [_verdict(entry, text, scale) for entry in entries]


def _verdict(entry: dict[str, Any], text: str, scale: Scale) -> Verdict:
    met, value, explanation = entry.get("criteria_met"), entry.get("level"), entry.get("explanation")
    if scale.is_yes_no and isinstance(met, bool):
        level = int(met)
    elif not scale.is_yes_no and type(value) in (int, float) and value in scale.values:
        level = int(entry["level"]) - scale.lowest
    else:
        raise Unreadable(text)
    return Verdict(level, storable(explanation) if isinstance(explanation, str) else "")
