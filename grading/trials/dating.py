"""Whether a FHIR resource states a fact, and by when all that it says had been recorded."""

import calendar
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from grading.trials import arrivals, wording
from grading.trials.entries import REVISED, BundleEntry

# The library gives a year, a year and month, or a leap second as text.
Moment = datetime | date | str
IN_ERROR = "entered-in-error"
VOID = (IN_ERROR, "cancelled", "refuted", "not-done", "not-taken", "declined", "draft", "preparation")
_EFFECTIVE = ("effectiveDateTime", "effectiveInstant", "effectivePeriod.end")
# What says when each kind was written or, where it has nothing of that sort, when it happened.
WRITTEN = {
    "Observation": ("issued", *_EFFECTIVE),
    "DiagnosticReport": ("issued", *_EFFECTIVE),
    "DocumentReference": ("date",),
    "Media": ("issued", "createdDateTime", "createdPeriod.end"),
    "Condition": ("recordedDate",),
    "AllergyIntolerance": ("recordedDate",),
    "MedicationRequest": ("authoredOn",),
    "MedicationStatement": ("dateAsserted",),
    "MedicationAdministration": _EFFECTIVE,
    "MedicationDispense": ("whenHandedOver",),
    "Procedure": ("performedDateTime", "performedPeriod.end"),
    "Immunization": ("recorded", "occurrenceDateTime"),
}
# These say only that it was written no earlier.
NOT_BEFORE = (
    "effectiveDateTime",
    "effectivePeriod.start",
    "createdPeriod.start",
    "performedPeriod.start",
    "context.period.start",
    "context.period.end",
    "onsetDateTime",
    "lastOccurrence",
)
# When what it tells of took place, and the word for that.
HAPPENED = {
    "Observation": ("measured", _EFFECTIVE),
    "DiagnosticReport": ("dated", (*_EFFECTIVE, "issued")),
    "DocumentReference": ("written", ("date",)),
    "Media": ("made", ("createdDateTime", "createdPeriod.end", "issued")),
    "Condition": ("present", ("onsetDateTime", "recordedDate")),
    "MedicationRequest": ("written", ("authoredOn",)),
    "MedicationAdministration": ("given", _EFFECTIVE),
    "MedicationDispense": ("dispensed", ("whenHandedOver",)),
    "Procedure": ("done", WRITTEN["Procedure"]),
    "Immunization": ("given", ("occurrenceDateTime",)),
}
# `lastUpdated` alone does not date these, since an old one would pass for a fresh one.
NOTES_AND_RESULTS = {"Observation", "DiagnosticReport", "DocumentReference", "Media"}
# They hold until a later version ends them.
LASTING = {"Condition", "AllergyIntolerance", "MedicationRequest", "MedicationStatement"}


def lineage(entry: BundleEntry) -> list[BundleEntry]:
    """A contained resource shares the subject, dates and status of the record that holds it."""
    outer = entry.container
    return [entry, outer] if outer and outer.kind not in ("Patient", "Encounter") else [entry]


def statuses(entry: BundleEntry) -> set[str]:
    found: set[str] = set()
    for one in lineage(entry):
        found |= {getattr(one.resource, "status", ""), getattr(one.resource, "docStatus", "")}
        found |= set(wording.codes(getattr(one.resource, "verificationStatus", None)))
    return {status.lower() for status in found if status}


def why_void(entry: BundleEntry) -> str:
    """Empty if it states a fact. Otherwise, words to follow its kind."""
    found = statuses(entry)
    if status := next((status for status in VOID if status in found), ""):
        return f"with the status {status}"
    if getattr(entry.resource, "doNotPerform", False):
        return "that forbids the medication"
    if entry.kind == "MedicationDispense" and entry.resource.status != "completed":
        return "that was not completed"
    return ""


def is_current(entry: BundleEntry) -> bool:
    """An allergy, a problem or a medication that is said to go on."""
    if entry.kind == "Condition":
        return wording.is_active(entry.resource)
    if entry.kind == "AllergyIntolerance":
        return not wording.ending(entry.resource)
    return entry.kind in LASTING and entry.resource.status == "active"


def known(entry: BundleEntry, zone: ZoneInfo, binaries: Sequence[Any] = ()) -> float | None:
    """The latest of its dates: a result is known when it is issued, not when the blood was drawn.

    None if it was written at an unknown time, perhaps with hindsight.
    """
    is_dated = any(_written(one) for one in lineage(entry))
    if not is_dated and entry.kind in NOTES_AND_RESULTS:
        return None
    if (_needs_update_time(entry) or not is_dated) and not _updates(entry):
        return None
    return not_before(entry, zone, binaries)


