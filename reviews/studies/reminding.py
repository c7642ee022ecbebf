"""Whom a reminder is for, and when. Each is claimed by a conditional update, so no two senders mail the same one."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from reviews.models import Assignment, Membership, Study, User
from reviews.people import audit
from reviews.studies import roster, routing
from reviews.studies.roster import Place

WEEK = timedelta(days=7)
# Nobody is mailed twice in this time, and weekly reminders that could not be sent are tried again after it.
PAUSE = timedelta(hours=1)
# The weekly reminder spares those who have graded, or been invited or reminded, in this time.
LATELY = timedelta(days=3)


def has_work(place: Place) -> bool:
    """Whether the study has a response for this physician just now."""
    member, study = place.member, place.share.study
    held = Assignment.objects.filter(rater=member.rater_id, case__study=study, state=Assignment.State.OPEN)
    lapsed = routing.with_room(study).filter(
        assignments__rater=member.rater_id, assignments__state=Assignment.State.LAPSED
    )
    return routing.open_to(member, study).exists() or held.exists() or lapsed.exists()


def claim(member: Membership, *, pause: timedelta = PAUSE) -> bool:
    """Mark them as mailed, unless they were within `pause`."""
    now = timezone.now()
    unmailed = Membership.objects.filter(Q(reminded=None) | Q(reminded__lte=now - pause), pk=member.pk)
    return bool(unmailed.update(reminded=now))


def give_back(members: Iterable[Membership]) -> None:
    """Their mail was not sent after all. They are as they were read, before they were claimed."""
    for member in members:
        Membership.objects.filter(pk=member.pk).update(reminded=member.reminded)


@transaction.atomic
def set_weekly(study: Study, *, is_wanted: bool, actor: User) -> None:
    """The first are sent a week from now."""
    study.project.bump_revision()
    otherwise = Study.objects.filter(pk=study.pk, next_reminders__isnull=is_wanted)
    if otherwise.update(next_reminders=timezone.now() + WEEK if is_wanted else None):
        done = "Started" if is_wanted else "Stopped"
        audit.record(study.project, actor, f"{done} the weekly reminders of the study “{study}”")


def claim_weekly() -> Iterator[Study]:
    """The studies whose turn has come. Each comes up again after a pause, unless `rest_for_a_week` is told of it."""
    due = Study.objects.filter(next_reminders__lte=timezone.now(), is_open=True, project__is_archived=False)
    for study in due.select_related("project", "lead").order_by("pk"):
        if due.filter(pk=study.pk, next_reminders=study.next_reminders).update(next_reminders=timezone.now() + PAUSE):
            yield study


def rest_for_a_week(study: Study) -> None:
    Study.objects.filter(pk=study.pk, next_reminders__isnull=False).update(next_reminders=timezone.now() + WEEK)


def for_weekly(study: Study) -> list[Place]:
    since = timezone.now() - LATELY
    behind = [place for place in roster.of(study) if place.is_behind]
    return [one for one in behind if not any(when and when > since for when in (one.last_label, one.member.invited))]
