"""Charts with two axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from grading.rendering.charts import forest, scales, svg
from grading.rendering.charts.forest import Mark
from grading.rendering.charts.placing import Box, Sheet
from grading.rendering.charts.scales import Scale
from grading.rendering.charts.svg import WIDTH
from grading.rendering.links import Url
from reviews.core import display

LEFT, RIGHT, HEIGHT = 46, WIDTH - 24, 220
# Series differ in their marks and dashes as well as in colour.
SERIES = [(colour, dashes) for dashes in ("none", "5 4") for colour in ("accent", "warning", "ink")]
MAX_VALUES = 16


class Plane:
    def __init__(self, across: Scale, up: Scale, top: float = 0) -> None:
        self.across, self.up = across, up
        self.top, self.bottom = top + 36, top + 36 + HEIGHT
        self.sheet = Sheet(Box(LEFT + 2, self.top - 16, WIDTH, self.bottom - 1))

    def at(self, x: float, y: float) -> tuple[float, float]:
        return self.across.at(x, LEFT, RIGHT), self.up.at(y, self.bottom, self.top)

    def line(self, start: tuple[float, float], end: tuple[float, float], colour: str, dashes: str = "none") -> str:
        ends = *self.at(*start), *self.at(*end)
        self.sheet.add_line(*ends)
        return svg.line(*ends, colour, 1.5, dashes)

    def frame(self, x_title: str, y_title: str) -> tuple[list[str], float]:
        top, bottom = self.top, self.bottom
        shapes = [svg.line(LEFT, top, LEFT, bottom, "quiet"), svg.line(LEFT, bottom, RIGHT, bottom, "quiet")]
        shapes.append(svg.text(2, top - 21, y_title, "quiet"))
        shapes.append(svg.text((LEFT + RIGHT) / 2, bottom + 38, x_title, "quiet", "middle"))
        for value, words in self.across.spaced(RIGHT - LEFT):
            x = self.across.at(value, LEFT, RIGHT)
            shapes.append(svg.line(x, bottom, x, bottom + 4, "quiet"))
            shapes.append(svg.text(x, bottom + 19, words, "quiet", "middle", font_size=12))
        for value, words in self.up.ticks:
            y = self.up.at(value, bottom, top)
            shapes.append(svg.line(LEFT - 4, y, LEFT, y, "quiet"))
            shapes.append(svg.text(LEFT - 7, y + 4, words, "quiet", "end", font_size=12))
        return shapes, bottom + 44


class Point(NamedTuple):
    x: float
    mark: Mark

    @property
    def y(self) -> float:
        return self.mark.estimate.value or 0


@dataclass(frozen=True)
class Scatter:
    """Against costs, with a line along the best that each price buys, or else against dates as day numbers."""

    points: Sequence[Point]
    x_title: str
    y_title: str
    is_cost: bool

    def draw(self, *, is_linked: bool) -> tuple[list[str], float]:
        up = scales.linear(y for point in self.points for y in (point.y, *(point.mark.estimate.interval or ())))
        xs = [point.x for point in self.points]
        plane = Plane(scales.costs(xs) if self.is_cost else scales.dates(xs), up)
        shapes, height = plane.frame(self.x_title, self.y_title)
        shapes += self._frontier(plane) if self.is_cost else []
        for point in self.points:
            name, estimate, url = point.mark
            drawn = [svg.dot(*plane.at(point.x, point.y), is_hollow=not estimate.interval)]
            plane.sheet.add_mark(*plane.at(point.x, point.y))
            if estimate.interval:
                drawn.append(plane.line((point.x, estimate.interval[0]), (point.x, estimate.interval[1]), "accent"))
            where = display.money(point.x) if self.is_cost else display.day(date.fromordinal(int(point.x)))
            figures = f"{name}, {where}: {forest.in_words(estimate, 'figure')}"
            shapes.append(svg.mark(drawn, figures, url if is_linked else ""))
        labels = [self._label(plane, point) for point in sorted(self.points, key=lambda point: -point.y)]
        if unnamed := labels.count(""):
            shapes.append(svg.text(2, height + 12, f"No room to name {unnamed} of these. The table has all.", "quiet"))
            height += 18
        return shapes + labels, height

    def _label(self, plane: Plane, point: Point) -> str:
        name = svg.isolated(svg.fitted(point.mark.name, 150))
        return plane.sheet.label(*plane.at(point.x, point.y), f"{name} {display.figure(point.y)}", name)

    @property
    def caption(self) -> str:
        has_line = self.is_cost and len(self._best()) > 1
        return f"With 95% intervals.{' The dashed line is the best that each price buys.' if has_line else ''}"

    def _best(self) -> list[Point]:
        best: list[Point] = []
        for point in sorted(self.points, key=lambda point: (point.x, -point.y)):
            if not best or point.y > best[-1].y:
                best.append(point)
        return best

    def _frontier(self, plane: Plane) -> list[str]:
        shapes = []
        for cheaper, dearer in pairwise(self._best()):
            corner = dearer.x, cheaper.y
            shapes += [plane.line(corner, (one.x, one.y), "quiet", "3 4") for one in (cheaper, dearer)]
        return shapes


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]
    url: Url = ""


@dataclass(frozen=True)
class Curves:
    series: Sequence[Series]
    x_title: str
    y_title: str

    def draw(self, *, is_linked: bool) -> tuple[list[str], float]:
        every = [point for one in self.series for point in one.points]
        across, up = scales.linear((x for x, _ in every), is_whole=True), scales.linear(y for _, y in every)
        plane = Plane(across, up, top=20 * math.ceil(len(self.series) / 2))
        shapes, height = plane.frame(self.x_title, self.y_title)
        for n, (one, (colour, dashes)) in enumerate(zip(self.series, SERIES, strict=False)):
            radius, is_hollow = 3.5 + n % 3 / 2, n % 2 == 1
            left, level = 2 + n % 2 * WIDTH / 2, 9 + n // 2 * 20
            shapes.append(svg.line(left, level, left + 28, level, colour, 1.5, dashes))
            shapes.append(svg.dot(left + 14, level, colour, radius, is_hollow=is_hollow))
            shapes.append(svg.text(left + 34, level + 4, svg.fitted(one.name, WIDTH / 2 - 42)))
            shapes += [plane.line(start, end, colour, dashes) for start, end in pairwise(one.points)]
            for x, y in one.points:
                plane.sheet.add_mark(*plane.at(x, y))
                dot = svg.dot(*plane.at(x, y), colour, radius, is_hollow=is_hollow)
                figures = f"{one.name}, at {display.number(x)}: {display.figure(y)}"
                shapes.append(svg.mark([dot], figures, one.url if is_linked else ""))
        ends = [point for one in self.series for point in dict.fromkeys([one.points[0], one.points[-1]])]
        printed = every if len(every) <= MAX_VALUES else ends
        return shapes + [plane.sheet.label(*plane.at(x, y), display.figure(y)) for x, y in printed], height
