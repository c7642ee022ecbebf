"""A physician's part in each study: what they have done, and whether it is over for them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet, Sum

from reviews import judgments
from reviews.datasets import responses
from reviews.models import IS_DECIDED, Assignment, Membership, ReadingTime, Study
from reviews.people import hours
from reviews.studies import leases, routing

State = Assignment.State


@dataclass(frozen=True)
class Contribution:
    """In one study or, with none, in all."""

    study: Study | None
    responses: int
    labels: int
    # Active time, with that on instructions, rounds, repeats, and skipped, late or unfinished work.
    seconds: float
    first: datetime | None
    last: datetime | None

    @property
    def time(self) -> str:
        return hours.exactly(self.seconds)


def contributions(member: Membership) -> list[Contribution]:
    """To each study on which they have spent any time, the oldest first."""
    own = Assignment.objects.filter(rater=member.rater_id)
    graded = own.filter(state__in=[State.SUBMITTED, State.SET_ASIDE], purpose__in=leases.TAKES_A_SLOT)
    submissions = defaultdict(list)
    for study_id, submitted in graded.values_list("case__study", "submitted"):
        submissions[study_id].append(submitted)
    answers = judgments.final_answers(graded, independent=False).filter(IS_DECIDED)
    labels = dict(answers.values_list("assignment__case__study").annotate(n=Count("pk")))
    reading = ReadingTime.objects.filter(rater=member.rater_id)
    seconds = Counter(dict(own.values_list("case__study").annotate(total=Sum("active_seconds"))))
    seconds += Counter(dict(reading.values_list("study").annotate(total=Sum("seconds"))))
    return [
        Contribution(
            study=study,
            responses=len(submissions[study.pk]),
            labels=labels.get(study.pk, 0),
            seconds=seconds[study.pk],
            first=min(filter(None, submissions[study.pk]), default=None),
            last=max(filter(None, submissions[study.pk]), default=None),
        )
        for study in member.project.studies.filter(pk__in=[*submissions, *seconds]).order_by("pk")
    ]


def in_all(parts: list[Contribution]) -> Contribution:
    return Contribution(
        study=None,
        responses=sum(part.responses for part in parts),
        labels=sum(part.labels for part in parts),
        seconds=sum(part.seconds for part in parts),
        first=min((part.first for part in parts if part.first), default=None),
        last=max((part.last for part in parts if part.last), default=None),
    )


def studies_of(member: Membership) -> QuerySet[Study]:
    """Those whose result is theirs to see once it is over: they have graded in it, and it has one."""
    graded = judgments.submitted(member.project, with_set_aside=True).filter(rater=member.rater_id)
    return member.project.studies.listed().filter(pk__in=graded.values("case__study"))


def in_hand(member: Membership) -> QuerySet[Assignment]:
    """What they hold, or have let lapse and can still take up again."""
    has_room = Q(case__open_slots__gt=0) | ~Q(purpose__in=leases.TAKES_A_SLOT)
    is_wanted = Q(case__study__is_open=True) | Q(leases.IS_BEGUN)
    own = Assignment.objects.filter(rater=member.rater_id).exclude(rater__in=routing.barring().values("physician"))
    unfinished = own.filter(Q(state=State.OPEN) | Q(has_room, is_wanted, state=State.LAPSED))
    return unfinished.exclude(responses.is_retired())


def is_over(member: Membership, study: Study) -> bool:
    """It has ended, and they have no response of it that they began and can still finish."""
    return study.has_ended and not in_hand(member).filter(leases.IS_BEGUN, case__study=study).exists()
