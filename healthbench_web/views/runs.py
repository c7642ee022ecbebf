"""One run's pages, and making a run."""

from typing import Any

from django.db import transaction
from django.forms import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from grading.analysis import failures, usage
from grading.analysis.draws import Cause
from grading.answering import work
from grading.jobs import control
from grading.rendering import links
from grading.rendering.document import Document
from grading.reports.runs import cases, corrected, failed, scores
from grading.reports.runs.sample import load_sample
from healthbench_web.forms.base import posted, pressed
from healthbench_web.forms.graders import settings_in_words
from healthbench_web.forms.reports import TickedForm
from healthbench_web.forms.runs import AnswerForm, CaseFilters, DetailsForm, FailureFilters, RunFilters, WholeRunFilters
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.responses import browsing, reading
from healthbench_web.views.shortcuts import go_to, respond
from reviews.core.errors import UserError, check_unchanged
from reviews.core.records import digest
from reviews.datasets import conversations, responses
from reviews.models import Run, StudyQuestion
from reviews.studies import leases, opening
from reviews.studies.plans import StudyPlan


def _run(request: ProjectRequest, run_id: int) -> Run:
    return get_object_or_404(request.project.runs.exclude(dataset=None).select_related("dataset"), pk=run_id)


def answer_page(request: ProjectRequest) -> HttpResponse:
    form, estimate = AnswerForm(request), None
    if form.is_valid():
        with form.catching_errors(), transaction.atomic():
            spec = form.spec()
            estimate = work.estimate(request.project, spec)
            if not pressed(request, "estimate"):
                return go_to(request, "job", control.start(request.project, spec, actor=request.user).pk)
            transaction.set_rollback(True)
    return render(request, "runs/answer.html", {"form": form, "estimate": estimate})


def run_page(request: ProjectRequest, run_id: int) -> HttpResponse:
    run = _run(request, run_id)
    filters = RunFilters(request.GET, run)
    document = scores.report(run, *(filters.cleaned_data[name] for name in ("grader", "dataset", "subgroup")))
    jobs = control.changing(request.member, [run])
    return respond(request, document, "runs/run.html", filters, is_savable=True, run=run, jobs=jobs)


def corrected_page(request: ProjectRequest, run_id: int) -> HttpResponse:
    run = _run(request, run_id)
    filters = WholeRunFilters(request.GET, run)
    grader = filters.cleaned_data["grader"]
    conversations.detect_languages(request.project)
    sample = load_sample(run, grader)
    blocking = [case for case in sample.draw.blocking if not case.study.ending]
    unjudged = [case for case in blocking if case.cause == Cause.CANNOT_JUDGE]
    if pressed(request, "ask_again"):
        for case in unjudged:
            leases.ask_another(case.study, case.response_id, actor=request.user)
        return redirect(request.get_full_path())
    causes = {case.cause for case in sample.draw.blocking}
    context: dict[str, Any] = {
        "run": run,
        "planner": links.to(request.project, "new-study", question=StudyQuestion.SCORE, run=run.name, grader=grader),
        "needs_physician": sample.draw.out_of_reach or Cause.NO_PHYSICIAN in causes,
        "unjudged": unjudged,
        "closed": {case.study for case in blocking if case.cause == Cause.CLOSED},
    }
    return respond(
        request, corrected.report(run, grader, sample), "runs/corrected.html", filters, is_savable=True, **context
    )


def failures_page(request: ProjectRequest, run_id: int) -> HttpResponse:
    run = _run(request, run_id)
    filters, form = FailureFilters(request.GET, run), TickedForm(request)
    query = filters.asked
    listed = failures.worst_first(query)
    seen = digest(sorted(listed))
    if form.is_valid():
        with form.catching_errors():
            picked = sorted(run.responses.filter(pk__among=form.cleaned_data["ids"]).values_list("pk", flat=True))
            if pressed(request, "all"):
                check_unchanged(posted(request, "all"), seen, "The list")
                picked = sorted(listed)
            if not picked:
                raise UserError("Nothing was sent: none of those is a response of this run.")
            plan = StudyPlan(name=f"Failures of {run}", picked=picked)
            return go_to(request, "study", opening.open_study(request.project, plan, actor=request.user).pk)
    context = browsing(request, list(listed), lambda response: reading(request, response, failed=query.grader))
    document = failed.as_page(query, listed, list(context["page"]))
    return respond(request, document, "runs/failures.html", filters, run=run, ticks=form, seen=seen, **context)


def cases_page(request: ProjectRequest, run_id: int) -> HttpResponse:
    run = _run(request, run_id)
    filters = CaseFilters(request.GET, run)
    query = filters.asked
    criterion = query.asked.criterion_id if query.asked else None
    context = browsing(request, list(query.listed), lambda response: reading(request, response, criterion=criterion))
    return respond(request, cases.as_page(query, list(context["page"])), "runs/run.html", filters, run=run, **context)


def details_page(request: ProjectRequest, run_id: int) -> HttpResponse:
    run = _run(request, run_id)
    form = DetailsForm(request, initial=model_to_dict(run, DetailsForm.base_fields.keys()))
    if form.is_valid():
        responses.describe_run(run, **form.cleaned_data, actor=request.user)
        return go_to(request, "run-details", run.pk, say="Details saved.")
    settings = settings_in_words(run.responder.config) if hasattr(run, "responder") else []
    context: dict[str, Any] = {"run": run, "form": form, "usage": usage.of(run), "settings": settings}
    return respond(request, Document(f"Details of {run}", []), "runs/details.html", **context)
