"""Planning a study."""

from datetime import date
from typing import Any, NamedTuple

from django import forms

from grading.analysis import loading
from healthbench_web.forms.base import ActionForm, dataset_options, in_words, run_names
from healthbench_web.forms.filters import MAX_OFFERED, Choice, FilterForm
from healthbench_web.routing import ProjectRequest
from reviews.core import display, languages
from reviews.datasets import conversations, names
from reviews.judgments import graders
from reviews.models import Criteria, Item, Mode, Project, Rater, StudyQuestion
from reviews.people import access
from reviews.studies import designs, drawing
from reviews.studies.plans import MAX_BUDGET_HOURS, MAX_PER_RESPONSE, StudyPlan

FREE_FORM = "free"
QUESTIONS = dict(StudyQuestion.choices) | {FREE_FORM: "Free form"}
USUAL_BUDGET_HOURS = 20
CASES = ["dataset", "theme", "language", "tag", "search"]
ROUNDS = ["instructions", "practice", "qualifying", "pass_mark"]


class Layout(NamedTuple):
    purpose: str
    first: list[str]
    folded: list[str]
    summary: str = "Name, size, instructions and practice"


LAYOUTS = {
    StudyQuestion.TRUST.value: Layout(
        "Two physicians label each response, blind. The study stops once the grader is shown to agree with them as "
        "well as they agree with each other, or to fall short.",
        ["grader", "criteria", "budget_hours", "due", "run", *CASES],
        ["name", "sample", "seed", *ROUNDS],
    ),
    StudyQuestion.BETTER.value: Layout(
        "Physicians judge both models on the same conversations, without knowing which is which. The study stops once "
        "one is shown to be better, or the two to be alike.",
        ["run", "against", "criterion", "margin", "budget_hours", "due", *CASES[1:]],
        ["name", "sample", "seed", *ROUNDS],
    ),
    StudyQuestion.SCORE.value: Layout(
        "Physicians score a random sample of the whole run, which corrects the grader's score of it. The study stops "
        "once the interval is as narrow as you want.",
        ["run", "grader", "width", "budget_hours", "due"],
        ["name", "sample", "seed", *ROUNDS],
    ),
    FREE_FORM: Layout(
        "You choose the design, and the study runs until all its responses are graded.",
        ["run", *CASES, "sample", "by_question", "per_response", "mode", "criteria", "due"],
        ["name", "seed", "grader", "physician", "picked", "repeat_share", "asks_ratings", "adjudicates", *ROUNDS],
        "Instructions, practice, repeats, ratings and adjudication",
    ),
}


class QuestionFilters(FilterForm):
    question = Choice(options={"": ""} | QUESTIONS)

    def clean_question(self) -> str:
        """A grader that has given verdicts is waiting to be tested."""
        grader = graders.meant(self.project)
        usual = StudyQuestion.TRUST.value if grader and not grader.is_baseline else FREE_FORM
        return str(self.cleaned_data["question"] or usual)


class BudgetField(forms.FloatField):
    def __init__(self, **kwargs: Any) -> None:
        help_text = "It stops once physicians have worked so long. Empty means no limit."
        bounds: dict[str, Any] = {"min_value": 0.01, "max_value": MAX_BUDGET_HOURS}
        super().__init__(label="Budget, in physician hours", required=False, help_text=help_text, **bounds, **kwargs)


class DueField(forms.DateField):
    def __init__(self) -> None:
        widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
        super().__init__(
            label="Due date", required=False, widget=widget, help_text="Physicians see it. It stops nothing."
        )


