"""Tasks wait in the physicians' queue, behind grading, and are routed as responses are."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from reviews.core.errors import UserError
from reviews.datasets import conversations
from reviews.models import CurationTask, Membership, Project, Rater
from reviews.people import access, audit

# Writing takes longer than grading, and a draft is lost if its task goes to someone else.
LEASE = timedelta(days=2)
# The queue opens a task by itself, so until something is written it is held no longer than a response is.
FIRST_LOOK = timedelta(minutes=60)


def waiting(project: Project | int) -> QuerySet[CurationTask]:
    """The unfinished tasks, but for those on a withheld conversation or in an archived project."""
    unfinished = CurationTask.objects.filter(project=project, project__is_archived=False, finished=None)
    return unfinished.exclude(conversation__in=conversations.withheld(project))


def waiting_in_sight_of(member: Membership) -> QuerySet[CurationTask]:
    return waiting(member.project_id) & access.tasks(member)


def open_to(member: Membership) -> QuerySet[CurationTask]:
    """Of several like tasks on one conversation, a physician gets only one."""
    alike = CurationTask.objects.filter(
        conversation=OuterRef("conversation"), kind=OuterRef("kind"), params=OuterRef("params")
    )
    is_free = Q(holder=None) | Q(expires__lt=Now()) | Q(holder__member__is_active=False)
    tasks = waiting_in_sight_of(member).exclude(not_for=member.rater_id).exclude(skipped_by=member.rater_id)
    fitting = is_free & ~Q(Exists(alike.filter(holder=member.rater_id)))
    if member.languages:
        fitting &= Q(language__in=["", *member.languages])
    if member.specialties:
        fitting &= Q(specialty__in=["", *member.specialties])
    return tasks.filter(Q(holder=member.rater_id) | fitting)


@transaction.atomic
def take(member: Membership) -> CurationTask | None:
    Rater.lock(member.rater_id)
    tasks = open_to(member).select_for_update(skip_locked=True, no_key=True, of=["self"]).order_by("pk")
    # A lapsed task comes last, since taking it over discards a colleague's draft.
    task = tasks.filter(holder=member.rater_id).first() or tasks.filter(holder=None).first() or tasks.first()
    if task:
        if task.holder_id != member.rater_id:
            task.holder_id, task.draft = member.rater_id, {}
        task.expires = Now() + (LEASE if task.draft else FIRST_LOOK)
        task.save()
    return task


def held_by(member: Membership) -> QuerySet[CurationTask]:
    return CurationTask.objects.filter(holder=member.rater_id, finished=None)


def release_unbegun(member: Membership) -> None:
    held_by(member).filter(draft={}).update(holder=None, expires=None)


def done_by(member: Membership) -> QuerySet[CurationTask]:
    return CurationTask.objects.filter(holder=member.rater_id, finished__isnull=False).order_by("-finished")


def keep_draft(member: Membership, task_id: int, draft: Mapping[str, str | list[str]]) -> bool:
    return bool(held_by(member).filter(pk=task_id).update(draft=draft, expires=Now() + LEASE))


@transaction.atomic
def skip(member: Membership, task: CurationTask) -> None:
    """Its copies, which are meant for other physicians, are skipped with it."""
    if held_by(member).filter(pk=task.pk).update(holder=None, expires=None, draft={}):
        for alike in task.conversation.tasks.filter(kind=task.kind, finished=None):
            if alike.params == task.params:
                alike.skipped_by.add(member.rater_id)


@transaction.atomic
def finish(member: Membership, task: CurationTask, act: Callable[[Membership], dict[str, Any]]) -> None:
    """`act` does what follows from the physician's answer, and returns what to keep on record."""
    member.project.bump_revision()
    if CurationTask.objects.filter(pk=task.pk, holder=member.rater_id).exclude(finished=None).exists():
        return  # in another window
    gone = _("This task waited too long and went to another physician. Copy anything that you want to keep.")
    if conversations.is_withheld(task.conversation):
        raise UserError(_("This conversation has been withheld for patient details, so nothing was saved."))
    held = held_by(member).filter(pk=task.pk)
    if not held.exists():
        raise UserError(gone)
    result = act(member)
    # The task's row comes late in the order of locks, so it is taken only now.
    if not held.update(finished=Now(), draft={}, result=result):
        raise UserError(gone)
    audit.record(member.project, member.user, f"Finished a task ({task.kind}) on “{task.conversation.prompt_id}”")
