"""How much of a study is asked of each physician, and by when."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from django.core.cache import caches
from django.db.models import Count, Sum
from django.utils import timezone

from reviews.core.records import digest
from reviews.models import Membership, Study
from reviews.studies import progress, stalls

# With a question and no budget: about the submissions that a question takes.
FIRST_ASKED = 500
TARGET_KEPT_SECONDS = 60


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
    """A study, divided among its physicians: evenly, but for those who can take less."""

    def __init__(self, study: Study) -> None:
        self.study = study
        alike = study.cases.filter(slots__gt=0).values_list("language", "specialty")
        self._groups = [_Group(*row) for row in alike.annotate(responses=Count("pk"), wanted=Sum("slots"))]
        able = stalls.able(study.project)
        limits = [
            self._limit(member) for member in (able.filter(rater=study.physician_id) if study.physician_id else able)
        ]
        yet_to_join = [self._limit(None)] * (study.per_response - len(limits))
        self._most = _even_part(self._planned(), [*limits, *yet_to_join])

    def _planned(self) -> float:
        """The submissions that are asked for. A study that has them and is not settled asks for half as many again."""
        every = sum(group.slots for group in self._groups)
        if not self.study.question:
            return every
        planned = progress.affordable(self.study) if self.study.budget_hours else FIRST_ASKED
        done = progress.finished(self.study).count() if self.study.is_open else 0
        while planned <= done:
            planned *= 1.5
        return min(planned, every)

    def _limit(self, member: Membership | None) -> int:
        """All the responses in their languages and specialties, or those that fit in the hours asked of them."""
        fitting = self._groups
        if member and self.study.physician_id is None:
            fitting = [group for group in fitting if member.covers(group.language, group.specialty)]
        responses = sum(group.responses for group in fitting)
        if member and member.expected_hours:
            return min(responses, math.ceil(member.expected_hours * 3600 / self.study.seconds_each))
        return responses

    def share(self, member: Membership, done: int) -> Share:
        return Share(self.study, done, self.target(member), due(member, self.study))

    def target(self, member: Membership) -> int:
        return min(self._most, self._limit(member))


def _even_part(planned: float, limits: list[int]) -> int:
    """The least target by which they would together make the plan, each within their own limit."""
    for below, limit in enumerate(sorted(limits)):
        if limit >= (part := planned / (len(limits) - below)):
            return math.ceil(part)
        planned -= limit
    return max(limits, default=0)


def recent_target(member: Membership, study: Study) -> int:
    """For the screen and the queue, which cannot afford a pass over all the study's cases for every response."""
    study.project = member.project  # or it would be fetched again
    limits = digest(repr([member.languages, member.specialties, member.expected_hours]))
    key = f"target:{member.project.token}:{member.project.revision}:{study.pk}:{limits}"
    return caches["screen"].get_or_set(key, lambda: Division(study).target(member), TARGET_KEPT_SECONDS) or 0


def recent(member: Membership, study: Study) -> Share:
    done = progress.finished(study).filter(rater=member.rater_id).count()
    return Share(study, done, recent_target(member, study), due(member, study))


def of(member: Membership, study: Study, divide: Callable[[Study], Division] = Division) -> Share:
    """Dividing a study reads all its physicians, so for many of them pass a `divide` that keeps its results."""
    done = progress.finished(study).filter(rater=member.rater_id).count()
    return divide(study).share(member, done)


def due(member: Membership, study: Study) -> date | None:
    """The study's date or their invitation's. If both have one, whichever of the two was made later stands."""
    own = member.due if member.due and member.due >= study.created.date() else None
    if member.invited and member.invited > study.created:
        return own or study.due
    return study.due or own
