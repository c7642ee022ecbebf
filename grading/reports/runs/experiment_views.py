"""Physician baselines and robustness: each a report, with the forms that gather its data."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from grading.authoring import variants as drafting
from grading.engine import answering
from grading.jobs import control
from grading.models import Grader, Responder
from grading.reports import caching, pages
from grading.reports.document import Document, Text
from grading.reports.pages import Choice
from grading.reports.runs import baselines, robustness, scored
from reviews import access, names
from reviews.access import Right
from reviews.curation import variants, writing
from reviews.display import counted
from reviews.errors import Refusal
from reviews.models import Membership, Project, Rater, Run, Variant


class _DatasetForm(forms.Form):
    dataset = forms.ChoiceField()

    def __init__(self, request: HttpRequest, project: Project, prefix: str) -> None:
        """Bound only if its own button was pressed."""
        super().__init__(request.POST if prefix in request.POST else None, prefix=prefix)
        self.project = project
        self.fields["dataset"].choices = [(d.exact, str(d)) for d in project.datasets.order_by("pk")]  # type: ignore[attr-defined]

    def clean_dataset(self) -> Any:
        return names.dataset(self.project, self.cleaned_data["dataset"])


class WritingForm(_DatasetForm):
    name = forms.CharField(label="Name of the run", max_length=100)
    count = forms.IntegerField(label="Conversations, drawn at random", min_value=1, max_value=5000, initial=20)
    sources = forms.ModelMultipleChoiceField(
        Run.objects.none(),
        label="Start from these runs' responses (none means unassisted)",
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )


class VariantsForm(_DatasetForm):
    kinds = forms.MultipleChoiceField(choices=Variant.Kind.choices, widget=forms.CheckboxSelectMultiple)
    language = forms.CharField(label="Language to translate into", max_length=40, required=False)
    count = forms.IntegerField(label="Conversations, drawn at random", min_value=1, max_value=5000, initial=30)


@access.requires(Right.RESEARCH)
def baselines_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    published, asking = _DatasetForm(request, project, "published"), WritingForm(request, project, "ask")
    asking.fields["sources"].queryset = project.runs.exclude(dataset=None).filter(by_physicians=False)  # type: ignore[attr-defined]
    for form in (form for form in (published, asking) if form.is_valid()):
        try:
            if form is published:
                done = f"{counted(len(writing.import_published(**form.cleaned_data)), 'run')} are ready to be graded."
            else:
                done = f"The conversations of {writing.ask(**form.cleaned_data)} are in the physicians' queue."
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            project.touch()
            messages.success(request, done)
            return redirect("baselines", project.slug)
    graded = [g for run in scored.runs_of(project) if run.by_physicians for g in scored.graders_of(run)]
    grader, choice = pages.pick_grader(request, member, dict.fromkeys(graded))
    document = caching.cached(
        project, ("baselines", grader and grader.pk), lambda: baselines.report(project, grader), uses_labels=False
    )
    context = {"choices": [choice] if grader else [], "published": published, "asking": asking}
    return pages.respond(request, member, document, "reports/baselines.html", **context)


@access.requires(Right.RESEARCH)
def robustness_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = VariantsForm(request, project, "draft")
    if form.is_valid():
        try:
            return redirect("job", project.slug, drafting.start(**form.cleaned_data).pk)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    runs = scored.runs_of(project)
    bases = [run for run in runs if run.dataset and variants.companion(run.dataset)]
    base, choices = _pick(request, "run", "On the originals", bases)
    document, shifted, grader = (
        Document("Robustness", [Text("No variant has been vetted yet, for any dataset that has a run.", "lead")]),
        None,
        None,
    )
    if base and base.dataset:
        fitting = [
            run for run in runs if run.dataset and run.dataset.name == variants.companion_name(base.dataset.name)
        ]
        shifted, more = _pick(
            request, "shifted", "On the variants", sorted(fitting, key=lambda run: run.name != _shifted_name(base))
        )
        grader, graders = pages.pick_grader(request, member, scored.graders_of(base))
        choices += more + ([graders] if grader else [])
        if "answer" in request.POST:
            return redirect("job", project.slug, _answer_variants(base, grader))
        document = Document("Robustness", [Text("The vetted variants have not been answered yet.", "lead")])
        if shifted:
            document = robustness.report(base, shifted, grader)
            if "flips" in request.GET and "format" not in request.GET:
                document.blocks += robustness.flipping(base, shifted, grader, member)
    statuses = (
        Variant.objects.filter(conversation__project=project)
        .values_list("conversation__status")
        .annotate(n=Count("pk"))
    )
    context = {
        "choices": choices,
        "form": form,
        "statuses": dict(statuses),
        "shifted": shifted,
        "answerable": base if base and Responder.objects.filter(run=base).exists() else None,
    }
    return pages.respond(request, member, document, "reports/robustness.html", **context)


def _pick(request: HttpRequest, name: str, label: str, runs: list[Run]) -> tuple[Run | None, list[Choice]]:
    run = next((run for run in runs if str(run.pk) == request.GET.get(name)), next(iter(runs), None))
    return run, [Choice(name, label, str(run.pk), [(str(one.pk), one.name) for one in runs])] if run else []


def _shifted_name(base: Run) -> str:
    return f"{base.name[:85]}, on variants"


def _answer_variants(base: Run, grader: Rater | None) -> int:
    """With the very model and settings of `base`, and then its grader."""
    responder = Responder.objects.filter(run=base).first()
    dataset = base.dataset and variants.companion(base.dataset)
    if responder is None or dataset is None:
        raise Refusal(f"“{base}” was not answered here. Import its responses to the variants as another run.")
    run = answering.define(dataset, _shifted_name(base), responder.config, by_operator=responder.by_operator)
    then_grade = Grader.objects.filter(rater=grader).first()
    return control.start(answering.draft(run, answering.Order(then_grade=then_grade))).pk
