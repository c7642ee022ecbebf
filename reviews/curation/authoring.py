"""A new conversation's way into a dataset: vetted, given a rubric, and that rubric reviewed by a second physician."""

import random
import secrets
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from reviews.core import bulk, languages
from reviews.core.display import counted
from reviews.core.records import Message, RubricLine
from reviews.curation import editing, library
from reviews.datasets import conversations, images, rubrics, variants, versions
from reviews.models import Conversation, CurationTask, Dataset, Membership, Origin, Project, Status, User
from reviews.people import audit

VET, WRITE, REVIEW = "vet", "write-rubric", "review-rubric"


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
    project.bump_revision()
    conversation = project.conversations.create(
        prompt_id=secrets.token_hex(8),
        messages=[],
        tags=tags,
        language=languages.from_tags(tags),
        origin=origin,
        author_id=author,
        status=Status.TO_VET,
    )
    images.set_messages(conversation, turns)
    conversations.add_task(VET, conversation, not_for=[author], dataset=dataset, **context)
    return conversation


@transaction.atomic
def add_scenario(author: Membership, **fields: str) -> None:
    author.project.scenarios.create(author_id=author.rater_id, **fields)
    audit.record(author.project, author.user, "Wrote a scenario template")


def without_rubric(dataset: Dataset) -> QuerySet[Conversation]:
    """Its conversations that have their text and no rubric of their own, and are not on their way to one."""
    is_asked = Exists(CurationTask.objects.filter(conversation=OuterRef("pk"), kind__in=[WRITE, REVIEW], finished=None))
    bare = dataset.entries.filter(rubric__digest=rubrics.EMPTY).values("conversation")
    return dataset.project.conversations.filter(~is_asked, pk__in=bare).exclude(messages=[])


@transaction.atomic
def ask_for_rubrics(dataset: Dataset, count: int, *, actor: User) -> int:
    """Send so many of those to physicians, at random. They were imported, so they need no vetting."""
    project = dataset.project
    project.bump_revision()
    ids = sorted(bulk.ids_of(without_rubric(dataset)))
    chosen = Conversation.objects.filter(pk__among=random.sample(ids, min(count, len(ids))))
    for conversation in chosen:
        conversations.add_task(WRITE, conversation, dataset=dataset.name)
    if chosen:
        audit.record(project, actor, f"Sent {counted(len(chosen), 'conversation')} of {dataset.name} to rubric writing")
    return len(chosen)


def reject(conversation: Conversation) -> None:
    _move(conversation, Status.REJECTED)


def accept(task: CurationTask, vetter: Membership, turns: list[Message]) -> None:
    _vouch_for(task.conversation, vetter, turns, Status.NEEDS_RUBRIC)
    conversations.add_task(WRITE, task.conversation, **task.params)


def accept_variant(conversation: Conversation, vetter: Membership, turns: list[Message]) -> None:
    """It takes its original's rubric, and so needs none written."""
    _vouch_for(conversation, vetter, turns, Status.READY)
    variant = conversation.variant
    rubric = rubrics.store(conversation, rubrics.lines_of(variant.original_id))
    dataset = versions.to_add_to(vetter.project, variants.companion_name(variant.dataset))
    if not dataset.entries.exists() and (original := versions.newest(vetter.project, variant.dataset)):
        versions.copy_checklist(original, dataset)
    dataset.entries.create(conversation=conversation, rubric=rubric)


def submit_rubric(task: CurationTask, writer: Membership, lines: list[RubricLine]) -> None:
    texts = {line.criterion for line in lines}
    suggested = texts & {one["criterion"] for one in task.params.get("suggestions", [])}
    rubrics.add_criteria(writer.project, suggested, Origin.MODEL, accepted_by=writer.rater_id)
    rubrics.add_criteria(writer.project, texts - suggested, Origin.PHYSICIAN, author=writer.rater_id)
    _move(task.conversation, Status.IN_REVIEW)
    # One entry for each round, which also keeps a second review from being taken for a copy of the first.
    writers = [*task.params.get("writers", []), writer.rater_id]
    params = task.params | {"lines": lines, "writers": writers, "suggestions": [], "returned": ""}
    conversations.add_task(REVIEW, task.conversation, not_for=writers, **params)


def accept_rubric(task: CurationTask, reviewer: Membership, lines: list[RubricLine]) -> None:
    conversation, dataset = task.conversation, task.params["dataset"]
    written = reviewer.project.criteria.filter(pk__in=_add_own(reviewer, lines), origin=Origin.PHYSICIAN)
    written.filter(accepted_by=None).exclude(author=reviewer.rater_id).update(accepted_by=reviewer.rater_id)
    _move(conversation, Status.READY)
    entry = editing.current(reviewer.project, dataset, conversation)
    proposal = editing.Proposal(conversation.pk, entry.rubric_id if entry else None, lines)
    editing.save(reviewer, dataset, [proposal], reason="Written by one physician, and reviewed by this one.")
    library.ask(conversation, dataset)


def return_rubric(task: CurationTask, reviewer: Membership, lines: list[RubricLine], reason: str) -> None:
    _add_own(reviewer, lines)
    _move(task.conversation, Status.NEEDS_RUBRIC)
    params = task.params | {"lines": lines, "returned": reason}
    conversations.add_task(WRITE, task.conversation, not_for=[reviewer.rater_id], **params)


def _add_own(reviewer: Membership, lines: list[RubricLine]) -> list[int]:
    """The ids of these criteria, of which those that are new are the reviewer's."""
    texts = [line.criterion for line in lines]
    return [*rubrics.add_criteria(reviewer.project, texts, Origin.PHYSICIAN, author=reviewer.rater_id).values()]


def _vouch_for(conversation: Conversation, vetter: Membership, turns: list[Message], status: Status) -> None:
    """Nothing has been judged on it yet, so its text may still change in place."""
    images.set_messages(conversation, turns)
    conversation.accepted_by_id = vetter.rater_id
    _move(conversation, status)


def _move(conversation: Conversation, status: Status) -> None:
    """One that is in a dataset already stays ready while its rubric is written."""
    conversation.status = Status.READY if conversation.entries.exists() else status
    conversation.save()
