from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from reviews import access
from reviews.access import Right
from reviews.errors import Refusal
from reviews.files.fields import storable
from reviews.models import Membership, Task
from reviews.tasks import queue
from reviews.tasks.base import TaskForm
from reviews.tasks.kinds import KINDS


@access.requires(Right.GRADE)
def next_task(request: HttpRequest, member: Membership) -> HttpResponse:
    task = queue.take(member)
    return redirect("task", member.project.slug, task.pk) if task else redirect("review", member.project.slug)


@access.requires(Right.GRADE)
def task_page(request: HttpRequest, member: Membership, task_id: int) -> HttpResponse:
    is_posted = request.method == "POST"
    # A task that has gone to someone else still shows a late submission its own text.
    task = get_object_or_404(
        member.project.tasks if is_posted else member.project.tasks.filter(holder=member.rater_id), pk=task_id
    )
    if "patient_data" in task.params and (member.is_treating or task.holder_id != member.rater_id):
        raise Http404
    if "skip" in request.POST:
        queue.skip(member, task)
    if "skip" in request.POST or (task.finished and task.holder_id == member.rater_id):
        return redirect("next-task", member.project.slug)
    form = KINDS[task.kind](*((request.POST, request.FILES) if is_posted else ()), task=task, initial=task.draft)
    if form.is_valid():
        try:
            _finish(member, task, form)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, _("Saved. Thank you."))
            return redirect("next-task", member.project.slug)
    return render(request, "tasks/task.html", {"task": task, "form": form})


@access.requires(Right.GRADE)
@require_POST
def keep_draft(request: HttpRequest, member: Membership, task_id: int) -> HttpResponse:
    draft = {
        storable(name): storable(text) for name, text in request.POST.dict().items() if name != "csrfmiddlewaretoken"
    }
    return HttpResponse(status=204 if queue.keep_draft(member, task_id, draft) else 404)


@transaction.atomic
def _finish(member: Membership, task: Task, form: TaskForm) -> None:
    member.project.lock()
    held = queue.held_by(member).filter(pk=task.pk)
    if not held.update(finished=timezone.now(), draft={}):
        if Task.objects.filter(pk=task.pk, holder=member.rater_id).exists():
            return  # submitted twice
        raise Refusal(
            _("This task waited too long and went to another physician. Copy anything that you want to keep.")
        )
    Task.objects.filter(pk=task.pk).update(result=form.finish(member))
