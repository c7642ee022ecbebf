"""A physician's work other than grading."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from grading.drafting import rubric_help, work
from grading.jobs import control
from grading.models import Job
from healthbench_web.forms import task_kinds
from healthbench_web.forms.base import pressed
from healthbench_web.forms.tasks import as_typed
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to
from reviews.curation import authoring, tasks
from reviews.datasets import conversations
from reviews.people import access


def next_task(request: ProjectRequest) -> HttpResponse:
    task = tasks.take(request.member)
    return go_to(request, "task", task.pk) if task else go_to(request, "review")


def task_page(request: ProjectRequest, task_id: int) -> HttpResponse:
    member = request.member
    task = (
        access.tasks(member)
        .filter(holder=member.rater_id, pk=task_id)
        .exclude(conversation__in=conversations.withheld(request.project))
        .first()
    )
    if task is None:
        # A late submission gets its own writing back, and nothing of a task that is someone else's.
        typed = as_typed(request.POST).items()
        written = [text for name, text in typed if text and name.startswith(("text", "turn", "reason"))]
        return render(request, "tasks/gone.html", {"written": written}, status=404)
    if pressed(request, "skip"):
        tasks.skip(member, task)
    if pressed(request, "skip") or task.finished:
        return go_to(request, "next-task")
    form = task_kinds.KINDS[task.kind](request, task)
    if form.is_valid():
        with form.catching_errors():
            tasks.finish(member, task, form.finish)
            return go_to(request, "next-task", say=_("Saved. Thank you."))
    return render(request, "tasks/task.html", {"task": task, "form": form})


@require_POST
def keep_draft(request: ProjectRequest, task_id: int) -> HttpResponse:
    return HttpResponse(status=204 if tasks.keep_draft(request.member, task_id, as_typed(request.POST)) else 404)


@require_POST
def help_with_rubric(request: ProjectRequest, task_id: int) -> HttpResponse:
    task = get_object_or_404(
        tasks.waiting(request.project), holder=request.member.rater_id, pk=task_id, kind=authoring.WRITE
    )
    has_drafter = rubric_help.is_on_offer(task)
    if has_drafter:
        rubric_help.ask_for_help(request.member, task.pk, wants_suggestions=pressed(request, "suggest"))
        if pressed(request, "retry"):
            rubric_help.retry(request.member, task)
        task.refresh_from_db()
    started = rubric_help.jobs_of(task)
    task.refresh_from_db()  # after its jobs, so that it has what any finished one has brought
    context = {
        "task": task,
        "has_drafter": has_drafter,
        "is_waiting": any(job.state in Job.ACTIVE for job in started.values()),
        "troubles": {what: trouble for what, job in started.items() if (trouble := work.trouble(job))},
        "is_retriable": any(map(control.retriable, started.values())),
    }
    return render(request, "tasks/rubric_offers.html", context)
