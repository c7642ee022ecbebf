"""How much of a study is asked of each physician."""

import math
from dataclasses import dataclass

from django.db.models import Count, Sum

from reviews.models import Membership, Study
from reviews.studies import progress, stalls


@dataclass(frozen=True)
class Share:
    study: Study
    done: int
    target: int

    @property
    def expected_seconds(self) -> float:
        return self.target * self.study.seconds_each


def target(study: Study) -> int:
    """An even part of the submissions that the study is planned to get."""
    total = study.cases.filter(slots__gt=0).aggregate(responses=Count("pk"), slots=Sum("slots", default=0))
    planned = min(total["slots"], progress.affordable(study))
    physicians = 1 if study.physician_id else max(stalls.able(study.project).count(), study.per_response)
    return int(min(math.ceil(planned / physicians), total["responses"]))


def of(member: Membership, study: Study) -> Share:
    return Share(study, progress.finished(study).filter(rater=member.rater_id).count(), target(study))
