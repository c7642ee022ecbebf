from collections import Counter
from typing import Any

from django import forms
from django.forms import model_to_dict

from grading.analysis import loading
from healthbench_web.forms.base import ActionForm, ProseField, dataset_options, in_words, run_names, unless_unchanged
from healthbench_web.forms.filters import MAX_OFFERED, Choice, FilterForm
from healthbench_web.routing import ProjectRequest
from reviews.core import display, languages
from reviews.core.display import counted
from reviews.datasets import conversations, names
from reviews.models import Criteria, Mode, Rater, Study
from reviews.people import access
from reviews.studies import remarks, revising
from reviews.studies.adjudication import Dispute
from reviews.studies.opening import MAX_PER_RESPONSE, StudyPlan, pick


class StudyForm(ActionForm):
    FIRST = ["run", "dataset", "theme", "language", "tag", "sample", "by_question", "per_response", "mode", "criteria"]
    field_order = FIRST

    run = forms.ChoiceField(required=False)
    dataset = forms.ChoiceField(required=False)
    theme = forms.ChoiceField(required=False)
    language = forms.ChoiceField(required=False)
    tag = forms.ChoiceField(label="Subgroup", required=False)
    sample = forms.IntegerField(
        label="Random sample of", min_value=1, required=False, help_text="In proportion by theme. Empty means all."
    )
    by_question = forms.BooleanField(
        label="Sample by question",
        required=False,
        help_text="Every model is then rated on the same cases, and the sample counts conversations, not responses.",
    )
    seed = forms.IntegerField(min_value=0, max_value=10**9, required=False, help_text="Drawn for you if empty.")
    criteria = forms.ChoiceField(label="Ask about", choices=Criteria.choices, required=False)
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

    def prepare(self) -> None:
        project = self.project
        has_models = project.runs.scored().filter(dataset__checklist__isnull=False).values("pk").distinct().count() > 1
        self.initial = {"by_question": has_models} | self.request.GET.dict()
        conversations.detect_languages(project)
        known = loading.project_facets(project)
        current = names.newest(
            project.raters.graders().listed().without_repeats().exclude(method=Rater.Method.BASELINE)
        )
        people = access.physician_names(self.request.member, project)
        physicians = project.members.filter(grades=True, is_active=True).values_list("rater__name", "rater")
        self.offer("run", run_names(project), "All runs")
        self.offer("dataset", dataset_options(project), "All datasets")
        self.offer("theme", in_words(known.themes), "All themes")
        self.offer("language", in_words(known.languages, languages.shown_as), "All languages")
        subgroups = [tag for tag in loading.project_tags(project) if not tag.startswith(("theme:", "language:"))]
        self.offer("tag", in_words(subgroups[:MAX_OFFERED], display.tag), "All subgroups")
        self.offer("grader", [grader.name for grader in current], "The project's")
        self.offer("physician", {name: people[pk] for name, pk in physicians}, "Whoever fits")

    def plan(self) -> StudyPlan:
        listed = [line.strip() for line in self.cleaned_data["picked"].splitlines() if line.strip()]
        given: dict[str, Any] = self.cleaned_data | {"picked": pick(self.project, listed)}
        return StudyPlan(**{name: value for name, value in given.items() if value not in (None, "")})


class ReviseForm(ActionForm):
    name = forms.CharField(max_length=200)
    instructions = ProseField(
        required=False, help_text="Markdown. Physicians see any change before their next response."
    )
    size = forms.IntegerField(
        label="Responses", min_value=1, max_value=2**31, help_text="Further ones are drawn at random."
    )
    per_response = forms.IntegerField(label="Physicians per response", min_value=1, max_value=MAX_PER_RESPONSE)

    def __init__(self, request: ProjectRequest, study: Study) -> None:
        super().__init__(request, initial=model_to_dict(study) | {"size": revising.size_of(study)})
        if not revising.is_resizable(study):
            del self.fields["size"], self.fields["per_response"]
        else:
            self.fields["size"].label = f"{revising.unit_of(study).capitalize()}s"

    def clean_instructions(self) -> str:
        return unless_unchanged(self.cleaned_data["instructions"], self.initial["instructions"])


class RemarkFilters(FilterForm):
    kind = Choice("Show", remarks.KINDS)


class DisputesForm(ActionForm):
    kind = forms.MultipleChoiceField(label="Disputes to send", widget=forms.CheckboxSelectMultiple, required=False)
    limit = forms.IntegerField(label="At most this many items", min_value=1, initial=100, required=False)

    def prepare(self) -> None:
        self.offer("kind", {kind.name: kind.value for kind in Dispute})

    def show_counts(self, counts: Counter[Dispute]) -> None:
        self.offer("kind", {kind.name: f"{kind.value}: {counted(count, 'item')}" for kind, count in counts.items()})
        self.initial["kind"] = [kind.name for kind in counts]

    def clean_kind(self) -> list[Dispute]:
        return [Dispute[name] for name in self.cleaned_data["kind"]]
