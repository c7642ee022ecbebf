"""Figures and texts as people read them."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date
from difflib import SequenceMatcher
from typing import Any

from django.utils.html import format_html_join

from reviews.core import languages, tags

UNDEFINED = "not enough data"
# Those that templates use.
FILTERS = (
    "cut_to",
    "first_few",
    "opening",
    "tag",
    "points",
    "figure",
    "signed",
    "p_value",
    "interval",
    "percent",
    "number",
    "counted",
    "money",
    "duration",
    "physician_time",
    "marked",
    "word_diff",
)
# What a terminal acts on, other than tabs and line ends, and what overrides the direction of the text after it.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e]|\r(?!\n)")


def visible(text: str) -> str:
    """For a terminal or a log: with each control character spelled out, as JSON spells it."""
    return _CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def cut_to(text: str, length: int) -> str:
    """Far quicker than `truncatechars` on a long text."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def opening(conversation: Any) -> str:
    """How the conversation starts, to know it by in a list."""
    said = (message["content"] for message in conversation.messages if message["role"] == "user")
    return cut_to(next(said, "").strip() or conversation.prompt_id, 140)


def tag(name: str) -> str:
    """Any tag: `physician_agreed_category:enough-context` is "Category: enough context"."""
    kind, _, value = name.partition(":")
    if not value or kind == "cluster":
        return tags.shown_as(name)
    if kind == "physician_agreed_category":
        return f"Category: {tags.spaced(value).lower()}"
    words = languages.shown_as(value) if kind == "language" else tags.value_shown(name)
    return f"{tags.shown_as(kind)}: {words}"


def points(value: float) -> str:
    return f"{value:+g} points".replace("-", "−")


def figure(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:.{digits}f}".replace("-", "−")


def mean(value: float | None) -> str:
    """On a scale."""
    return figure(value, 2)


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def first_few(names: Sequence[str], count: int = 10) -> str:
    shown = ", ".join(cut_to(name, 100) for name in names[:count])
    return f"{shown} and {len(names) - count:,} more" if len(names) > count else shown


def signed(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:+.{digits}f}".replace("-", "−")


def p_value(p: float | None) -> str:
    return "under 0.001" if p is not None and p < 0.001 else figure(p)


def interval(bounds: tuple[float, float] | None) -> str:
    return span(bounds, figure) if bounds else "no interval"


def span(bounds: tuple[float, float], write: Callable[[float], str]) -> str:
    """Ends that would be printed alike are rounded outward, so that no interval looks as if it had no width."""
    low, high = bounds
    if low == high:
        return write(low)
    if write(low) == write(high):
        steps = 100 if write is mean else 1000
        low, high = math.floor(low * steps) / steps, math.ceil(high * steps) / steps
    return f"{write(low)} to {write(high)}"


def percent(share: float | None) -> str:
    return UNDEFINED if share is None else f"{share:.1%}".replace(".0%", "%").replace("-", "−")


def number(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:,.0f}"


def counted(value: int, noun: str) -> str:
    """`1 label`, `2,500 labels`; an irregular noun is given as `criterion,criteria`."""
    one, _, many = noun.partition(",")
    return f"{value:,} {one if value == 1 else many or f'{one}s'}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:,.2f}" if dollars >= 0.1 or dollars == 0 else f"${dollars:.6f}".rstrip("0")


def decimal(value: float | None) -> str:
    return figure(value, 1)


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def physician_time(hours: float) -> str:
    return f"{hours:,.1f} physician hours" if hours >= 1 else counted(math.ceil(hours * 60), "physician minute")


def marked(text: str, words: list[str]) -> str:
    """With these words highlighted."""
    pieces = re.split(f"({'|'.join(map(re.escape, words))})", text, flags=re.IGNORECASE) if words else [text]
    return format_html_join("", "<{0}>{1}</{0}>", (("mark" if n % 2 else "span", x) for n, x in enumerate(pieces) if x))


def word_diff(old: str, new: str) -> str:
    before, after = old.split(), new.split()
    parts = []
    for change, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        removed, added = " ".join(before[i:j]), " ".join(after[k:m])
        marked = [("span", added)] if change == "equal" else [("del", removed), ("ins", added)]
        parts += [(tag, text, tag) for tag, text in marked if text]
    return format_html_join(" ", "<{}>{}</{}>", parts)
