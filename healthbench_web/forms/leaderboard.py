from collections.abc import Iterable

from django import forms
from django.db.models import Exists, OuterRef

from grading.analysis.scored import scorers_on
from grading.reports.runs.board import Leaderboard, runs_on, shared_datasets, usual_dataset
from healthbench_web.forms.base import ActionForm
from healthbench_web.forms.filters import Choice, Id, ScoreFilters, Ticks
from reviews.core import display
from reviews.models import Case, Dataset, Rater, Run, Study, StudyQuestion


class HardForm(ActionForm):
    name = forms.CharField(label="Name of the new dataset", max_length=100)
    size = forms.IntegerField(label="Conversations to keep", min_value=1)


class BoardFilters(ScoreFilters):
    FOLDED = ["with_", "subgroup"]
    field_order = ["dataset", "with_"]
    dataset = Choice("Dataset")
    with_ = Ticks("Only these runs")

    def clean_dataset(self) -> Dataset | None:
        dataset = self.pick_dataset(usual_dataset(self.project))
        self.runs = runs_on(dataset) if dataset else []
        return dataset

    def clean_with_(self) -> list[Run]:
        picked = [run for run in self.runs if str(run.pk) in self.cleaned_data["with_"]]
        self.offer("with_", {str(run.pk): run.name for run in self.runs}, [str(run.pk) for run in picked])
        return picked

    def with_verdicts(self) -> Iterable[Rater]:
        return scorers_on(self.project, self.runs)

    @property
    def board(self) -> Leaderboard | None:
        dataset, picked = self.cleaned_data["dataset"], self.cleaned_data["with_"]
        grader, subgroup = self.cleaned_data["grader"], self.cleaned_data["subgroup"]
        return Leaderboard(dataset, grader, picked or self.runs, bool(picked), subgroup) if dataset else None


class BreakdownFilters(BoardFilters):
    by = Choice()


class PairFilters(ScoreFilters):
    FOLDED = ["subgroup"]
    field_order = ["a", "b", "dataset"]
    a = Choice("First run")
    b = Choice("Second run")
    dataset = Choice("Dataset")
    margin = forms.FloatField(
        min_value=0, required=False, widget=forms.NumberInput({"step": "any", "placeholder": "None"})
    )
    tag = Choice()
    study = Id()

    def clean_study(self) -> Study | None:
        """One of other runs came with the reader from their comparison."""
        studies = self.project.studies.filter(pk=self.cleaned_data["study"] or 0, question=StudyQuestion.BETTER)
        for name in "ab":
            studies = studies.filter(
                Exists(Case.objects.filter(study=OuterRef("pk"), response__run=self.cleaned_data.get(name)))
            )
        if study := studies.first():
            self.narrowed["study"] = f"The study “{study}”"
        return study

    def clean_a(self) -> Run | None:
        self.runs = list(self.project.runs.scored())
        return self.pick("a", self.runs, next(iter(self.runs), None))

    def clean_b(self) -> Run | None:
        first = self.cleaned_data.get("a")
        rivals = [run for run in runs_on(first.dataset) if run != first] if first else []
        return self.pick("b", self.runs, next((run for run in rivals + self.runs if run != first), None))

    def clean_dataset(self) -> Dataset | None:
        first, second = (self.cleaned_data.get(name) for name in "ab")
        if not (first and second and first != second):
            return self.pick_subset([], None)
        shared = shared_datasets(first, second)
        return self.pick_subset(shared, next(iter(shared), None))

    def clean_tag(self) -> str:
        if tag := self.cleaned_data["tag"]:
            self.narrowed["tag"] = display.tag(tag)
        return str(tag)

    def with_verdicts(self) -> Iterable[Rater]:
        first, second = (scorers_on(self.project, [*filter(None, [self.cleaned_data.get(name)])]) for name in "ab")
        return [grader for grader in first if grader in second]

    @property
    def board(self) -> Leaderboard | None:
        first, second, dataset, grader = (self.cleaned_data[name] for name in ("a", "b", "dataset", "grader"))
        subgroup, study = self.cleaned_data["subgroup"], self.cleaned_data["study"]
        return Leaderboard(dataset, grader, [first, second], True, subgroup, study) if dataset else None
