"""Estimates with their intervals, along one axis: inside a table's rows, or as a chart of their own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from grading.rendering.charts import scales, svg
from grading.rendering.charts.scales import Scale
from grading.rendering.charts.svg import WIDTH
from grading.rendering.links import Url
from grading.stats.bootstrap import Estimate
from reviews.core import display

EDGE, ROW, NAME_ROW, ZONE_OPACITY = 16, 46, 20, 0.13


class Line(NamedTuple):
    name: str
    value: float


class Mark(NamedTuple):
    name: str
    estimate: Estimate
    url: Url = ""


@dataclass(frozen=True)
class Axis:
    """What estimates are read against."""

    title: str
    reference: Line | None = None
    # The zone that passes lies above it.
    margin: Line | None = None
    is_log: bool = False

    def scale(self, estimates: Iterable[Estimate], style: str) -> Scale:
        values = [x for one in estimates if one.value is not None for x in (one.value, *(one.interval or ()))]
        values += [line.value for line in (self.reference, self.margin) if line]
        return scales.logarithmic(values) if self.is_log else scales.linear(values, is_percent=style == "percent")

    def backdrop(self, scale: Scale) -> list[str]:
        """The zone and the lines, filling whatever they are drawn in."""
        shapes = []
        if self.margin:
            x, width = scale.percent(self.margin.value), f"{1 - scale.share(self.margin.value):.2%}"
            shapes += [svg.area(x, 0, width, "100%", "accent", ZONE_OPACITY), _upright(x, "warning", "4 3")]
        if self.reference:
            shapes.append(_upright(scale.percent(self.reference.value), "quiet"))
        return shapes

    def legend(self, *, is_level: bool = False) -> list[tuple[str, str]]:
        """Each sample, 14 pixels square, with its meaning. `is_level` where the lines run across the chart."""
        keys, ends = [], (0, 7, 14, 7) if is_level else (7, 0, 7, 14)
        if self.margin:
            keys.append((svg.area(0, 0, 14, 14, "accent", 2 * ZONE_OPACITY), "Passing zone"))
            keys.append((svg.line(*ends, "warning", 1.5, "4 3"), self.margin.name))
        if self.reference:
            keys.append((svg.line(*ends, "quiet", 1.5), self.reference.name))
        return keys


def _upright(x: str, colour: str, dashes: str = "none") -> str:
    return svg.line(x, 0, x, "100%", colour, dashes=dashes)


def in_words(estimate: Estimate, style: str) -> str:
    write = getattr(display, style)
    bounds = display.span(estimate.interval, write) if estimate.interval else "no interval"
    return display.UNDEFINED if estimate.value is None else f"{write(estimate.value)} ({bounds})"


def bar(mark: Mark, scale: Scale, style: str, *, is_linked: bool, is_bold: bool = False) -> str:
    """A dot with no interval is hollow, lest it look the most precise."""
    estimate = mark.estimate
    if estimate.value is None:
        return ""
    shapes = [svg.area(0, 0, "100%", "100%", "paper", 0)]  # so that the whole row can be pointed at
    if estimate.interval:
        low, high = (scale.percent(end) for end in estimate.interval)
        shapes.append(svg.line(low, "50%", high, "50%", "accent", 4 if is_bold else 2.5))
    radius = 6.5 if is_bold else 4.5
    shapes.append(svg.dot(scale.percent(estimate.value), "50%", radius=radius, is_hollow=not estimate.interval))
    return svg.mark(shapes, f"{mark.name}: {in_words(estimate, style)}", mark.url if is_linked else "")


def ruler(scale: Scale, width: float) -> list[str]:
    """The ticks' values, in a band 20 pixels high and at least so wide."""
    ticks = scale.spaced(width)
    return [svg.text(scale.percent(value), 14, words, "quiet", "middle", font_size=12) for value, words in ticks]


