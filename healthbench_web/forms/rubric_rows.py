"""The rows in which admins edit a rubric and physicians write one."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from healthbench_web.forms.base import ActionForm, ProseField, unless_unchanged
from reviews.core import tags
from reviews.core.records import RubricLine
from reviews.datasets import rubrics

BLANK_ROWS, MAX_ROWS = 3, 1000
PARTS = ("text", "points", "axis", "order")


class RubricRows(ActionForm):
    """A row for each line, and blank ones. A row whose text is emptied is removed."""

    template_name = "rubrics/rows.html"

    def add_rows(self, lines: Sequence[RubricLine]) -> None:
        self.base = list(lines)
        # The browser adds rows, so a submission or a saved draft may have more.
        sent = self.data if self.is_bound else self.initial
        self.size = max(len(lines) + BLANK_ROWS, sum(f"text{n}" in sent for n in range(MAX_ROWS)))
        axes = dict.fromkeys(["", *tags.AXES, *(tags.first(line.tags, "axis") for line in lines)])
        for n in range(self.size):
            line = lines[n] if n < len(lines) else None
            self.fields[f"text{n}"] = ProseField(
                label=_("Criterion"), rows=2, required=False, initial=line and line.criterion
            )
            self.fields[f"points{n}"] = forms.FloatField(
                label=_("Points"), required=False, initial=line and repr(line.points).removesuffix(".0")
            )
            self.fields[f"axis{n}"] = forms.ChoiceField(
                label=_("Axis"),
                choices=[(axis, tags.shown_as(axis) or "—") for axis in axes],
                required=False,
                initial=line and tags.first(line.tags, "axis"),
            )
            self.fields[f"order{n}"] = forms.FloatField(label=_("Order"), required=False, initial=n + 1)

    def rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"{part}{n}"] for part in PARTS] for n in range(self.size)]

    def other_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.rstrip("0123456789") not in PARTS]

    def clean(self) -> dict[str, Any]:
        ordered = []
        self.reworded: list[tuple[str, str]] = []
        for n in range(self.size):
            if line := self._line(n):
                order = self.cleaned_data.get(f"order{n}")
                ordered.append((n + 1 if order is None else order, n, line))
                if n < len(self.base) and line.criterion != self.base[n].criterion:
                    self.reworded.append((self.base[n].criterion, line.criterion))
        self.lines = [line for *_order, line in sorted(ordered)]
        return self.cleaned_data

    def _line(self, n: int) -> RubricLine | None:
        text, points, axis = (self.cleaned_data.get(f"{part}{n}") for part in ("text", "points", "axis"))
        if not text:
            return None
        old = self.base[n] if n < len(self.base) else None
        if points is None or not rubrics.may_have_points(points, old):
            self.add_error(f"points{n}", rubrics.POINTS_RULE)
            return None
        line_tags = tags.with_axis(old.tags if old else ("level:example",), axis or "")
        if old is None:
            return RubricLine(text, points, line_tags)
        return RubricLine(unless_unchanged(text, old.criterion), points, line_tags, old.scale)

    def require_positive_points(self, replacing: Sequence[RubricLine] = ()) -> None:
        if not self.errors and not rubrics.may_replace(self.lines, replacing):
            raise forms.ValidationError(rubrics.POSITIVE_RULE)
