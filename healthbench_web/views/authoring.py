"""New conversations: physicians' templates, red-teaming, and a model's drafts."""

from contextlib import nullcontext

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from grading.drafting import red_team, work
from grading.llm.config import ModelConfig
from grading.models import Drafter
from grading.rendering import links
from healthbench_web.forms.authoring import (
    DrafterForm,
    FailureForm,
    MessageForm,
    QueriesForm,
    ScenarioForm,
    TemplatesForm,
)
from healthbench_web.forms.base import pressed
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import ask_first, go_to
from reviews.core.display import counted
from reviews.curation import authoring, tasks
from reviews.models import Status


def contribute(request: ProjectRequest) -> HttpResponse:
    form = ScenarioForm(request)
    if form.is_valid():
        authoring.add_scenario(request.member, **form.cleaned_data)
        saved = _("Template saved. An admin has a model draft conversations from it.")
        return go_to(request, "contribute", say=saved)
    scenarios = request.project.scenarios.filter(author=request.member.rater_id).order_by("-pk")[:50]
    context = {"form": form, "waiting": tasks.open_to(request.member).count(), "scenarios": scenarios}
    return render(request, "authoring/contribute.html", context)


def authoring_page(request: ProjectRequest) -> HttpResponse:
    project = request.project
    drafter = Drafter.objects.filter(project=project).first()
    form = DrafterForm(request, initial=drafter.config | {"dataset": drafter.dataset} if drafter else {})
    if form.is_valid():
        with form.catching_errors():
            work.choose_drafter(project, form.settings(ModelConfig), form.cleaned_data["dataset"], actor=request.user)
            return go_to(request, "authoring", say="The drafting model is saved.")
    queries, templates = QueriesForm(request), TemplatesForm(request)
    for source in queries, templates:
        if drafter and source.is_valid():
            drafts = source.drafts(drafter.dataset)
            job = work.start(project, f"Draft {counted(len(drafts), 'conversation')}", drafts, actor=request.user)
            return go_to(request, "job", job.pk)
    counts = dict(project.conversations.values_list("status").annotate(n=Count("pk")))
    stages = [(status, counts.get(status, 0)) for status in Status if status != Status.READY]
    context = {"drafter": drafter, "form": form, "queries": queries, "templates": templates, "stages": stages}
    return render(request, "authoring/authoring.html", context)


def chat_page(request: ProjectRequest) -> HttpResponse:
    chat = red_team.chat_of(request.member)
    if request.htmx:
        return HttpResponse(status=204, headers={} if chat.is_waiting else {"HX-Refresh": "true"})
    saying, failure = MessageForm(request), FailureForm(request)
    has_drafter = Drafter.objects.filter(project=request.project).exists()
    if pressed(request, "restart"):
        question, back = _("Discard this chat?"), links.to(request.project, "red-team")
        if asking := ask_first(
            request, question, _("Its messages cannot be brought back."), yes=_("Discard it"), back=back
        ):
            return asking
        red_team.discard(chat)
        return go_to(request, "red-team")
    if has_drafter and chat.is_answered and failure.is_valid():
        red_team.keep(request.member, chat, failure.tags(), failure.cleaned_data["fault"])
        return go_to(request, "red-team", say=_("Kept. Another physician will vet it."))
    is_retry = pressed(request, "retry") and chat.messages and not chat.is_answered
    if has_drafter and not chat.is_waiting and (is_retry or saying.is_valid()):
        turn = (
            chat.messages[-1]
            if is_retry
            else saying.attached_to({"role": "user", "content": saying.cleaned_data["text"]})
        )
        with nullcontext() if is_retry else saying.catching_errors():
            red_team.send(request.member, chat, turn)
            return go_to(request, "red-team")
    context = {"chat": chat, "has_drafter": has_drafter, "saying": saying, "failure": failure}
    return render(request, "authoring/red_team.html", context | {"trouble": work.trouble(chat.job)})
