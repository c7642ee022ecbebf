"""A row for each group, which shows how its values are spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from grading.rendering.charts import forest, scales, svg
from grading.rendering.charts.forest import NAME_ROW, ROW
from grading.rendering.charts.svg import WIDTH
from grading.rendering.links import Url
from reviews.core.display import cut_to, figure, percent

# The colour, the radius and whether it is hollow, of each kind of dot.
DOTS = [("accent", 3.5, False), ("quiet", 2.5, True), ("warning", 7, True)]


class Strip(NamedTuple):
    name: str
    # What is printed beside the name.
    figures: str
    # For each kind of dot.
    values: Sequence[Sequence[float]]
    url: Url = ""


@dataclass(frozen=True)
class Dots:
    strips: Sequence[Strip]
    kinds: Sequence[str]
    title: str

    def draw(self, *, is_linked: bool) -> tuple[list[str], float]:
        scale, shapes = scales.linear(x for strip in self.strips for own in strip.values for x in own), []
        for n, strip in enumerate(self.strips):
            drawn = [svg.line(0, "50%", "100%", "50%", "line")]
            for kind, (colour, radius, is_hollow), values in zip(self.kinds, DOTS, strip.values, strict=False):
                for value in sorted({round(value, 3) for value in values}):
                    dot = svg.dot(scale.percent(value), "50%", colour, radius, is_hollow=is_hollow)
                    drawn.append(svg.mark([dot], f"{kind}: {figure(value)}", strip.url if is_linked else ""))
            shapes += forest.heading(n * ROW, strip.name, strip.figures)
            shapes.append(forest.band(n * ROW + NAME_ROW, ROW - NAME_ROW, drawn))
        samples = [svg.dot(7, 7, colour, min(radius, 6), is_hollow=is_hollow) for colour, radius, is_hollow in DOTS]
        keys = list(zip(samples, self.kinds, strict=False))
        below, height = forest.foot(len(self.strips) * ROW, scale, self.title, keys)
        return shapes + below, height


class Share(NamedTuple):
    value: float
    url: Url = ""


@dataclass(frozen=True)
class Shares:
    """Each row is a whole, divided among the same ordered parts."""

    rows: Sequence[tuple[str, Sequence[Share]]]
    parts: Sequence[str]
    # How many of the first parts are bad ones.
    bad: int = 1

    def draw(self, *, is_linked: bool) -> tuple[list[str], float]:
        shapes, pitch = [], ROW + 8
        for n, (name, shares) in enumerate(self.rows):
            shapes += forest.heading(n * pitch, name, "")
            x, y = 0.0, n * pitch + NAME_ROW + 1
            for part, share in enumerate(shares):
                width = share.value * WIDTH
                drawn = [self._patch(part, x, y, max(width - 1, 0), 26)]
                if svg.text_width(words := f"{share.value:.0%}") < width - 2:
                    colour = "paper" if part == len(self.parts) - 1 else "ink"
                    drawn.append(svg.text(x + width / 2, y + 18, words, colour, "middle"))
                figures = f"{name}, {self.parts[part].lower()}: {percent(share.value)}"
                shapes.append(svg.mark(drawn, figures, share.url if is_linked else "") if width else "")
                x += width
        top = len(self.rows) * pitch + 6
        labels = [cut_to(words, 40) for words in self.parts]
        across = max(min(int(WIDTH // (max(map(svg.text_width, labels)) + 24)), 3), 1)
        for part, words in enumerate(labels):
            x, y = part % across * WIDTH / across, top + part // across * 20
            shapes += [self._patch(part, x, y, 14, 14), svg.text(x + 20, y + 12, words, "quiet")]
        return shapes, top + (len(self.parts) + across - 1) // across * 20

    def _patch(self, part: int, x: float, y: float, width: float, height: float) -> str:
        """Bad and good parts each darken toward their end. Only the last is too dark for ink."""
        if part < self.bad:
            return svg.area(x, y, width, height, "warning", 0.55 * (self.bad - part) / self.bad)
        is_last, good = part == len(self.parts) - 1, len(self.parts) - self.bad
        return svg.area(x, y, width, height, "accent", 1 if is_last else 0.7 * (part - self.bad + 1) / good)
