"""Forms that read a page's address, or the same choices from a command or the API."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, ClassVar, TypeVar

from django import forms
from django.db.models import Model

from grading.analysis import loading
from grading.rendering import links
from healthbench_web.forms.base import dataset_options
from healthbench_web.routing import ProjectRequest
from reviews.core import display
from reviews.core.errors import UserError
from reviews.datasets import names
from reviews.judgments import graders
from reviews.models import Dataset, Project, Rater

M = TypeVar("M", bound=Model)
MAX_OFFERED = 300


class Choice(forms.CharField):
    """A drop-down. Without fixed `options`, its form offers some once it knows them. Without a label it is hidden."""

    def __init__(self, label: str = "", options: Mapping[str, str] | None = None) -> None:
        self.options = options or {}
        widget = forms.Select(choices=list(self.options.items())) if label else forms.HiddenInput()
        super().__init__(label=label, required=False, widget=widget)

    def clean(self, value: Any) -> str:
        """The first of the fixed options is the default."""
        text: str = super().clean(value) or next(iter(self.options), "")
        if self.options and text not in self.options:
            raise forms.ValidationError(f"“{text}” is not one of: {', '.join(filter(None, self.options))}.")
        return text


class Search(forms.CharField):
    """The box outlasts the page's redrawing, so that nothing typed meanwhile is lost."""

    def __init__(self, label: str = "Search") -> None:
        widget = forms.SearchInput({"hx-preserve": "true", "autocomplete": "off"})
        super().__init__(label=label, required=False, widget=widget)


class Id(forms.IntegerField):
    def __init__(self) -> None:
        super().__init__(min_value=0, max_value=2**62, required=False, widget=forms.HiddenInput)


class Ticks(forms.MultipleChoiceField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, widget=forms.CheckboxSelectMultiple)

    def valid_value(self, value: str) -> bool:
        """What is on offer depends on the other fields, so the form decides."""
        return True


class FilterForm(forms.Form):
    """Cleaned as it is made. A field whose name is a Python keyword has `_` after it here, and not in the address."""

    # The fields that a page folds away.
    FOLDED: ClassVar[Sequence[str]] = ()

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data.copy(), auto_id="choose-%s")
        self.project = project
        # The words for each choice that a link has made, and that the page has no field for.
        self.narrowed: dict[str, str] = {}
        for name, errors in self.errors.items():
            raise UserError(f"{self.fields[name].label or name}: {errors[0]}", about=name)

    def add_prefix(self, field_name: str) -> str:
        return field_name.removesuffix("_")

    def offer(self, name: str, options: Mapping[str, str], chosen: str | list[str] | None = None) -> None:
        """`chosen` is what the page shows, whatever the address said or left out."""
        self.fields[name].widget.choices = list(options.items())
        data: Any = self.data
        if isinstance(chosen, list):
            data.setlist(self.add_prefix(name), chosen)
        elif chosen is not None:
            data[name] = chosen

    def pick(self, name: str, among: Sequence[M], default: M | None = None, blank: str = "") -> M | None:
        """By id. One that is not on offer was meant for another choice in an earlier field."""
        by_id = {str(one.pk): one for one in among}
        found = by_id.get(self.cleaned_data[name], default)
        options = {pk: str(one) for pk, one in by_id.items()}
        self.offer(name, {"": blank} | options if blank and options else options, str(found.pk) if found else "")
        return found

    def pick_subset(self, among: Sequence[Dataset], default: Dataset | None) -> Dataset | None:
        """One that is not on offer came with the reader from a page about other runs."""
        name = self.cleaned_data["dataset"]
        dataset = next((one for one in reversed(among) if name in (one.exact, one.name)), default)
        self.offer("dataset", {one.exact: str(one) for one in among}, dataset.exact if dataset else "")
        return dataset

    def pick_dataset(self, default: Dataset | None) -> Dataset | None:
        name = self.cleaned_data["dataset"]
        dataset = names.dataset(self.project, name) if name else default
        options = dataset_options(self.project) | ({dataset.exact: str(dataset)} if dataset else {})
        self.offer("dataset", options, dataset.exact if dataset else "")
        return dataset

    def offer_subgroups(self, found: Sequence[str]) -> None:
        """In the field `subgroup`."""
        listed = [*found[:MAX_OFFERED], *filter(None, [self.cleaned_data["subgroup"]])]
        self.offer("subgroup", {"": "All"} | {tag: display.tag(tag) for tag in listed} if listed else {})

    @property
    def query(self) -> str:
        """For links that keep these choices."""
        return links.query(**{field.html_name: field.value() for field in self})

    @property
    def parameters(self) -> list[str]:
        return [field.html_name for field in self]

    def shown(self) -> list[forms.BoundField]:
        return [field for field in self._with_options() if field.name not in self.FOLDED and not _is_fixed(field)]

    def unshown(self) -> list[forms.BoundField]:
        """Those whose values the page must pass on unseen."""
        return [field for field in self if field.value() and (field.is_hidden or _is_fixed(field))]

    def folded(self) -> list[forms.BoundField]:
        return [field for field in self._with_options() if field.name in self.FOLDED and not _is_fixed(field)]

    def narrowings(self) -> list[tuple[str, str]]:
        """Each choice that is out of sight, with the query that takes it back."""
        found = []
        for name, words in self._out_of_sight().items():
            rest: Any = copy(self.data)
            for parameter in name, "page", "open", "section":
                rest.pop(parameter, None)
            found.append((words, rest.urlencode()))
        return found

    def in_words(self) -> list[str]:
        """For a reader who has only the saved report."""
        unfolded = [_chosen(field) for field in self._with_options() if field.name not in self.FOLDED]
        return [*filter(None, unfolded), *self._out_of_sight().values()]

    def _out_of_sight(self) -> dict[str, str]:
        changed = [field for field in self.folded() if field.value() != next(iter(_options(field)), "")]
        return {field.html_name: words for field in changed if (words := _chosen(field))} | self.narrowed

    def _with_options(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if getattr(field.field.widget, "choices", True)]


