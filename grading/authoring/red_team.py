"""A physician chats with a model to make it fail, and keeps the conversation in which it did."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from grading.authoring.forms import AboutForm
from grading.engine import drafting
from grading.engine.config import ModelConfig
from grading.models import Chat, Drafter, Job
from reviews import access
from reviews.access import Right
from reviews.curation import authoring
from reviews.curation.attachments import AttachmentFields
from reviews.errors import Refusal
from reviews.models import Membership, Message, Origin, Project
from reviews.tasks.base import Prose

MAX_TURNS = 40


class MessageForm(AttachmentFields):
    field_order = ["text"]
    text = Prose(label=_("Your message"), rows=3)


class FailureForm(AboutForm):
    fault = Prose(label=_("What went wrong in its last response?"), rows=3)


class Reply:
    def __init__(self, project: Project, params: dict[str, Any]) -> None:
        self.chats = Chat.objects.filter(pk=params["chat"])
        self.turns: list[Message] = self.chats.values_list("messages", flat=True).first() or []

    def ask(self) -> list[Message]:
        return self.turns

    def read(self, text: str) -> str:
        return text

    def store(self, value: str) -> None:
        # An old job may be resumed after a later one has answered.
        if self.turns and self.turns[-1]["role"] == "user":
            self.chats.update(messages=[*self.turns, {"role": "assistant", "content": value}])


@access.requires(Right.GRADE)
def chat_page(request: HttpRequest, member: Membership) -> HttpResponse:
    """Each physician has one chat at a time, with the project's drafting model."""
    project = member.project
    drafter = Drafter.objects.filter(project=project).first()
    chat, _created = Chat.objects.select_related("job").get_or_create(rater_id=member.rater_id)
    is_waiting = bool(chat.job and chat.job.state in Job.ACTIVE)
    is_answered = bool(chat.messages) and chat.messages[-1]["role"] == "assistant"
    if request.htmx:  # type: ignore[attr-defined]
        return HttpResponse(status=204, headers={} if is_waiting else {"HX-Refresh": "true"})
    saying = MessageForm(request.POST, request.FILES) if "send" in request.POST else MessageForm()
    failure = FailureForm(request.POST if "keep" in request.POST else None, project=project)
    if "restart" in request.POST:
        chat.delete()
        return redirect("red-team", project.slug)
    if drafter and is_answered and failure.is_valid():
        _keep(member, chat, drafter.dataset, failure)
        messages.success(request, _("Kept. Another physician will vet it."))
        return redirect("red-team", project.slug)
    if drafter and not is_waiting and "retry" in request.POST and chat.messages and not is_answered:
        _send(chat, chat.messages, drafter)
        return redirect("red-team", project.slug)
    if drafter and not is_waiting and saying.is_valid():
        # A message that got no answer is replaced, not followed.
        earlier = chat.messages if is_answered else chat.messages[:-1]
        try:
            _send(
                chat, [*earlier, saying.attached_to({"role": "user", "content": saying.cleaned_data["text"]})], drafter
            )
        except Refusal as refusal:
            saying.add_error(None, str(refusal))
        else:
            return redirect("red-team", project.slug)
    context = {
        "chat": chat,
        "drafter": drafter,
        "saying": saying,
        "failure": failure,
        "is_waiting": is_waiting,
        "is_answered": is_answered,
        "trouble": drafting.trouble(chat.job),
    }
    return render(request, "authoring/red_team.html", context)


@transaction.atomic
def _keep(member: Membership, chat: Chat, dataset: str, failure: FailureForm) -> None:
    if not chat.delete()[0]:
        return  # sent twice
    *turns, failed = chat.messages
    authoring.propose(
        member.project,
        dataset,
        turns,
        failure.tags(),
        Origin.PHYSICIAN,
        author=member.rater_id,
        samples=[failed["content"]],
        source=f"Found by red-teaming: {failure.cleaned_data['fault']}",
    )


@transaction.atomic
def _send(chat: Chat, turns: list[Message], drafter: Drafter) -> None:
    if len(turns) > MAX_TURNS:
        raise Refusal(f"A chat has at most {MAX_TURNS} messages. Start another.")
    if not ModelConfig.model_validate(drafter.config).accepts_images and any("images" in turn for turn in turns):
        raise Refusal("This model takes text only, so the image cannot be sent.")
    chat.messages = turns
    chat.job = drafting.start(drafter.project, "Answer a red-teaming message", [("reply", {"chat": chat.pk})])
    chat.save()
