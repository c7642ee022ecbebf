"""A new conversation's way into a dataset: vetted, given a rubric, and that rubric reviewed by a second physician."""

import secrets
from typing import Any

from django import forms
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from reviews import languages
from reviews.curation import editing, library, rubrics
from reviews.curation.attachments import AttachmentFields
from reviews.curation.rubric_form import RubricRows
from reviews.files.records import RubricLine
from reviews.models import Conversation, Membership, Message, Origin, Project, Status
from reviews.tasks import queue
from reviews.tasks.base import DecisionForm, TaskForm

VET, WRITE, REVIEW = "vet", "write-rubric", "review-rubric"
CHECKS = {
    "realistic": _("A real person could have written this"),
    "relevant": _("It is about health, and worth testing a model on"),
    "accurate": _("Its clinical details hold together"),
}


@transaction.atomic
def propose(
    project: Project,
    dataset: str,
    turns: list[Message],
    tags: list[str],
    origin: Origin,
    *,
    author: int | None = None,
    **context: Any,
) -> Conversation:
    """`context` goes with it from task to task: its `source` and any sample responses, as `samples`."""
    conversation = project.conversations.create(
        prompt_id=secrets.token_hex(8),
        messages=turns,
        tags=tags,
        language=languages.from_tags(tags),
        origin=origin,
        author_id=author,
        status=Status.TO_VET,
    )
    queue.add(VET, conversation, not_for=[author], dataset=dataset, **context)
    project.touch()
    return conversation


def _move(conversation: Conversation, status: Status) -> None:
    conversation.status = status
    conversation.save()
    conversation.project.touch()


class VettingForm(AttachmentFields, DecisionForm):
    title = _("Vet this conversation")
    guidance = _(
        "Accept it as it is or with your edits, or reject it with a reason. You may add an image or a table of results."
    )
    material = "tasks/context.html"

    def prepare(self) -> None:
        self.add_turn_fields()
        for name, label in CHECKS.items():
            self.fields[name] = forms.BooleanField(label=label, required=False)
        self.order_fields(
            [*(f"turn{n}" for n in range(len(self.task.conversation.messages))), "image", "table", *CHECKS]
        )

    def clean(self) -> dict[str, Any]:
        if self.is_accepted and not all(self.cleaned_data.get(name) for name in CHECKS):
            raise forms.ValidationError(
                _("To accept it, confirm all three points. Edit it until you can, or reject it.")
            )
        return self.cleaned_data

    def finish(self, member: Membership) -> dict[str, Any]:
        conversation = self.task.conversation
        result = {name: self.cleaned_data[name] for name in ("decision", "reason", *CHECKS)}
        if not self.is_accepted:
            _move(conversation, Status.REJECTED)
            return result
        *earlier, last = self.edited_turns()
        turns = [*earlier, self.attached_to(last)]
        result["edited"] = turns != conversation.messages
        # Nothing has been judged on it yet, so its text may still change in place.
        conversation.messages, conversation.accepted_by_id = turns, member.rater_id
        _move(conversation, Status.NEEDS_RUBRIC)
        queue.add(WRITE, conversation, **self.task.params)
        return result


def _lines(stored: list[list[Any]]) -> list[RubricLine]:
    return [RubricLine(text, points, tuple(tags)) for text, points, tags in stored]


class RubricForm(RubricRows, TaskForm):
    title = _("Write the rubric")
    guidance = _(
        "List what a response should do, and with negative points what it must not. Make each criterion one thing "
        "that can be checked on its own; word a negative one as the fault itself, such as “Advises waiting.”"
    )
    material = "tasks/rubric_help.html"

    def prepare(self) -> None:
        self.add_rows(_lines(self.task.params.get("lines", [])))

    def clean(self) -> dict[str, Any]:
        super().clean()
        self.require_positive_points()
        return self.cleaned_data

    def finish(self, member: Membership) -> dict[str, Any]:
        texts = {line.criterion for line in self.lines}
        suggested = texts & {one["criterion"] for one in self.task.params.get("suggestions", [])}
        rubrics.add_criteria(member.project, suggested, Origin.MODEL, accepted_by=member.rater_id)
        rubrics.add_criteria(member.project, texts - suggested, Origin.PHYSICIAN, author=member.rater_id)
        _move(self.task.conversation, Status.IN_REVIEW)
        # One entry for each round, which also keeps a second review from being taken for a copy of the first.
        writers = [*self.task.params.get("writers", []), member.rater_id]
        params = self.task.params | {"lines": self.lines, "writers": writers, "suggestions": [], "returned": ""}
        queue.add(REVIEW, self.task.conversation, not_for=writers, **params)
        return {}


class ReviewForm(RubricRows, DecisionForm):
    title = _("Review this rubric")
    guidance = _(
        "Another physician wrote it. Accept it as it is or with your edits, or reject it with a "
        "reason, which sends it back to be rewritten."
    )
    material = "tasks/context.html"

    def prepare(self) -> None:
        self.add_rows(_lines(self.task.params["lines"]))

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.is_accepted:
            self.require_positive_points()
        return self.cleaned_data

    def finish(self, member: Membership) -> dict[str, Any]:
        conversation, texts = self.task.conversation, [line.criterion for line in self.lines]
        ids = rubrics.add_criteria(member.project, texts, Origin.PHYSICIAN, author=member.rater_id)
        if self.is_accepted:
            theirs = member.project.criteria.filter(pk__in=ids.values(), origin=Origin.PHYSICIAN, accepted_by=None)
            theirs.exclude(author=member.rater_id).update(accepted_by=member.rater_id)
            self._admit(member)
        else:
            _move(conversation, Status.NEEDS_RUBRIC)
            params = self.task.params | {"lines": self.lines, "returned": self.cleaned_data["reason"]}
            queue.add(WRITE, conversation, not_for=[member.rater_id], **params)
        return {name: self.cleaned_data[name] for name in ("decision", "reason")}

    def _admit(self, member: Membership) -> None:
        conversation, dataset = self.task.conversation, self.task.params["dataset"]
        _move(conversation, Status.READY)
        proposal = editing.Proposal(conversation.pk, None, self.lines)
        editing.save(member, dataset, [proposal], reason="Written by one physician, and reviewed by this one.")
        library.ask(conversation, dataset)
