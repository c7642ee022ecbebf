from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from grading.reports import caching, labelled, links
from grading.reports.document import Document, Link, Text
from grading.reports.labelled import FACETS, Labelled, Scope
from reviews import languages
from reviews.models import Project, Rater

BREAKDOWNS = FACETS | {"study": "Study"}


@dataclass(frozen=True)
class Question:
    """What an agreement report is about, and so what its link holds."""

    project: Project
    grader: Rater | None
    scope: Scope = Scope()  # noqa: RUF009 - it is frozen
    by: str = "theme"

    def url(self, page: str, **changes: object) -> str:
        return links.to(self.project, page, **{"grader": self.grader} | asdict(self.scope) | changes)

    def items(self) -> Labelled:
        self._detect_languages()
        return labelled.load(self.project, self.scope)

    def report(self, build: Callable[..., Document], *args: object) -> Document:
        """`build(question, items, *args)`, kept until a label or a verdict arrives."""

        def compute() -> Document:
            items = self.items()
            return replace(build(self, items, *args), choices=items.choices)

        self._detect_languages()
        key = build.__module__, self.grader and self.grader.pk, self.scope, self.by, args
        return caching.cached(self.project, key, compute)

    def nothing(self) -> Text:
        """What a report with no labels says."""
        if self.scope.filters() or self.scope.study:
            return Text(
                "No label fits these filters.",
                "lead",
                Link("Clear them.", links.to(self.project, "agreement", grader=self.grader)),
            )
        link = Link("Import some, or open a study.", links.to(self.project, "project"))
        return Text("There are no physicians' labels yet.", "lead", link)

    def _detect_languages(self) -> None:
        if self.by == "language" or self.scope.language:
            languages.detect_missing(self.project)
