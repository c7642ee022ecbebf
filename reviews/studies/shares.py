"""How much of a study is asked of each physician, and by when."""

import math
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from django.db.models import Count, Sum
from django.utils import timezone

from reviews.models import Membership, Study
from reviews.studies import progress, stalls


@dataclass(frozen=True)
class Share:
    study: Study
    done: int
    target: int
    due: date | None = None

    @property
    def left(self) -> int:
        return max(self.target - self.done, 0)

    @property
    def is_overdue(self) -> bool:
        return self.due is not None and self.due < timezone.localdate()

    @property
    def seconds_left(self) -> float:
        return self.left * self.study.seconds_each


class _Group(NamedTuple):
    """The responses of one language and specialty."""

    language: str
    specialty: str
    responses: int
    slots: int


class Division:
    """A study, divided among its physicians."""

    def __init__(self, study: Study) -> None:
        self.study = study
        alike = study.cases.filter(slots__gt=0).values_list("language", "specialty")
        self._groups = [_Group(*row) for row in alike.annotate(responses=Count("pk"), wanted=Sum("slots"))]
        planned = min(sum(group.slots for group in self._groups), progress.affordable(study))
        physicians = 1 if study.physician_id else max(stalls.able(study.project).count(), study.per_response)
        self._even_part = math.ceil(planned / physicians)

    def share(self, member: Membership, done: int) -> Share:
        return Share(self.study, done, self.target(member), due(member, self.study))

    def target(self, member: Membership | None) -> int:
        """An even part of the planned submissions, or all that are in their languages and specialties if fewer."""
        fitting = self._groups
        if member and self.study.physician_id is None:
            fitting = [group for group in fitting if member.covers(group.language, group.specialty)]
        return min(self._even_part, sum(group.responses for group in fitting))


def target(study: Study, member: Membership | None = None) -> int:
    """With no member, that of someone who may be given any response."""
    return Division(study).target(member)


def of(member: Membership, study: Study) -> Share:
    done = progress.finished(study).filter(rater=member.rater_id).count()
    return Division(study).share(member, done)


def due(member: Membership, study: Study) -> date | None:
    """The study's date or their invitation's. If both have one, whichever of the two was made later stands."""
    own = member.due if member.due and member.due >= study.created.date() else None
    if member.invited and member.invited > study.created:
        return own or study.due
    return study.due or own
