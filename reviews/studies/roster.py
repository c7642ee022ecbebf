"""Where each physician stands in a study, whether or not they have started."""

from dataclasses import dataclass
from datetime import datetime, time
from enum import Enum

from django.db.models import Count, Max, Q
from django.utils import timezone

from reviews.core import bulk
from reviews.models import Assignment, Membership, Study
from reviews.studies import progress, routing, stalls
from reviews.studies.shares import Division, Share


class Standing(Enum):
    """In the order in which a lead wants to see them."""

    NOT_STARTED = "Not started"
    BEHIND = "Behind"
    ON_TRACK = "On track"
    AHEAD = "Waiting for colleagues"
    NO_ADDRESS = "No address yet"
    NOTHING_LEFT = "Nothing left for them"
    NOT_NEEDED = "No more was asked"
    UNFINISHED = "Did not finish"
    NOT_ADMITTED = "Not admitted"
    DONE = "Done"
    SET_ASIDE = "Set aside"
    GONE = "No longer grades"

    @property
    def rank(self) -> int:
        return list(Standing).index(self)


@dataclass(frozen=True)
class Place:
    member: Membership
    share: Share
    # When they last submitted anything in the study, its rounds included.
    last_label: datetime | None
    standing: Standing

    @property
    def is_behind(self) -> bool:
        return self.standing in (Standing.NOT_STARTED, Standing.BEHIND) and self.share.study.is_open

    @property
    def may_be_reminded(self) -> bool:
        return self.is_behind or self.standing is Standing.ON_TRACK


def of(study: Study) -> list[Place]:
    """Everyone who may be given its responses or has submitted one. Disputes are nobody's share."""
    if study.selection == Study.Selection.DISPUTES:
        return []
    submitted = Assignment.objects.filter(case__study=study, submitted__isnull=False)
    last_labels = dict(submitted.values_list("rater").annotate(last=Max("submitted")))
    done = dict(progress.finished(study).values_list("rater").annotate(n=Count("pk")))
    able = stalls.able(study.project)
    asked = able.filter(rater=study.physician_id) if study.physician_id else able
    members = study.project.members.filter(Q(pk__in=asked) | Q(rater__among=last_labels))
    division, circumstances = Division(study), _Circumstances(study)
    places = []
    for member in members.select_related("user").order_by("pk"):
        share = division.share(member, done.get(member.rater_id, 0))
        last_label = last_labels.get(member.rater_id)
        places.append(Place(member, share, last_label, circumstances.standing(member, share, last_label)))
    return places


def is_short_handed(study: Study, places: list[Place]) -> bool:
    """Everyone has done what was asked of them, and that was not enough."""
    is_all_done = any(place.share.done for place in places) and not any(place.share.left for place in places)
    return study.is_open and is_all_done and routing.with_room(study).exists()


class _Circumstances:
    """What is looked up once, to tell the standing of all of a study's physicians."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.barred = bulk.ids_of(routing.barring().filter(project=study.project_id), "physician")
        self.turned_away = bulk.ids_of(study.enrolments.filter(has_passed=False), "rater")
        self.holding = bulk.ids_of(Assignment.objects.filter(case__study=study, state=Assignment.State.OPEN), "rater")
        self.has_room = routing.with_room(study).exists()

    def standing(self, member: Membership, share: Share, last_label: datetime | None) -> Standing:
        if not (member.is_active and member.grades):
            return Standing.GONE
        if member.rater_id in self.barred:
            return Standing.SET_ASIDE
        if member.rater_id in self.turned_away:
            return Standing.NOT_ADMITTED
        if share.done and not share.left:
            return Standing.DONE
        if not self.study.is_open and self.study.ending and last_label:
            return Standing.NOT_NEEDED
        if not self.study.is_open:
            return Standing.UNFINISHED if last_label else Standing.NOT_STARTED
        if not (share.left and (self.has_room or member.rater_id in self.holding)):
            return Standing.NOTHING_LEFT
        if share.done >= routing.most_ahead(self.study) and routing.is_far_ahead(member, self.study):
            return Standing.AHEAD
        if not member.user.is_active:
            return Standing.NO_ADDRESS
        if last_label is None:
            return Standing.NOT_STARTED
        return Standing.BEHIND if share.done < _expected_by_now(share) else Standing.ON_TRACK


def _expected_by_now(share: Share) -> float:
    """At an even pace from the study's opening to the end of the due date. With no date, all of it."""
    if share.due is None:
        return share.target
    opened, now = share.study.created, timezone.now()
    end = datetime.combine(share.due, time.max, opened.tzinfo)
    return share.target if now >= end else share.target * ((now - opened) / (end - opened))
