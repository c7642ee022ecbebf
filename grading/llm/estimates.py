"""What a job will cost, before it starts."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from grading.llm import traits
from grading.llm.calls import CACHE_MINIMUM, Call, Work
from grading.llm.replies import CHARS_PER_TOKEN, Tokens
from grading.llm.traits import CACHE_OPTIONS, Traits

SAMPLE_TASKS = 400
# Without breakpoints, providers cache the start of a prompt in steps of this many tokens.
CACHE_STEP = 128


@dataclass(frozen=True)
class CostEstimate:
    units: int
    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float | None
    written_tokens: int = 0


class _CacheUse(NamedTuple):
    call: Call
    read: float
    written: float


def estimate(work: Work, output_per_unit: float, plan: tuple[list[int], int] | None = None) -> CostEstimate:
    """Scaled up from the real requests of an even sample of the tasks, at four characters a token.

    `plan` is the work's own, from a caller that has it at hand.
    """
    keys, units = plan or work.plan()
    leads = work.calls(keys[:: len(keys) // SAMPLE_TASKS + 1]) if keys else []
    sample = [
        (call, Tokens(call.chars / CHARS_PER_TOKEN, read, output_per_unit * call.units, written))
        for call, read, written in _cache_uses(leads)
    ]
    scale = units / max(sum(call.units for call, _ in sample), 1)
    cost = sum(call.config.cost(*tokens) for call, tokens in sample)
    is_priced = all(config.is_priced for config in work.configs())
    return CostEstimate(
        units=units,
        calls=round(scale * len(sample)),
        input_tokens=round(scale * sum(tokens.input for _, tokens in sample)),
        cached_tokens=round(scale * sum(tokens.cached for _, tokens in sample)),
        output_tokens=round(scale * sum(tokens.output for _, tokens in sample)),
        written_tokens=round(scale * sum(tokens.written for _, tokens in sample)),
        cost=scale * cost if is_priced else None,
    )


def _cache_uses(leads: list[Call]) -> Iterator[_CacheUse]:
    recall = cache(traits.recall)
    seen: set[tuple[str, str]] = set()
    for lead in leads:
        known = recall(lead.config)
        if _caches_at_breakpoints(lead, known):
            yield from (_with_breakpoints(call, known, seen) for call in [lead, *lead.followers])
        else:
            yield _CacheUse(lead, _in_steps(_shared_start(lead, seen)), 0)
            read = _in_steps(_common_start(lead))
            yield from (_CacheUse(call, read, 0) for call in lead.followers)


def _caches_at_breakpoints(call: Call, known: Traits) -> bool:
    """A model that refuses either field and has billed no write caches any start that it has seen."""
    return known.bills_writes or (known.gets_breakpoints(call.config) and CACHE_OPTIONS not in known.left_out)


def _with_breakpoints(call: Call, known: Traits, seen: set[tuple[str, str]]) -> _CacheUse:
    text = call.text
    ends = [*call.breakpoints] if known.gets_breakpoints(call.config) else []
    if not known.gets_cache_options(call.config):
        ends.append(len(text))
    starts = [(call.config.model, text[:end]) for end in ends if end >= CACHE_MINIMUM * CHARS_PER_TOKEN]
    read = max((len(start[1]) for start in starts if start in seen), default=0)
    written = max((len(start[1]) for start in starts), default=0) - read
    seen.update(starts)
    return _CacheUse(call, read / CHARS_PER_TOKEN, written / CHARS_PER_TOKEN)


def _shared_start(lead: Call, seen: set[tuple[str, str]]) -> int:
    """How many characters it has in common with the calls of earlier tasks: long instructions."""
    start = lead.config.model, lead.text[: min(lead.breakpoints, default=0)]
    shared = len(start[1]) if start in seen else 0
    seen.add(start)
    return shared


def _common_start(lead: Call) -> int:
    """What the first and last in order have in common, all have."""
    texts = [call.text for call in [lead, *lead.followers]]
    first, last = min(texts), max(texts)
    return bisect_left(range(len(first)), True, key=lambda n: first[: n + 1] != last[: n + 1])


def _in_steps(chars: int) -> int:
    tokens = chars // CHARS_PER_TOKEN
    return tokens // CACHE_STEP * CACHE_STEP if tokens >= CACHE_MINIMUM else 0