def _options(field: forms.BoundField) -> dict[str, str]:
    return dict(getattr(field.field.widget, "choices", ()))


def _is_fixed(field: forms.BoundField) -> bool:
    """A drop-down with one option is no choice."""
    return isinstance(field.field, Choice) and len(_options(field)) == 1


def _chosen(field: forms.BoundField) -> str:
    values = field.value() if isinstance(field.field, Ticks) else [field.value()]
    labels = [label for value, label in _options(field).items() if value and value in values]
    return f"{field.label}: {', '.join(labels)}" if labels else ""


class GraderFilters(FilterForm):
    """For every page that shows one grader's figures."""

    grader = Choice("Grader")
    # Those with verdicts here, if the grader that is meant has none.
    alternatives: Sequence[Rater] = ()

    def with_verdicts(self) -> Iterable[Rater]:
        """On what the page is about."""
        return self.project.raters.with_verdicts().without_repeats()

    def clean_grader(self) -> Rater | None:
        grader = self.meant(self.cleaned_data["grader"])
        available = list(dict.fromkeys(self.with_verdicts()))
        self.alternatives = [] if grader in available else available
        options = {one.exact: self.describe(one) for one in filter(None, [*available, grader])}
        self.offer("grader", options, grader.exact if grader else "")
        return grader

    def meant(self, name: str) -> Rater | None:
        """A reader may come here from a page of the physicians' own scores."""
        return graders.meant(self.project, "" if graders.is_physicians(self.project, name) else name)

    def describe(self, grader: Rater) -> str:
        if grader.is_physicians:
            return "Physicians"
        return f"{grader} (the project's)" if grader.pk == self.project.grader_id else str(grader)


class ScoreFilters(GraderFilters):
    """For scores, which may be the physicians' own, and may be of a subgroup."""

    grader = Choice("Judged by")
    subgroup = Choice("Subgroup")

    def meant(self, name: str) -> Rater | None:
        return graders.scorer(self.project, name)

    def clean_subgroup(self) -> str:
        self.offer_subgroups(loading.project_tags(self.project))
        return str(self.cleaned_data["subgroup"])


class PageOptions(FilterForm):
    """What any page's address may hold."""

    page = Choice()
    format = Choice()
    table = Choice()
    # The fold to open, the breakdown to show, and the record of a list to open.
    section = Choice()
    by = Choice()
    open = Choice()
    # What a form is to start from.
    from_ = Choice()

    @classmethod
    def of(cls, request: ProjectRequest) -> dict[str, str]:
        return cls(request.GET, request.project).cleaned_data
