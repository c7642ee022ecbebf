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
    if "restart" in request.POST or (failure.is_valid() and is_answered):
        with transaction.atomic():
            if chat.delete()[0] and failure.is_bound:
                *turns, failed = chat.messages
                found = {
                    "samples": [failed["content"]],
                    "source": f"Found by red-teaming: {failure.cleaned_data['fault']}",
                }
                authoring.propose(
                    project,
                    drafter.dataset if drafter else "main",
                    turns,
                    failure.tags(),
                    Origin.PHYSICIAN,
                    author=member.rater_id,
                    **found,
                )
                messages.success(request, _("Kept. Another physician will vet it."))
        return redirect("red-team", project.slug)
    if saying.is_valid() and drafter and not is_waiting:
        # A message that got no answer is replaced, not followed.
        turns = [
            *chat.messages[: None if is_answered else -1],
            saying.attached_to({"role": "user", "content": saying.cleaned_data["text"]}),
        ]
        try:
            _send(project, chat, turns, ModelConfig.model_validate(drafter.config))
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
def _send(project: Project, chat: Chat, turns: list[Message], config: ModelConfig) -> None:
    if len(turns) > MAX_TURNS:
        raise Refusal(f"A chat has at most {MAX_TURNS} messages. Start another.")
    if not config.accepts_images and any("images" in turn for turn in turns):
        raise Refusal("This model takes text only, so the image cannot be sent.")
    chat.messages = turns
    chat.job = drafting.start(project, "Answer a red-teaming message", [("reply", {"chat": chat.pk})])
    chat.save()