def not_before(entry: BundleEntry, zone: ZoneInfo, binaries: Sequence[Any] = ()) -> float | None:
    """The earliest that it can have been written, as it now stands."""
    moments = _own_dates(entry)
    moments += [moment for binary in binaries for moment in _at(binary, ["meta.lastUpdated"])]
    if binaries or _needs_update_time(entry) or not _is_issued(entry):
        moments += _updates(entry)
    return max((instant(moment, zone, latest=True) for moment in moments), default=None)


def last_own_date(entry: BundleEntry, zone: ZoneInfo) -> float | None:
    """Without any time of update."""
    return max((instant(moment, zone, latest=True) for moment in _own_dates(entry)), default=None)


def happened(entry: BundleEntry) -> tuple[str, Moment | None]:
    """A word for what took place, and when it did."""
    if end := _end(entry):
        return "ended", end
    word, paths = HAPPENED.get(entry.kind, ("", ()))
    return word, next(iter(_at(entry.resource, paths)), None)


def effective(observed: Any, side: str) -> Moment | None:
    return observed.effectiveDateTime or observed.effectiveInstant or getattr(observed.effectivePeriod, side, None)


def instant(moment: Moment, zone: ZoneInfo, *, latest: bool) -> float:
    """A year, month or day is its first instant in the trial's time zone or, if `latest`, its last."""
    if isinstance(moment, str) and "T" in moment:
        moment = datetime.fromisoformat(moment.replace(":60", ":59"))
    if not isinstance(moment, datetime):
        year, month, day, *_ = [*map(int, str(moment).split("-")), 0, 0]
        month = month or (12 if latest else 1)
        day = day or (calendar.monthrange(year, month)[1] if latest else 1)
        moment = datetime.combine(date(max(year, 1), month, day), time.max if latest else time.min)
    return arrivals.instant(moment, zone, latest=latest)


def attachments(resource: Any) -> list[Any]:
    content = getattr(resource, "content", None) or getattr(resource, "presentedForm", None) or []
    listed = content if isinstance(content, list) else [content]
    return list(filter(None, (getattr(one, "attachment", one) for one in listed)))


def _needs_update_time(entry: BundleEntry) -> bool:
    """Whether it says something that was recorded after all of its own dates, or may have been."""
    resource = entry.resource
    if not statuses(entry).isdisjoint(REVISED):
        return True
    match entry.kind:
        case "Observation":
            return _is_unissued_result(entry) and not entry.reported
        case "Condition" | "AllergyIntolerance":
            return bool(wording.ending(resource)) and not _end(entry)
        case "MedicationStatement":
            return resource.status in ("completed", "stopped", "on-hold") and not _end(entry)
        case "MedicationAdministration":
            return resource.status in ("stopped", "on-hold")
        case "Procedure":  # one that somebody asserts is history, which was taken later
            return resource.status in ("stopped", "on-hold") or bool(resource.asserter)
        case "Immunization":
            return resource.primarySource is False and not resource.recorded
    return False


def _is_issued(entry: BundleEntry) -> bool:
    """FHIR's `issued` dates this very version. Other dates stay as they are when a note is finished or charted late."""
    is_result = all(one.kind in NOTES_AND_RESULTS for one in lineage(entry))
    return is_result and any(getattr(one.resource, "issued", None) for one in lineage(entry))


def _is_unissued_result(entry: BundleEntry) -> bool:
    """A laboratory's result comes hours or days after the sample, whose time is the effective one."""
    if _is_issued(entry):
        return False
    return any("laboratory" in wording.codes(category) for category in entry.resource.category or [])


def _end(entry: BundleEntry) -> Moment | None:
    """Of a condition or a medication that is over."""
    if entry.kind == "MedicationStatement" and entry.resource.status in ("completed", "stopped"):
        return getattr(entry.resource.effectivePeriod, "end", None)
    return wording.abatement(entry.resource) if entry.kind == "Condition" and wording.ending(entry.resource) else None


def _own_dates(entry: BundleEntry) -> list[Moment]:
    return [moment for one in lineage(entry) for moment in _written(one) + _lower_bounds(one)]


def _written(entry: BundleEntry) -> list[Moment]:
    created = [attachment.creation for attachment in attachments(entry.resource)]
    return _at(entry.resource, WRITTEN[entry.kind]) + list(filter(None, [*created, entry.reported]))


def _lower_bounds(entry: BundleEntry) -> list[Moment]:
    reactions = [reaction.onset for reaction in getattr(entry.resource, "reaction", None) or []]
    others = [*reactions, _end(entry), wording.abatement(entry.resource)]
    return _at(entry.resource, NOT_BEFORE) + list(filter(None, others))


def _updates(entry: BundleEntry) -> list[Moment]:
    return [moment for one in lineage(entry) for moment in _at(one.resource, ["meta.lastUpdated"])]


def _at(resource: Any, paths: Sequence[str]) -> list[Moment]:
    """The dates that it has of these."""
    found = []
    for path in paths:
        value = resource
        for name in path.split("."):
            value = vars(value).get(name) if value else None
        if value:
            found.append(value)
    return found
