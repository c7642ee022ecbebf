"""What a sheet or a bundle says, before its identifiers become pseudonyms."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from grading.trials.protocols import TrialPlan, as_number
from reviews.core.records import Place
from reviews.exchange.files.fields import decimal_point, label

MISSING_WORDS = {"", "na", "n/a", "#n/a", "#div/0!", "#value!", "?", ".", "nan", "null", "unknown"}


@dataclass(slots=True)
class EncounterNews:
    """Whatever is empty here is not being reported."""

    place: Place
    encounter_id: str
    patient_id: str = ""
    time: float | None = None
    clinician_decision: str = ""
    model_decision: str = ""
    covariates: dict[str, str] = field(default_factory=dict)
    # Covariates that were measured at some moment, with that moment.
    readings: dict[str, tuple[str, float]] = field(default_factory=dict)
    # Whether each happened (None withdraws a report), and as of when, if the source says.
    outcomes: dict[str, tuple[bool | None, float | None]] = field(default_factory=dict)
    # The encounter never took place.
    is_void: bool = False
    is_correction: bool = False


@dataclass(slots=True)
class FactNews:
    """One with no title says that from then on, the earlier versions of its resource no longer hold."""

    patient_id: str
    encounter_id: str
    known: float
    title: str
    text: str = ""
    image: str = ""
    # The kind and id of its FHIR resource, if that has one.
    source: str = ""
    # Such as a result's interpretation. They make it no other fact, so none can be added later under its old date.
    remarks: str = ""
    is_current: bool = False
    # It counts from its last update, which was long after its own dates.
    is_updated_later: bool = False


@dataclass(slots=True)
class Retraction:
    """A resource was entered in error, so any copy of it that came earlier, or comes later, is not to be shown."""

    source: str
    patient_id: str = ""


@dataclass(slots=True)
class Unread:
    """A part of the file that was passed over, in words for its sender."""

    what: str


@dataclass(slots=True)
class PatientNews:
    patient_id: str
    birth_year: int | None
    sex: str


News = EncounterNews | FactNews | PatientNews | Retraction


def option(plan: TrialPlan, text: str, place: Place) -> str:
    """Empty if it is missing. A retrospective trial with no list of options takes any."""
    found = plan.option(text) if plan.options else covariate(text.replace("_", " "))
    if found is None and text.casefold() not in MISSING_WORDS:
        raise place.refuse(f"“{text[:60]}” is not one of the decision's options: {', '.join(plan.options)}.")
    return found or ""


def flag(text: str, column: str, place: Place) -> bool | None:
    try:
        return None if text.casefold() in MISSING_WORDS else label(text)
    except ValueError as error:
        raise place.refuse(f"{column}: {error}.") from None


def instant(moment: datetime, zone: ZoneInfo, *, latest: bool) -> float:
    """In Unix seconds. When the clocks go back an hour occurs twice: `latest` means the second."""
    return moment.replace(tzinfo=moment.tzinfo or zone, fold=latest).timestamp()


@lru_cache(maxsize=1024)
def covariate(text: str) -> str:
    """One spelling for a value however it was typed, and an empty string for a missing one."""
    value = " ".join(text.casefold().split())[:200]
    if (number := as_number(decimal_point(re.sub(r"(?<=\d) (?=\d{3}\b)", "", value)))) is not None:
        return f"{number:.15g}"
    return "" if value in MISSING_WORDS else value
