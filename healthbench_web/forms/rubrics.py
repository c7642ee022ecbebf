from grading.analysis import loading, troubles
from healthbench_web.forms.base import dataset_names, in_words
from healthbench_web.forms.filters import Choice, FilterForm, Id, Search
from reviews.core import languages
from reviews.curation.search import SearchQuery
from reviews.datasets import conversations, names, versions
from reviews.judgments import graders
from reviews.models import Dataset, Rater, Status

UNFINISHED = {status.value: status.label for status in Status if status != Status.READY}


class SearchFilters(FilterForm):
    FOLDED = ["theme", "axis", "language", "status", "flagged"]
    q = Search()
    dataset = Choice("Dataset")
    theme = Choice("Theme")
    axis = Choice("Axis")
    language = Choice("Language")
    status = Choice("Status", {"": "In the dataset"} | UNFINISHED)
    flagged = Choice("Flags", {"": "Any", "yes": "Flagged"})

    def clean_dataset(self) -> Dataset | None:
        return self.pick_dataset(versions.usual(self.project))

    def clean(self) -> None:
        if self.cleaned_data.get("language"):
            conversations.detect_languages(self.project)
        known = loading.project_facets(self.project)
        self.offer("theme", {"": "Any"} | in_words(known.themes))
        self.offer("axis", {"": "Any"} | in_words(known.axes))
        self.offer("language", {"": "Any"} | in_words(known.languages, languages.shown_as))

    @property
    def asked(self) -> SearchQuery:
        return SearchQuery(
            **{name: value for name, value in self.cleaned_data.items() if name not in ("dataset", "criterion")}
        )


class CriterionFilters(SearchFilters):
    """One criterion of the rubrics that a search finds."""

    criterion = Id()


class VersionFilters(FilterForm):
    dataset = Choice()


class ResponseFilters(FilterForm):
    """What a list has opened the response for: one item or criterion, or the points that a grader took from it."""

    item = Id()
    criterion = Id()
    failed = Choice()

    def clean_failed(self) -> Rater | None:
        name = self.cleaned_data["failed"]
        return graders.scorer(self.project, name) if name else None


class WorkListFilters(FilterForm):
    dataset = Choice("Dataset")
    kind = Choice("Show", {key: kind.title for key, kind in troubles.KINDS.items()})

    def clean_dataset(self) -> Dataset | None:
        """Always in its newest version, which is the one that can be mended."""
        known = dataset_names(self.project)
        asked = self.cleaned_data["dataset"] or next(iter(known), "")
        name = names.dataset(self.project, asked).name if asked else ""
        self.offer("dataset", in_words(known, str), name)
        return names.dataset(self.project, name) if name else None
