"""What was known at the time of a decision. The model and the adjudicators see this, and nothing else."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import Q

from grading.trials.models import Encounter, Fact, Patient
from grading.trials.protocols import TrialPlan

HOUR, DAY = 3600, 86_400


class Known(NamedTuple):
    # Relative, since a date could identify the patient.
    hours_before: float
    title: str
    text: str
    image: str

    @property
    def days_before(self) -> int:
        return round(self.hours_before * HOUR / DAY)


@lru_cache(maxsize=64)  # asked several times in a row for each encounter of a sheet
def window_end(time: float, days: float, zone: ZoneInfo) -> float:
    """The same time of day so many days on, if the clocks going forward bring that an hour sooner."""
    by_the_clock = datetime.fromtimestamp(time, zone) + timedelta(days=days)
    return min(time + days * DAY, by_the_clock.timestamp())


def before_decision(encounter: Encounter, plan: TrialPlan) -> list[Known]:
    """Strictly before: a note stamped with the decision's very moment is likely to record it."""
    if encounter.time is None:
        return []
    start = encounter.time - plan.lookback_days * DAY
    earlier = Fact.objects.filter(
        trial=encounter.trial_id, subject__in=[encounter.patient, encounter.key], known__lt=encounter.time
    )
    wanted = Q(known__gte=start)
    if plan.shows_current_lists:  # with their other versions, one of which may have ended them
        wanted |= Q(is_current=True) | Q(source__in=earlier.filter(is_current=True).exclude(source="").values("source"))
    facts = _last_versions(list(earlier.filter(wanted).order_by("known", "digest")))
    # Where two versions bear one date and only one says that it goes on, nobody can tell when it ended.
    ended = {fact.source for fact in facts if fact.source and not fact.is_current}
    shown = {
        (fact.known, fact.title, fact.text, fact.image): None
        for fact in facts
        if fact.title and (fact.known >= start or fact.source not in ended)
    }
    return [Known(round((encounter.time - known) / HOUR, 1), *content) for known, *content in shown]


def _last_versions(in_order: list[Fact]) -> list[Fact]:
    """Of a resource that was sent again, changed."""
    latest = {fact.source: fact.known for fact in in_order if fact.source}
    return [fact for fact in in_order if latest.get(fact.source, fact.known) == fact.known]


def variables(given: dict[str, str], time: float | None, birth_year: int | None, sex: str) -> dict[str, str]:
    """An encounter's covariates, with `age` and `sex` from its patient unless it has its own."""
    derived = {"sex": sex} if sex else {}
    if birth_year and time is not None:
        derived["age"] = str(datetime.fromtimestamp(time, UTC).year - birth_year)
    return derived | given


def variables_of(encounter: Encounter) -> dict[str, str]:
    patient = (
        Patient.objects.filter(trial=encounter.trial_id, key=encounter.patient).values_list("birth_year", "sex").first()
    )
    return variables(encounter.covariates, encounter.time, *(patient or (None, "")))


def age_and_sex(encounter: Encounter) -> dict[str, str]:
    """The only covariates that are shown: any other may have been worked out after the decision."""
    return {name: value for name, value in variables_of(encounter).items() if name in ("age", "sex")}
