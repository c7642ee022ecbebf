"""What a sheet or a bundle says, before its identifiers become pseudonyms."""

from dataclasses import dataclass, field

from grading.trials.protocols import Plan, as_number
from reviews.files.fields import decimal_point
from reviews.files.records import Place

MISSING_WORDS = {"", "na", "n/a", "nan", "null", "unknown"}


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
    # Whether each happened, and as of when, if the source says.
    outcomes: dict[str, tuple[bool, float | None]] = field(default_factory=dict)
    is_correction: bool = False


@dataclass(slots=True)
class FactNews:
    patient_id: str
    encounter_id: str
    known: float
    title: str
    text: str = ""
    image: str = ""


@dataclass(slots=True)
class PatientNews:
    patient_id: str
    birth_year: int | None
    sex: str


News = EncounterNews | FactNews | PatientNews


def option(plan: Plan, text: str, place: Place) -> str:
    found = plan.option(text)
    if found is None:
        raise place.refuse(f"“{text[:60]}” is not one of the decision's options: {', '.join(plan.options)}.")
    return found


def covariate(text: str) -> str:
    """One spelling for a value however it was typed, and an empty string for a missing one."""
    value = " ".join(text.casefold().split())[:200]
    if (number := as_number(decimal_point(value))) is not None:
        return f"{number:.15g}"
    return "" if value in MISSING_WORDS else value
