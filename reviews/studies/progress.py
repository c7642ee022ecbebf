"""How far a study is, and how each physician is working."""

import math
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from statistics import median

from django.db.models import Count, F, Max, Min, Q, QuerySet, Sum, Value
from django.utils import timezone

from reviews import judgments
from reviews.core import bulk
from reviews.datasets import responses, rubrics
from reviews.models import Assignment, Case, Outcome, Purpose, Study
from reviews.studies import leases, pace

State = Assignment.State
PACE_WINDOW = timedelta(days=7)
# Signs worth a look, not findings: each needs this much work before it is shown.
MIN_RESPONSES, MIN_LABELS = 5, 30
RUSHED_SECONDS_PER_CRITERION, RUSHED_SHARE_OF_TYPICAL = 2.0, 1 / 3
ALIKE_SHARE = 0.95


@dataclass(frozen=True)
class Progress:
    responses: int
    # Of those, how many are withheld, withdrawn or archived.
    retired: int
    wanted: int
    done: int
    seconds_left: float | None
    work_seconds_left: float | None


@dataclass
class PhysicianWork:
    rater_id: int
    responses: int = 0
    skipped: int = 0
    set_aside: int = 0
    late: int = 0
    active_seconds: float = 0
    outcomes: Counter[int] = field(default_factory=Counter)
    # Of those, the ones on yes/no criteria.
    plain: Counter[int] = field(default_factory=Counter)
    paces: list[float] = field(default_factory=list)
    signs: list[str] = field(default_factory=list)

    @property
    def labels(self) -> int:
        return sum(count for outcome, count in self.outcomes.items() if outcome < Outcome.CANNOT_JUDGE)

    @property
    def met_share(self) -> float | None:
        decided = self.plain[Outcome.MET] + self.plain[Outcome.NOT_MET]
        return self.plain[Outcome.MET] / decided if decided else None

    @property
    def cannot_judge_share(self) -> float | None:
        return self.outcomes[Outcome.CANNOT_JUDGE] / self.outcomes.total() if self.outcomes else None

    @property
    def seconds_per_criterion(self) -> float | None:
        return median(self.paces) if self.paces else None


def finished(study: Study) -> QuerySet[Assignment]:
    return Assignment.objects.filter(case__study=study, state=State.SUBMITTED, purpose__in=leases.TAKES_A_SLOT)


def affordable(study: Study) -> float:
    """How many submissions its budget was expected to buy."""
    return study.budget_hours * 3600 / study.seconds_each if study.budget_hours else math.inf


def seconds_spent(study: Study) -> float:
    """All the physicians' active time, with the instructions, the rounds and unsubmitted work."""
    working = Assignment.objects.filter(case__study=study).aggregate(n=Sum("active_seconds", default=0))["n"]
    return float(working + study.reading_times.aggregate(n=Sum("seconds", default=0))["n"])


def is_over_budget(study: Study) -> bool:
    return study.budget_hours is not None and seconds_spent(study) >= study.budget_hours * 3600


def completed(study: Study) -> list[list[int]]:
    """The ids of the responses that have all their physicians, in the order in which they got them.

    Those that were drawn together come together, once all of them are done.
    """
    fields = "response", "response__conversation"
    done = finished(study).values_list(*fields, "case__slots").annotate(given=Count("pk"), last=Max("submitted"))
    rows = list(done.filter(given__gte=F("case__slots")).order_by("last", "response").values_list(*fields))
    if not study.plan.get("by_question"):
        return [[response] for response, _ in rows]
    cases = study.cases.filter(purpose=Purpose.GRADING)
    rows = [*cases.filter(slots=0).order_by("position").values_list(*fields), *rows]
    cases = cases.filter(response__conversation__among={conversation for _, conversation in rows})
    sizes = Counter(cases.values_list("response__conversation", flat=True))
    begun, whole = defaultdict(list), []
    for response, conversation in rows:
        begun[conversation].append(response)
        if len(begun[conversation]) == sizes[conversation]:
            whole.append(begun[conversation])
    return whole


def late() -> QuerySet[Assignment]:
    """Work, submitted or half done, on a response that had gone to someone else. It is kept, and does not count."""
    was_taken_over = Q(state=State.LAPSED, case__open_slots=0, purpose__in=leases.TAKES_A_SLOT)
    return Assignment.objects.filter(Q(state=State.SURPLUS) | (was_taken_over & Q(leases.IS_BEGUN)))


def _in_circulation(study: Study) -> QuerySet[Case]:
    return study.cases.exclude(responses.is_retired())


def _still_wanted(cases: QuerySet[Case]) -> int:
    """How many submissions they have yet to get."""
    held = Assignment.objects.filter(case__in=cases, state=State.OPEN, purpose__in=leases.TAKES_A_SLOT)
    return int(cases.filter(open_slots__gt=0).aggregate(n=Sum("open_slots", default=0))["n"]) + held.count()


