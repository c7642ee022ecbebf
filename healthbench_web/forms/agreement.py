from argparse import ArgumentTypeError
from dataclasses import replace
from functools import cached_property
from typing import Any

from django import forms

from grading.analysis import labelled
from grading.analysis.labelled import CRITERIA, FACETS, LabelFilters
from grading.reports.agreement import breakdown, items_behind
from grading.reports.agreement.query import BREAKDOWNS, AgreementQuery
from grading.reports.agreement.side_by_side import MAX_SIDE_BY_SIDE
from healthbench_web.forms.filters import Choice, FilterForm, GraderFilters, Id, Ticks
from reviews.core import display
from reviews.core.errors import UserError
from reviews.datasets import conversations
from reviews.datasets.facets import known_tag
from reviews.judgments import graders
from reviews.models import Project, Rater, Study

FacetFields: Any = type("FacetFields", (FilterForm,), {name: Choice(title) for name, title in FACETS.items()})


class AgreementFilters(GraderFilters, FacetFields):  # type: ignore[misc]
    """The pages, the command and the API all take these."""

    FOLDED = ["criteria", "study", "aside", "subgroup", *FACETS]
    field_order = ["grader", "criteria", "study"]
    by = Choice()
    criteria = Choice("Criteria", CRITERIA)
    subgroup = Choice("Subgroup")
    tag = Choice()
    study = Choice("Study")
    aside = Choice("What was set aside", {"left-out": "Left out", "included": "Included"})

    def clean_by(self) -> str:
        try:
            return breakdown.named(self.cleaned_data["by"])
        except ArgumentTypeError as error:
            raise forms.ValidationError(str(error)) from None

    def clean_tag(self) -> str:
        if tag := self.cleaned_data["tag"]:
            self.narrowed["tag"] = display.tag(tag)
        return str(tag)

    @cached_property
    def asked(self) -> AgreementQuery:
        given = self.cleaned_data
        if given["by"] == "language" or given["language"]:
            conversations.detect_languages(self.project)
        facets = {name: given[name] for name in FACETS if given[name]}
        filters = LabelFilters(
            given["criteria"], given["study"], facets, given["aside"] == "included", given["subgroup"], given["tag"]
        )
        return AgreementQuery(self.project, given["grader"], filters, given["by"])

    @classmethod
    def asked_by_script(cls, given: dict[str, Any], project: Project) -> AgreementQuery:
        grader = graders.meant_by_script(project, given.get("grader"), project.raters.with_verdicts())
        if given.get("tag"):
            given = given | {"tag": known_tag(project, given["tag"], or_else=given["tag"])}
        return replace(cls(given, project).asked, grader=grader)

    @classmethod
    def described(cls) -> dict[str, str]:
        """Each filter's help, for a command or the API."""
        texts = {name: f"only the items with this {title.lower()}" for name, title in FACETS.items()}
        return texts | {
            "sign": "only criteria with `positive` points (rewards) or `negative` ones (penalties)",
            "part": "only the `tuning` half of the conversations, or the `held-out` one",
            "grader": "default: the only one, or else the project's",
            "criterion": "only the criterion with this name or text",
            "tag": "only this subgroup, as origin:Patient",
            "criteria": "consensus (the default), all, specific, checklist or scales",
            "by": f"what to break the figures down by: {', '.join(BREAKDOWNS)}, or a subgroup as tag:origin",
            "aside": "what was set aside: left-out (the default) or included",
            "study": "only this study's labels, or `imported`",
        }

    def offer_values(self, found: dict[str, list[str]]) -> None:
        """Which values a facet has is known only once the labels are loaded."""
        sources = {"": "All that count", "imported": "Imported labels"}
        for study in self.project.studies.exclude(selection=Study.Selection.DISPUTES).order_by("pk"):
            if study.is_archived and str(study.pk) != self.cleaned_data["study"]:
                continue
            sources[str(study.pk)] = f"{study} (reported apart)" if labelled.is_apart(study) else str(study)
        self.offer("study", sources)
        if not self.project.set_asides.in_force().exists():
            self.offer("aside", {})
        offered = ["consensus", "all", *found.get("criteria", []), self.cleaned_data["criteria"]]
        self.offer("criteria", {name: words for name, words in CRITERIA.items() if name in offered})
        self.offer_subgroups(found.get("subgroup", []))
        for name in FACETS:
            values = [*found.get(name, []), *filter(None, [self.cleaned_data[name]])]
            if len(values) > 1 or self.cleaned_data[name]:
                self.offer(name, {"": "Any"} | {value: labelled.shown_as(name, value) for value in values})


class SideBySideFilters(AgreementFilters):
    grader = Choice()
    with_ = Ticks("Graders")

    def clean_with_(self) -> list[Rater]:
        available = list(self.with_verdicts())
        asked = [grader for grader in available if grader.exact in self.cleaned_data["with_"]]
        if len(asked) > MAX_SIDE_BY_SIDE:
            raise forms.ValidationError(f"Tick at most {MAX_SIDE_BY_SIDE} graders to compare.")
        chosen = asked or available[-MAX_SIDE_BY_SIDE:]
        self.offer("with_", {one.exact: self.describe(one) for one in available}, [one.exact for one in chosen])
        return chosen


class ItemFilters(AgreementFilters):
    kind = Choice("Show", items_behind.KINDS)
    physician = Id()
    criterion_id = Id()

    def name_narrowings(self, physicians: dict[int, str]) -> None:
        if (pk := self.cleaned_data["physician"]) is not None:
            if pk not in physicians:
                raise UserError("This link names a physician who is not in the project.")
            self.narrowed["physician"] = f"Labelled by {physicians[pk]}"
        if self.cleaned_data["criterion_id"]:
            self.narrowed["criterion_id"] = "One criterion"
