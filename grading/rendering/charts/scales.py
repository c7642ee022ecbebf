"""From a figure to its place along an axis, and the round values to mark there."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import count, pairwise
from typing import NamedTuple

from grading.rendering.charts import svg

MAX_TICKS = 6
TICK_GAP = 4
# Of the range, left free at each end.
PADDING = 0.06


class Tick(NamedTuple):
    value: float
    text: str


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: list[Tick]
    is_log: bool = False

    def share(self, value: float) -> float:
        """From 0 at the low end to 1 at the high one, beyond which nothing is drawn."""
        value = min(max(value, self.low), self.high)
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def percent(self, value: float) -> str:
        """Its place as a length in SVG."""
        return f"{self.share(value):.2%}"

    def spaced(self, width: float) -> list[Tick]:
        """Its ticks or, where their texts would touch along an axis so wide, every other one."""
        gaps = [(self.share(b.value) - self.share(a.value)) * width for a, b in pairwise(self.ticks)]
        if not gaps or min(gaps) >= max(svg.text_width(tick.text) for tick in self.ticks) + TICK_GAP:
            return self.ticks
        zero = next((n for n, tick in enumerate(self.ticks) if tick.value == 0), 0)
        return self.ticks[zero % 2 :: 2]

    def at(self, value: float, start: float, end: float) -> float:
        return start + self.share(value) * (end - start)


def linear(values: Iterable[float], *, is_percent: bool = False, is_whole: bool = False) -> Scale:
    low, high = _padded([value for value in values if math.isfinite(value)] or [0, 1])
    first = math.floor(math.log10((high - low) / MAX_TICKS))
    steps = (factor * 10.0**power for power in count(max(first, 0) if is_whole else first) for factor in (1, 2, 5))
    step = next(step for step in steps if len(_multiples(step, low, high)) <= MAX_TICKS)
    marked = [n * step for n in _multiples(step, low, high)]
    texts = [f"{_plain(100 * value)}%" if is_percent else _plain(value) for value in marked]
    return Scale(low, high, list(map(Tick, marked, texts)))


def logarithmic(values: Iterable[float]) -> Scale:
    """Over less than a tenfold range, the round values are those of a linear scale."""
    powers = [math.log10(value) for value in values if 0 < value < math.inf] or [0]
    least, most = _padded(powers)
    low, high = 10**least, 10**most
    if most - least < 1:
        return Scale(low, high, [tick for tick in linear([low, high]).ticks if low <= tick.value <= high], is_log=True)
    decades = range(math.floor(least), math.ceil(most) + 1)
    for factors in (1, 2, 5), (1, 3), (1,):
        marked = [value for power in decades for factor in factors if low <= (value := factor * 10.0**power) <= high]
        if len(marked) <= MAX_TICKS:
            break
    marked = marked[:: math.ceil(len(marked) / MAX_TICKS)]
    return Scale(low, high, [Tick(value, _plain(value)) for value in marked], is_log=True)


def costs(dollars: Sequence[float]) -> Scale:
    """Logarithmic over a wide range. Then what is free stands at the left end, which says so."""
    paid = [cost for cost in dollars if cost > 0]
    if not paid:
        return Scale(-1, 1, [Tick(0, "Free")])
    if max(paid) <= 10 * min(paid):
        return linear([0, *paid])
    if len(paid) == len(dollars):
        return logarithmic(paid)
    scale = logarithmic([min(paid) / 5, *paid])
    ticks = [tick for tick in scale.ticks if scale.share(tick.value) > 0.15]
    return replace(scale, ticks=[Tick(0, "Free"), *ticks])


def dates(days: Iterable[float]) -> Scale:
    """Of day numbers. Each tick stands on the first day of the month or year that it names."""
    listed = list(days)
    room = (max(listed) - min(listed)) * PADDING + 20  # so that a month starts within any range
    low, high = max(min(listed) - room, 1), min(max(listed) + room, date.max.toordinal())
    first, last = (12 * day.year + day.month - 1 for day in (date.fromordinal(int(low)), date.fromordinal(int(high))))
    steps = 1, 2, 3, 6, *(12 * factor * 10**power for power in range(4) for factor in (1, 2, 5))
    step = next(step for step in steps if len(_multiples(step, first + 1, last)) <= MAX_TICKS)
    starts = [date(n * step // 12, n * step % 12 + 1, 1) for n in _multiples(step, first + 1, last)]
    return Scale(low, high, [Tick(day.toordinal(), f"{day:%b %Y}" if step < 12 else str(day.year)) for day in starts])


def _padded(values: list[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    is_one_value = math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-9)
    room = (abs(high) / 10 if abs(high) > 1e-9 else 0.1) if is_one_value else (high - low) * PADDING
    return low - room, high + room


def _multiples(step: float, low: float, high: float) -> range:
    return range(math.ceil(low / step), math.floor(high / step) + 1)


def _plain(value: float) -> str:
    return f"{value:,.9g}".replace("e-0", "e-").replace("-", "−")