def _still_affordable(study: Study, done: int) -> int:
    if study.ending and not study.is_open:
        return 0
    if study.budget_hours is None:
        return sys.maxsize
    spent = seconds_spent(study)
    seconds_each = spent / done if spent and done >= pace.MIN_SUBMISSIONS else study.seconds_each
    return max(math.ceil((study.budget_hours * 3600 - spent) / seconds_each), 0)


def is_complete(study: Study, *, with_set_aside: bool = False) -> bool:
    """With what was set aside, it is as complete as it was before that."""
    states = [State.SUBMITTED, *([State.SET_ASIDE] if with_set_aside else [])]
    is_done = Q(assignments__state__in=states, assignments__purpose__in=leases.TAKES_A_SLOT)
    return (
        not _in_circulation(study).alias(done=Count("assignments", filter=is_done)).filter(done__lt=F("slots")).exists()
    )


def of_study(study: Study) -> Progress:
    asked = study.cases.filter(slots__gt=0).values("response").distinct()
    retired_ids = bulk.ids_of(study.cases.filter(responses.is_retired()), "response")
    retired = asked.filter(response__among=retired_ids).count()
    in_circulation = study.cases.exclude(response__among=retired_ids)
    total = finished(study).aggregate(done=Count("pk"), seconds=Sum("active_seconds"), first=Min("submitted"))
    done = total["done"]
    wanted = done + min(_still_wanted(in_circulation), _still_affordable(study, done))
    seconds_left = work_left = None
    if done and study.is_open:
        since = max(total["first"], timezone.now() - PACE_WINDOW)
        if recent := finished(study).filter(submitted__gt=since).count():
            seconds_left = (wanted - done) * (timezone.now() - since).total_seconds() / recent
        work_left = (wanted - done) * total["seconds"] / done
    return Progress(asked.count(), retired, wanted, done, seconds_left, work_left)


def by_physician(study: Study) -> list[PhysicianWork]:
    answers: dict[int, Counter[int]] = defaultdict(Counter)
    final = judgments.final_answers(finished(study), independent=False)
    plain: dict[int, Counter[int]] = defaultdict(Counter)
    on_scales = list(rubrics.scales_of(study.project))
    counts = final.values_list("assignment", "outcome").annotate(
        n=Count("pk"), on_scales=Count("pk", filter=Q(item__criterion__among=on_scales)) if on_scales else Value(0)
    )
    for assignment, outcome, count, scaled in counts:
        answers[assignment][outcome], plain[assignment][outcome] = count, count - scaled
    work: dict[int, PhysicianWork] = {}
    assignments = Assignment.objects.filter(case__study=study)
    fields = "pk", "rater", "state", "was_skipped", "active_seconds"
    for pk, rater, state, was_skipped, seconds in assignments.values_list(*fields):
        own = work.setdefault(rater, PhysicianWork(rater))
        own.active_seconds += seconds
        own.skipped += was_skipped
        own.set_aside += state == State.SET_ASIDE
        if pk in answers:
            own.responses += 1
            own.outcomes += answers[pk]
            own.plain += plain[pk]
            own.paces.append(seconds / answers[pk].total())

    for rater, seconds in study.reading_times.values_list("rater", "seconds"):
        work.setdefault(rater, PhysicianWork(rater)).active_seconds += seconds
    for rater in late().filter(case__study=study).values_list("rater", flat=True):
        work[rater].late += 1
    paces = [pace for own in work.values() if (pace := own.seconds_per_criterion) is not None]
    rushed = max(RUSHED_SECONDS_PER_CRITERION, RUSHED_SHARE_OF_TYPICAL * median(paces or [0]))
    for own in work.values():
        if own.responses >= MIN_RESPONSES and median(own.paces) < rushed:
            own.signs.append("May be rushing")
        if own.outcomes.total() >= MIN_LABELS and max(own.outcomes.values()) >= ALIKE_SHARE * own.outcomes.total():
            own.signs.append("Nearly always answers alike")
    return sorted(work.values(), key=lambda own: (-own.responses, own.rater_id))


def hours(study: Study) -> list[tuple[int, str, int, float]]:
    """Per physician and UTC day: responses and active hours, with the instructions and unsubmitted work."""
    submissions: Counter[tuple[int, str]] = Counter()
    seconds: dict[tuple[int, str], float] = defaultdict(float)
    worked = Assignment.objects.filter(case__study=study, active_seconds__gt=0)
    for rater, submitted, active in worked.values_list("rater", "submitted", "active_seconds"):
        key = rater, submitted.date().isoformat() if submitted else "not submitted"
        submissions[key] += bool(submitted)
        seconds[key] += active
    for rater, created, active in study.reading_times.values_list("rater", "created", "seconds"):
        seconds[rater, created.date().isoformat()] += active
    return [(*key, submissions[key], round(seconds[key] / 3600, 4)) for key in sorted(seconds)]
