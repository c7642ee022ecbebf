from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from grading.engine import answering, grading
from grading.engine.answering import ResponderConfig
from grading.engine.forms import ModelForm
from grading.jobs import control
from grading.models import Responder
from reviews import access, names
from reviews.access import Right
from reviews.curation import versions
from reviews.errors import Refusal
from reviews.models import Membership, Project
from reviews.studies.forms import choices


class AnswerForm(ModelForm):
    FIRST = ["name", "dataset", "base_url", "model", "samples", "limit", "grader", "input_price", "output_price"]
    field_order = FIRST

    name = forms.CharField(label="Name of the run", max_length=100, help_text="An existing one gets what it lacks.")
    dataset = forms.ChoiceField()
    samples = forms.IntegerField(
        label="Samples of each conversation", min_value=1, max_value=answering.MAX_SAMPLES, initial=1
    )
    limit = forms.IntegerField(label="Only the first conversations", min_value=1, max_value=2**31, required=False)
    grader = forms.ChoiceField(label="Then grade with", required=False)
    system_prompt = forms.CharField(widget=forms.Textarea({"rows": 3}), required=False, strip=False)
    concurrency = forms.IntegerField(
        label="Calls in flight", min_value=1, max_value=grading.MAX_CONCURRENCY, initial=grading.DEFAULT_CONCURRENCY
    )
    cap = forms.FloatField(
        label="Spending cap, in dollars", min_value=0, required=False, help_text="For answering and grading together."
    )

    def __init__(self, *args: Any, project: Project, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        graders = [grader.name for grader in names.current_graders(project) if grader.is_configured]
        self.fields["dataset"].choices = [(d.exact, str(d)) for d in project.datasets.order_by("pk")]  # type: ignore[attr-defined]
        first = project.datasets.order_by("pk").first()
        newest = first and versions.newest(project, first.name)
        self.fields["dataset"].initial = newest and newest.exact
        self.fields["grader"].choices = choices(graders, "Do not grade yet")  # type: ignore[attr-defined]
        self.fields["grader"].initial = graders[-1] if graders else ""


def _as_last_asked(project: Project, name: str) -> dict[str, Any]:
    """With the last job's samples and limit, so that a retry asks for what is missing and for no more."""
    earlier = Responder.objects.filter(run__project=project, run__name=name).first()
    if earlier is None or earlier.run.dataset is None:
        return {}
    job = project.jobs.filter(kind="respond", params__run=earlier.run_id).order_by("pk").last()
    extent = {key: job.params[key] for key in ("samples", "limit")} if job else {}
    return {**earlier.config, **extent, "name": name, "dataset": earlier.run.dataset.exact}


@access.requires(Right.RESEARCH)
def answer_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project, estimate = member.project, None
    form = AnswerForm(
        request.POST or None, project=project, initial=_as_last_asked(project, request.GET.get("from", ""))
    )
    if form.is_valid():
        given = form.cleaned_data
        try:
            with transaction.atomic():
                grader = grading.runnable(project, given["grader"]) if given["grader"] else None
                order = answering.Order(given["samples"], given["limit"], given["concurrency"], given["cap"], grader)
                run = answering.define(
                    names.dataset(project, given["dataset"]), given["name"], form.settings(ResponderConfig)
                )
                job = answering.draft(run, order)
                estimate = answering.estimate(job)
                if "estimate" not in request.POST:
                    return redirect("job", project.slug, control.start(job).pk)
                transaction.set_rollback(True)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    return render(request, "reports/answer.html", {"form": form, "estimate": estimate})
