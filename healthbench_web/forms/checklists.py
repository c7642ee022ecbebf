"""The checklist's editor."""

from collections.abc import Sequence
from typing import Any

from django import forms

from healthbench_web.forms.base import ActionForm, ProseField, pressed, unless_unchanged
from healthbench_web.forms.filters import Choice, FilterForm
from healthbench_web.routing import ProjectRequest
from reviews.core import scales, tags
from reviews.core.errors import UserError
from reviews.core.records import HARM, RubricLine
from reviews.datasets import checklists, rubrics, versions
from reviews.models import MAX_NAME, Dataset

BLANK_ROWS = 1
PARTS = ("name", "text", "levels", "harm", "points", "order")


class ChecklistFilters(FilterForm):
    dataset = Choice("Dataset")

    def clean_dataset(self) -> Dataset | None:
        """Always in its newest version. By default the one that most needs a checklist."""
        usual = checklists.first_without_criteria(self.project) or versions.usual(self.project)
        chosen = self.pick_dataset(usual)
        return chosen and versions.newest(self.project, chosen.name)


class ChecklistForm(ActionForm):
    """A row for each line, and a blank one. A row whose name and text are emptied is removed."""

    def __init__(self, request: ProjectRequest, lines: Sequence[RubricLine]) -> None:
        self.base = list(lines)
        super().__init__(request)

    def is_posted(self) -> bool:
        return any(pressed(self.request, name) for name in ("save", "more", "starter"))

    def prepare(self) -> None:
        sent = sum(f"text{n}" in self.data for n in range(checklists.MAX_LINES + BLANK_ROWS))
        self.size = max(len(self.base) + BLANK_ROWS, sent + pressed(self.request, "more"))
        for n in range(self.size):
            line = self.base[n] if n < len(self.base) else RubricLine("", 0, ())
            written = scales.parse(line.scale)
            self.fields |= {
                f"name{n}": forms.CharField(label="Short name", max_length=MAX_NAME, required=False, initial=line.name),
                f"text{n}": ProseField(
                    label="What physicians are asked", rows=2, required=False, initial=line.criterion
                ),
                f"levels{n}": ProseField(
                    label="Levels",
                    rows=max(len(written.words), 2),
                    required=False,
                    initial=written.text.replace(";", "\n"),
                ),
                f"harm{n}": forms.BooleanField(label="A harm: lower is better", required=False, initial=line.is_harm),
                f"points{n}": forms.FloatField(
                    label="Points", required=False, initial=f"{line.points:g}" if line.points else None
                ),
                f"order{n}": forms.FloatField(label="Order", required=False, initial=n + 1),
            }

    def rows(self) -> list[dict[str, forms.BoundField]]:
        return [{part: self[f"{part}{n}"] for part in PARTS} for n in range(self.size)]

    def clean(self) -> dict[str, Any]:
        ordered = []
        for n in range(self.size):
            if line := self._line(n):
                order = self.cleaned_data.get(f"order{n}")
                ordered.append((n + 1 if order is None else order, n, line))
        self.lines = [line for *_, line in sorted(ordered)]
        return self.cleaned_data

    def _line(self, n: int) -> RubricLine | None:
        name, text, levels, is_harm, points = (self.cleaned_data.get(f"{part}{n}") for part in PARTS[:-1])
        if not (name or text):
            return None
        old = self.base[n] if n < len(self.base) else None
        try:
            scale = scales.parse(levels or "")
        except UserError as error:
            self.add_error(f"levels{n}", str(error))
            return None
        if points and not rubrics.may_have_points(points, old):
            self.add_error(f"points{n}", "From −10 to 10, or empty.")
        own = old.tags if old else ()
        if is_harm and not (old and old.is_harm and (points or 0) < 0):
            own = tags.with_axis(own, tags.first([HARM], "axis"))
        elif not is_harm:
            own = tuple(tag for tag in own if tag != HARM)
        text = unless_unchanged(text, old.criterion) if old and text else str(text or name)
        return RubricLine(text, points or 0, own, scale.text, name or checklists.name_after(text))


class RubricRequestForm(ActionForm):
    button = "write"

    count = forms.IntegerField(label="How many, drawn at random", min_value=1, max_value=5000)
