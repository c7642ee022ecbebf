from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh, trigger_client_event

from grading.drafting.work import kind_of
from grading.imports import ImportSpec
from grading.jobs import control
from grading.llm.outcomes import UNREADABLE
from grading.models import Job
from grading.rendering import links
from grading.reports import search
from healthbench_web.forms.base import pressed
from healthbench_web.forms.finding import STATES, JobFilters
from healthbench_web.forms.graders import ResumeForm
from healthbench_web.middleware import came_from
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_back, go_to, paginate
from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.datasets import checklists, conversations
from reviews.exchange import uploads
from reviews.judgments import exposure
from reviews.models import Response


def job_list(request: ProjectRequest) -> HttpResponse:
    filters = JobFilters(request.GET, request.project)
    every = control.visible_to(request.member).defer("exchanges").order_by("-pk")
    jobs = every.filter(search.holding_all("title", search.words_of(filters.cleaned_data["q"])))
    if state := filters.cleaned_data["state"]:
        jobs = jobs.filter(state__in=STATES[state])
    page = paginate(request, jobs, 50)
    return render(request, "jobs/page.html", {"filters": filters, "page": page, "has_jobs": page or every.exists()})


def job_line(request: ProjectRequest, job_id: int) -> HttpResponse:
    """A job's line in any list, which asks for itself again while the job moves."""
    job = get_object_or_404(control.visible_to(request.member).defer("exchanges"), pk=job_id)
    response = render(request, "jobs/line.html", {"job": job})
    return response if job.is_moving else trigger_client_event(response, "job-ended")


def job_page(request: ProjectRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(control.visible_to(request.member), pk=job_id)
    if request.htmx and job.is_moving:
        return render(request, "jobs/progress.html", {"job": job})
    if request.htmx and job.following_id and not job.missing:
        return HttpResponseClientRedirect(links.path(request.project.slug, "job", job.following_id))
    if request.htmx:
        return HttpResponseClientRefresh()
    withheld = conversations.withheld(request.project)
    hidden = bulk.ids_of(Response.objects.filter(conversation__in=withheld))
    exchanges = [exchange for exchange in job.exchanges if exchange["response"] not in hidden]
    failures = job.failures.select_related(
        "item__criterion", "item__response__conversation", "conversation", "grader", "draft"
    )
    failures = failures.exclude(item__response__in=hidden).exclude(conversation__in=withheld)
    page = paginate(request, failures.order_by("pk"), 50)
    # An unreadable reply is shown as it came, and may well say what the grader thinks.
    quoted = [failure.item.response_id for failure in page if failure.item and failure.reason == UNREADABLE]
    tried = [exchange["response"] for exchange in exchanges]
    exposure.record(request.member.rater_id, quoted + tried, route="job")
    resume = ResumeForm(request, initial={"cap": job.cap})
    rows = [(failure, failure.draft and kind_of(failure.draft)) for failure in page]
    context: dict[str, Any] = {"job": job, "resume": resume, "page": page, "rows": rows, "exchanges": exchanges}
    if job.kind == ImportSpec.KIND:
        context["bare"] = checklists.first_without_criteria(request.project)
        context["is_kept"] = uploads.is_kept(request.project, job.params.get("uploads", ""))
    return render(request, "jobs/job.html", context | {"retriable": control.retriable(job)})


@require_POST
def control_job(request: ProjectRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(control.visible_to(request.member), pk=job_id)
    form = ResumeForm(request)
    if pressed(request, "retry") and form.is_valid():
        retry = control.retry(job, cap=form.cleaned_data["cap"], actor=request.user)
        return _stay_or_show(request, retry)
    if pressed(request, "leave"):
        control.leave_missing(job, actor=request.user)
        return go_back(request, say="They stay missing. The job's own page can still retry them.")
    if pressed(request, "pause"):
        control.pause(job, actor=request.user)
    elif pressed(request, "cancel"):
        control.cancel(job, actor=request.user)
    elif form.is_valid():
        control.resume(job, cap=form.cleaned_data["cap"], actor=request.user)
    else:
        raise UserError("The spending cap must be an amount of 0 or more.")
    return _stay_or_show(request, job)


def _stay_or_show(request: ProjectRequest, job: Job) -> HttpResponse:
    """A page that follows its jobs by itself asks to be shown again."""
    page = came_from(request) if pressed(request, "stay") else ""
    return redirect(page) if page else go_to(request, "job", job.pk)
