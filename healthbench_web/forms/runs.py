from collections.abc import Iterable
from typing import Any, cast

from django import forms

from grading.analysis import checklist
from grading.analysis.failures import BANDS, FailureQuery
from grading.analysis.scored import graders_on, scorers_on
from grading.answering import responders, work
from grading.answering.responders import ResponderConfig
from grading.answering.work import AnswerSpec
from grading.reports.runs import cases
from grading.reports.runs.board import datasets_of
from healthbench_web.forms.base import ActionForm, dataset_options
from healthbench_web.forms.filters import Choice, GraderFilters, PageOptions, ScoreFilters, Search
from healthbench_web.forms.graders import JobLimits, ModelSettingsForm
from reviews.core import display
from reviews.datasets import names, versions
from reviews.judgments import graders
from reviews.models import Dataset, Rater, Run


class AnswerForm(JobLimits, ModelSettingsForm):
    FIRST = ["name", "dataset", "base_url", "model", "samples", "limit", "grader", "input_price", "output_price"]
    field_order = FIRST

    name = forms.CharField(label="Name of the run", max_length=100, help_text="An existing one gets what it lacks.")
    dataset = forms.ChoiceField()
    samples = forms.IntegerField(
        label="Samples of each conversation", min_value=1, max_value=work.MAX_SAMPLES, initial=1
    )
    limit = forms.IntegerField(label="Only the first conversations", min_value=1, max_value=2**31, required=False)
    grader = forms.ChoiceField(label="Then grade with", required=False)
    system_prompt = forms.CharField(widget=forms.Textarea({"rows": 3}), required=False, strip=False)
    cap = forms.FloatField(
        label="Spending cap, in dollars", min_value=0, required=False, help_text="For answering and grading together."
    )

    def prepare(self) -> None:
        self.initial = responders.last_asked(self.project, PageOptions.of(self.request)["from_"])
        super().prepare()
        self.offer("dataset", dataset_options(self.project))
        dataset = versions.usual(self.project)
        self.fields["dataset"].initial = dataset and dataset.exact
        runnable = (
            self.project.raters.graders().listed().without_repeats().exclude(method__in=["", Rater.Method.BASELINE])
        )
        offered = [*names.newest(runnable), *runnable.filter(pk=self.project.grader_id or 0)]
        self.offer("grader", {grader.exact: str(grader) for grader in offered}, "Do not grade yet")
        usual = self.project.grader if self.project.grader in offered else runnable.last()
        self.fields["grader"].initial = usual and usual.exact

    def spec(self) -> AnswerSpec:
        """Makes the run, so the caller decides in its transaction whether that stays."""
        given = self.cleaned_data
        dataset = names.dataset(self.project, given["dataset"])
        run = responders.define(dataset, given["name"], self.settings(ResponderConfig))
        grader = graders.named(self.project, given["grader"]).pk if given["grader"] else None
        limits = {name: given[name] for name in ("samples", "limit", "concurrency", "cap")}
        return AnswerSpec(run_id=run.pk, then_grade=grader, **limits)


class WholeRunFilters(GraderFilters):
    def __init__(self, data: Any, run: Run) -> None:
        self.run = run
        super().__init__(data, run.project)

    def with_verdicts(self) -> Iterable[Rater]:
        return graders_on([self.run])


class RunFilters(ScoreFilters, WholeRunFilters):
    FOLDED = ["subgroup"]

    dataset = Choice("Dataset")

    def with_verdicts(self) -> Iterable[Rater]:
        return scorers_on(self.project, [self.run])

    def clean_dataset(self) -> Dataset | None:
        """None for the whole run."""
        dataset = self.pick_subset(datasets_of(self.run), self.run.dataset)
        return None if dataset == self.run.dataset else dataset


class FailureFilters(RunFilters):
    q = Search()
    tag = Choice()
    band = Choice("", {"": ""} | {str(n): words for n, words in enumerate(BANDS)})

    def clean(self) -> None:
        if tag := self.cleaned_data.get("tag"):
            self.narrowed["tag"] = display.tag(tag)
        if band := self.cleaned_data.get("band"):
            self.narrowed["band"] = f"Score: {BANDS[int(band)].lower()}"

    @property
    def asked(self) -> FailureQuery:
        given = self.cleaned_data
        band = int(given["band"]) if given["band"] else None
        return FailureQuery(
            self.run, given["grader"], given["dataset"], given["q"], given["tag"], band, given["subgroup"]
        )


class CaseFilters(RunFilters):
    criterion = Choice("Criterion")
    level = Choice("Given")
    tag = Choice()
    against = Choice()

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        on_offer = {str(one.criterion_id): one for one in checklist.load(self.run, given["grader"]).judged}
        asked = on_offer.get(given["criterion"]) or next(iter(on_offer.values()), None)
        self.offer(
            "criterion", {pk: one.name for pk, one in on_offer.items()}, str(asked.criterion_id) if asked else ""
        )
        levels = {str(level): asked.scale.shown(level) for level in range(asked.scale.size)} if asked else {}
        levels = {"": "Any answer", **levels, cases.ABOVE: "Above the lowest level"}
        level = given["level"] if given["level"] in levels else ""
        self.offer("level", levels, level)
        against = next((run for run in self.project.runs.scored() if str(run.pk) == given["against"]), None)
        self.narrowed |= {"tag": display.tag(given["tag"])} if given["tag"] else {}
        self.narrowed |= {"against": f"Harm where {against} had none"} if against else {}
        subgroups = [tag for tag in (given["subgroup"], given["tag"]) if tag]
        dataset = cast(Dataset, given["dataset"] or self.run.dataset)
        self.asked = cases.CaseQuery(self.run, given["grader"], asked, dataset, subgroups, level, against)


class DetailsForm(ActionForm):
    family = forms.CharField(label="Model family", max_length=100, required=False)
    released = forms.DateField(
        label="Release date",
        required=False,
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
    )
    price = forms.FloatField(
        label="Cost of a response, in dollars",
        min_value=0,
        required=False,
        help_text="Only needed where it was not recorded.",
    )
