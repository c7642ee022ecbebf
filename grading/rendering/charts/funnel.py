"""An interval, narrowing as a study goes on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from grading.rendering.charts import forest, scales, svg
from grading.rendering.charts.forest import Axis
from grading.rendering.charts.planes import LEFT, RIGHT, Plane
from grading.stats.bootstrap import Estimate
from reviews.core import display


class Stage(NamedTuple):
    size: int
    estimate: Estimate


class Band(NamedTuple):
    name: str
    low: float
    high: float


@dataclass(frozen=True)
class Funnel:
    # Each has an interval.
    stages: Sequence[Stage]
    axis: Axis
    unit: str
    style: str
    band: Band | None = None

    def draw(self, *, is_linked: bool) -> tuple[list[str], float]:
        across = scales.linear([0, *(stage.size for stage in self.stages)], is_whole=True)
        edges = [self.band.low, self.band.high] if self.band else []
        shown = [*(stage.estimate for stage in self.stages), *map(Estimate, edges)]
        plane = Plane(across, self.axis.scale(shown, self.style))
        shapes, height = plane.frame(f"{self.unit.capitalize()}s done", self.axis.title)
        shapes += self._backdrop(plane)
        shapes += [svg.line(LEFT, y, RIGHT, y, "warning", 1.5, "4 3") for _, y in (plane.at(0, edge) for edge in edges)]
        lows, highs = ([plane.at(size, (one.interval or (0, 0))[end]) for size, one in self.stages] for end in (0, 1))
        shapes.append(svg.polygon([*highs, *reversed(lows)], "accent", 0.22))
        for (size, estimate), low, high in zip(self.stages, lows, highs, strict=True):
            is_last = size == self.stages[-1].size
            drawn = [svg.line(*low, *high, "accent", 2.5 if is_last else 0.5)]
            drawn.append(svg.dot(*plane.at(size, estimate.value or 0), radius=4.5 if is_last else 2))
            figures = f"After {display.counted(size, self.unit)}: {forest.in_words(estimate, self.style)}"
            shapes.append(svg.mark(drawn, figures))
        keys = self.axis.legend(is_level=True)
        keys += [(svg.line(0, 7, 14, 7, "warning", 1.5, "4 3"), self.band.name)] if self.band else []
        legend, height = forest.legend(height + 4, keys)
        return shapes + legend, height

    def _backdrop(self, plane: Plane) -> list[str]:
        shapes = []
        if self.axis.margin:
            _, y = plane.at(0, self.axis.margin.value)
            shapes.append(svg.area(LEFT, plane.top, RIGHT - LEFT, y - plane.top, "accent", forest.ZONE_OPACITY))
            shapes.append(svg.line(LEFT, y, RIGHT, y, "warning", 1.5, "4 3"))
        if self.axis.reference:
            _, y = plane.at(0, self.axis.reference.value)
            shapes.append(svg.line(LEFT, y, RIGHT, y, "quiet"))
        return shapes