def band(y: float, height: float, shapes: Sequence[str]) -> str:
    """A strip of a chart, in which percentages are shares of the axis."""
    return svg.element("svg", *shapes, x=EDGE, y=y, width=WIDTH - 2 * EDGE, height=height, overflow="visible")


def heading(y: float, name: str, figures: str, *, is_bold: bool = False) -> list[str]:
    """It has a line to itself, so that nothing is drawn through it."""
    weight, room = 700 if is_bold else 400, WIDTH - 20 - svg.text_width(figures)
    return [
        svg.text(2, y + 15, svg.fitted(name, room * (0.9 if is_bold else 1)), font_weight=weight),
        svg.text(WIDTH - 2, y + 15, figures, "quiet", "end", font_weight=weight),
    ]


def foot(y: float, scale: Scale, title: str, keys: Sequence[tuple[str, str]]) -> tuple[list[str], float]:
    """The ticks, the axis's title and the legend, and the chart's height with them."""
    shapes = [
        band(y, 20, ruler(scale, WIDTH - 2 * EDGE)),
        svg.text(WIDTH / 2, y + 34, svg.fitted(title, WIDTH), "quiet", "middle"),
    ]
    drawn, height = legend(y + 46, keys)
    return shapes + drawn, height


def legend(y: float, keys: Sequence[tuple[str, str]]) -> tuple[list[str], float]:
    x, shapes = 2.0, list[str]()
    for sample, meaning in keys:
        shapes += [
            svg.element("svg", sample, x=x, y=y, width=14, height=14),
            svg.text(x + 18, y + 12, meaning, "quiet"),
        ]
        x += 24 + svg.text_width(meaning)
    return shapes, y + (20 if keys else -4)


@dataclass(frozen=True)
class Forest:
    marks: Sequence[Mark]
    axis: Axis
    style: str = "figure"
    # The first mark is the whole, and the rest are its parts.
    has_overall: bool = False

    @cached_property
    def scale(self) -> Scale:
        return self.axis.scale((mark.estimate for mark in self.marks), self.style)

    def draw(self, *, is_linked: bool) -> tuple[list[str], float]:
        scale, shapes = self.scale, []
        for n, mark in enumerate(self.marks):
            is_bold = self.has_overall and n == 0
            drawn = [svg.line(0, "50%", "100%", "50%", "line"), *self.axis.backdrop(scale)]
            drawn.append(bar(mark, scale, self.style, is_linked=is_linked, is_bold=is_bold))
            shapes += heading(n * ROW, mark.name, in_words(mark.estimate, self.style), is_bold=is_bold)
            shapes.append(band(n * ROW + NAME_ROW + 1, ROW - NAME_ROW - 2, drawn))
        below, height = foot(len(self.marks) * ROW, scale, self.axis.title, self.axis.legend())
        return shapes + below, height


@dataclass(frozen=True)
class Gauge:
    """One difference against its margin, drawn large."""

    mark: Mark
    axis: Axis

    def draw(self, *, is_linked: bool) -> tuple[list[str], float]:
        assert self.axis.margin
        estimate, margin = self.mark.estimate, self.axis.margin.value
        shown = self.axis.scale([estimate], "signed")
        reach = (shown.high - shown.low) * 0.2  # so that both sides of the margin are in sight
        scale = scales.linear([shown.low, shown.high, margin - reach, margin + reach])
        figures = in_words(estimate, "signed")
        half = svg.text_width(figures) * 0.55  # of bold text
        middle = min(max(scale.at(estimate.value or 0, EDGE, WIDTH - EDGE), half), WIDTH - half)
        drawn = [svg.area(0, 0, "100%", "100%", "warning", 0.05), *self.axis.backdrop(scale)]
        drawn.append(bar(self.mark, scale, "signed", is_linked=is_linked, is_bold=True))
        shapes = [svg.text(middle, 16, figures, anchor="middle", font_weight=700), band(24, 48, drawn)]
        below, height = foot(72, scale, self.axis.title, self.axis.legend())
        return shapes + below, height
