"""Forms that do something."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from django import forms
from django.http import HttpRequest

from healthbench_web.routing import ProjectRequest
from reviews.core import tags
from reviews.core.errors import UserError
from reviews.core.records import storable
from reviews.models import Project

MAX_TEXT = 50_000


class ProseField(forms.CharField):
    """Several lines of text in any direction, with plain line ends."""

    def __init__(self, *, rows: int = 4, **kwargs: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows, "dir": "auto"}), max_length=MAX_TEXT, **kwargs)

    def to_python(self, value: Any) -> str:
        return storable(super().to_python(value) or "").replace("\r\n", "\n")


def unless_unchanged(submitted: str, original: str) -> str:
    """What a browser does to line ends and edges is no edit, and must not cost a regrading."""
    return original if submitted.splitlines() == original.strip().splitlines() else submitted


class ActionForm(forms.Form):
    """Bound to a request that posts it."""

    # The name of its button, where a page has several forms.
    button: ClassVar[str] = ""

    def __init__(self, request: ProjectRequest, **kwargs: Any) -> None:
        self.request = request
        if request.method == "POST" and self.is_posted():
            kwargs |= {"data": request.POST, "files": request.FILES}
        super().__init__(**kwargs)
        self.prepare()

    def is_posted(self) -> bool:
        return not self.button or pressed(self.request, self.button)

    def prepare(self) -> None:
        """Add the fields and the choices that depend on the project."""

    @property
    def project(self) -> Project:
        return self.request.project

    def offer(self, name: str, options: Mapping[Any, str] | Iterable[str], blank: str = "") -> None:
        pairs = options.items() if isinstance(options, Mapping) else [(option, option) for option in options]
        self.fields[name].choices = [("", blank), *pairs] if blank else list(pairs)  # type: ignore[attr-defined]

    @contextmanager
    def catching_errors(self, but: type[UserError] | None = None) -> Iterator[None]:
        """Show what its action refuses on the form, at the field that would mend it."""
        try:
            yield
        except UserError as error:
            if but and isinstance(error, but):
                raise
            self.add_error(error.about if error.about in self.fields else None, str(error))


def pressed(request: HttpRequest, button: str) -> bool:
    return button in request.POST


def posted(request: HttpRequest, name: str) -> str:
    """What a button or a hidden input carries. Nobody types it, so there is no error to show."""
    return request.POST.get(name, "").replace("\0", "")


def reposted(request: HttpRequest) -> list[tuple[str, str]]:
    """The fields of a post, to send again with a token of their own."""
    return [(name, value) for name, value in request.POST.dict().items() if name != "csrfmiddlewaretoken"]


def is_id(text: str) -> bool:
    """Whether it is a whole number that a database can compare with its ids."""
    return text.isdecimal() and len(text) < 19


def posted_id(request: HttpRequest, name: str) -> int:
    """Zero, which is no row's id, if there is none."""
    text = posted(request, name)
    return int(text) if is_id(text) else 0


def dataset_options(project: Project) -> dict[str, str]:
    return {dataset.exact: str(dataset) for dataset in project.datasets.listed().order_by("pk")}


def dataset_names(project: Project) -> list[str]:
    return sorted(set(project.datasets.listed().values_list("name", flat=True)))


def run_names(project: Project) -> list[str]:
    return list(project.runs.listed().values_list("name", flat=True))


def in_words(values: Iterable[str], write: Callable[[str], str] = tags.shown_as) -> dict[str, str]:
    return {value: write(value) for value in values}