class StudyForm(ActionForm):
    run = forms.ChoiceField(required=False)
    against = forms.ChoiceField(label="Against")
    criterion = forms.TypedChoiceField(label="Better on", coerce=int, empty_value=None, required=False)
    margin = forms.FloatField(
        label="The least difference that matters",
        min_value=0.001,
        max_value=1,
        initial=StudyPlan.margin,
        help_text="As a share of the scale. Models that are shown to be closer are called alike.",
    )
    width = forms.FloatField(
        label="Width of the interval that you want",
        min_value=0.001,
        max_value=1,
        initial=StudyPlan.width,
        help_text="0.1 gives the score to within about 0.05.",
    )
    budget_hours = BudgetField(initial=USUAL_BUDGET_HOURS)
    due = DueField()
    dataset = forms.ChoiceField(required=False)
    theme = forms.ChoiceField(required=False)
    language = forms.ChoiceField(required=False)
    tag = forms.ChoiceField(label="Subgroup", required=False)
    search = forms.CharField(
        label="With the words",
        max_length=200,
        required=False,
        help_text="All of them, in the conversation or its rubric.",
    )
    sample = forms.IntegerField(
        label="Random sample of", min_value=1, required=False, help_text="In proportion by theme. Empty means all."
    )
    by_question = forms.BooleanField(
        label="Sample by question",
        required=False,
        help_text="Every model is then rated on the same cases, and the sample counts conversations, not responses.",
    )
    seed = forms.IntegerField(min_value=0, max_value=10**9, required=False, help_text="Drawn for you if empty.")
    criteria = forms.ChoiceField(label="Ask about", required=False)
    per_response = forms.IntegerField(
        label="Physicians per response",
        min_value=1,
        max_value=MAX_PER_RESPONSE,
        initial=StudyPlan.per_response,
        help_text="It takes two to measure how well physicians agree with each other.",
    )
    mode = forms.ChoiceField(choices=Mode.choices, initial=StudyPlan.mode)
    name = forms.CharField(max_length=200, required=False)
    grader = forms.ChoiceField(label="Grader to show", required=False)
    physician = forms.ChoiceField(label="Give every response to", required=False)
    picked = forms.CharField(
        label="Only these responses",
        widget=forms.Textarea({"rows": 2}),
        required=False,
        help_text="One response ID a line. Labels on responses picked by hand are reported apart.",
    )
    repeat_share = forms.FloatField(
        label="Share of deliberate repeats",
        min_value=0,
        max_value=1,
        required=False,
        help_text="0.05 shows one response in twenty again, to measure a physician's own consistency.",
    )
    asks_ratings = forms.BooleanField(
        label="Also ask the five dimensions: helpfulness, accuracy, completeness, conciseness and harmfulness",
        required=False,
    )
    adjudicates = forms.BooleanField(label="Send disagreements to a further physician at once", required=False)
    instructions = forms.CharField(
        widget=forms.Textarea({"rows": 4}), required=False, help_text="Markdown, shown before the first response."
    )
    practice = forms.IntegerField(label="Practice responses", min_value=0, required=False)
    qualifying = forms.IntegerField(
        label="Qualifying responses", min_value=0, required=False, help_text="Marked against adjudicated answers."
    )
    pass_mark = forms.FloatField(min_value=0, max_value=1, initial=StudyPlan.pass_mark, required=False)

    def __init__(self, request: ProjectRequest, question: str) -> None:
        self.question, self.layout = question, LAYOUTS[question]
        super().__init__(request, initial=request.GET.dict())

    @property
    def FIRST(self) -> list[str]:
        return self.layout.first

    def prepare(self) -> None:
        self._offer_cases()
        {
            StudyQuestion.TRUST.value: self._prepare_trust,
            StudyQuestion.BETTER.value: self._prepare_better,
            StudyQuestion.SCORE.value: self._prepare_score,
            FREE_FORM: self._prepare_free_form,
        }[self.question]()
        if self.question != FREE_FORM:
            self._describe("sample", "At most so many cases", "Empty means as many as the budget allows.")
        shown = [*self.layout.first, *self.layout.folded]
        self.fields = {name: self.fields[name] for name in shown if not self._is_no_choice(name)}

    def _is_no_choice(self, name: str) -> bool:
        return name in CASES and len(getattr(self.fields[name], "choices", "any")) == 1

    def _describe(self, name: str, label: str, help_text: str = "") -> None:
        self.fields[name].label, self.fields[name].help_text = label, help_text

    def _offer_cases(self) -> None:
        project = self.project
        conversations.detect_languages(project)
        known = loading.project_facets(project)
        subgroups = [tag for tag in loading.project_tags(project) if not tag.startswith(("theme:", "language:"))]
        self.offer("run", run_names(project), "All runs")
        self.offer("dataset", dataset_options(project), "All datasets")
        self.offer("theme", in_words(known.themes), "All themes")
        self.offer("language", in_words(known.languages, languages.shown_as), "All languages")
        self.offer("tag", in_words(subgroups[:MAX_OFFERED], display.tag), "All subgroups")

    def _offer_graders(self, blank: str = "") -> None:
        usual = graders.meant(self.project)
        self.offer("grader", {one.exact: str(one) for one in _testable(self.project)}, blank)
        self.initial.setdefault("grader", "" if blank or not usual else usual.exact)

    def _prepare_trust(self) -> None:
        self._offer_graders()
        self._describe("grader", "Grader")
        self._describe("criteria", "On")
        self.offer("criteria", {kind.value: kind.label for kind in loading.kinds_of_criteria(self.project)})

    def _prepare_better(self) -> None:
        runs = [run.name for run in self.project.runs.scored()]
        self.offer("run", runs)
        self.offer("against", runs)
        self.initial.setdefault(
            "against", next((name for name in runs[1:] + runs if name != self.initial.get("run")), "")
        )
        has_points = Item.objects.filter(response__run__project=self.project, rubric_item__points__gt=0).exists()
        self.offer("criterion", designs.checklist_criteria(self.project), "The score" if has_points else "")

    def _prepare_score(self) -> None:
        self.offer("run", [run.name for run in self.project.runs.scored()])
        self._offer_graders("The project's, if it has graded the run")
        self._describe("grader", "Grader to correct")

    def _prepare_free_form(self) -> None:
        project = self.project
        has_models = project.runs.scored().filter(dataset__checklist__isnull=False).values("pk").distinct().count() > 1
        self.initial.setdefault("by_question", has_models)
        current = project.raters.graders().listed().without_repeats().exclude(method=Rater.Method.BASELINE)
        people = access.physician_names(self.request.member, project)
        physicians = project.members.filter(grades=True, is_active=True).values_list("rater__name", "rater")
        self.offer("criteria", {kind.value: kind.label for kind in [Criteria.ALL, *loading.kinds_of_criteria(project)]})
        self.offer("grader", [grader.name for grader in names.newest(current)], "The project's")
        self.offer("physician", {name: people[pk] for name, pk in physicians}, "Whoever fits")

    def clean_due(self) -> str:
        due: date | None = self.cleaned_data["due"]
        return due.isoformat() if due else ""

    def clean_picked(self) -> list[str]:
        return [line.strip() for line in self.cleaned_data["picked"].splitlines() if line.strip()]

    def plan(self) -> StudyPlan:
        given = self.cleaned_data | {"picked": drawing.pick(self.project, self.cleaned_data.get("picked", []))}
        given["question"] = self.question.replace(FREE_FORM, "")
        return designs.plan_for(self.project, {name: value for name, value in given.items() if value not in (None, "")})


def _testable(project: Project) -> list[Rater]:
    return list(project.raters.with_verdicts().listed().without_repeats())
