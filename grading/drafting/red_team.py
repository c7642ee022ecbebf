"""A physician chats with a model to make it fail, and keeps the conversation in which it did."""

from dataclasses import dataclass
from functools import cached_property

from django.db import transaction

from grading.drafting import work
from grading.models import Chat, Job
from reviews.core.errors import UserError
from reviews.core.records import Message
from reviews.curation import authoring
from reviews.models import Membership, Origin, Project
from reviews.people import audit

MAX_TURNS = 40


@dataclass(frozen=True)
class ChatReply(work.DraftKind):
    KIND = "reply"
    chat: int

    @cached_property
    def turns(self) -> list[Message]:
        return Chat.objects.filter(pk=self.chat).values_list("messages", flat=True).first() or []

    def __str__(self) -> str:
        return "The reply in a physician's red-teaming chat"

    def follow(self, retry: Job) -> None:
        Chat.objects.filter(pk=self.chat).update(job=retry)

    def ask(self) -> list[Message]:
        return self.turns

    def store(self, project: Project, value: str) -> None:
        # An old job may be resumed after a later one has answered.
        if self.turns and self.turns[-1]["role"] == "user":
            Chat.objects.filter(pk=self.chat).update(messages=[*self.turns, {"role": "assistant", "content": value}])


def chat_of(member: Membership) -> Chat:
    """Each physician has one chat at a time, with the project's drafting model."""
    return Chat.objects.select_related("job").get_or_create(rater_id=member.rater_id)[0]


def discard(chat: Chat) -> bool:
    """Whether it was still there."""
    return bool(chat.delete()[0])


@transaction.atomic
def keep(member: Membership, chat: Chat, tags: list[str], fault: str) -> None:
    project = member.project
    project.bump_revision()
    if discard(chat):
        *turns, failed = chat.messages
        context = {"samples": [failed["content"]], "source": f"Found by red-teaming: {fault}"}
        dataset = project.drafter.dataset
        authoring.propose(project, dataset, turns, tags, Origin.PHYSICIAN, author=member.rater_id, **context)
        audit.record(project, member.user, "Kept a red-teaming conversation")


@transaction.atomic
def send(member: Membership, chat: Chat, turn: Message) -> None:
    """A message that got no answer is replaced, not followed."""
    turns = [*(chat.messages if chat.is_answered else chat.messages[:-1]), turn]
    if len(turns) > MAX_TURNS:
        raise UserError(f"A chat has at most {MAX_TURNS} messages. Start another.")
    if not member.project.drafter.config.get("accepts_images") and any("images" in one for one in turns):
        raise UserError("This model takes text only, so the image cannot be sent.")
    if chat.job:
        Job.objects.filter(pk=chat.job.pk).update(is_retried=True)
    chat.job = work.start(member.project, "Answer a red-teaming message", [ChatReply(chat.pk)], actor=member.user)
    chat.messages = turns
    chat.save()
