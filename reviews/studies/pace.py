"""How long physicians take."""

from dataclasses import dataclass

from reviews import judgments
from reviews.models import Assignment, Project

# To read a conversation with its response, and to give one label.
USUAL_READING_SECONDS, USUAL_LABEL_SECONDS = 60, 15
# A project's own pace is used from so many timed submissions, and is that of the latest few.
MIN_SUBMISSIONS, LATEST = 10, 1000


@dataclass(frozen=True)
class Pace:
    submissions: int
    labels: int
    active_seconds: float

    @property
    def is_own(self) -> bool:
        return self.submissions >= MIN_SUBMISSIONS

    @property
    def seconds_per_label(self) -> float | None:
        """With the reading spread over them."""
        return self.active_seconds / self.labels if self.labels else None

    def seconds(self, labels: float) -> float:
        """For one response with so many labels. Reading and labelling are taken to be quicker or slower alike."""
        factor = self.active_seconds / _usual(self.submissions, self.labels) if self.is_own else 1
        return factor * _usual(1, labels)


def _usual(responses: int, labels: float) -> float:
    return responses * USUAL_READING_SECONDS + labels * USUAL_LABEL_SECONDS


def of(project: Project) -> Pace:
    timed = judgments.counting_assignments(project).filter(active_seconds__gt=0)
    seconds = dict(timed.order_by("-submitted").values_list("pk", "active_seconds")[:LATEST])
    labels = judgments.final_answers(Assignment.objects.filter(pk__among=seconds)).count()
    return Pace(len(seconds), labels, sum(seconds.values()))
