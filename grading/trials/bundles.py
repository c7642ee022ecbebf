"""FHIR R4 bundles. Only the fields named here are read, so names, addresses and contacts are never kept."""

import json
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from grading.trials import arrivals
from grading.trials.arrivals import EncounterNews, FactNews, News, PatientNews
from grading.trials.protocols import Plan
from reviews.curation import attachments
from reviews.errors import Refusal
from reviews.files import fields, grids
from reviews.files.records import Place

# The code, or code text, of the Observation that carries the clinician's decision and its time.
DECISION_CODE = "clinician_decision"
READ = ("Patient", "Encounter", "Observation", "DocumentReference", "DiagnosticReport", "Media", "Condition")
VOID, REVISED = ("entered-in-error", "cancelled"), ("amended", "corrected", "appended")


def read(content: bytes, name: str, plan: Plan) -> Iterator[News]:
    # R4B is the library's nearest release, and defines these resources exactly as R4 does.
    from fhir.resources.R4B import get_fhir_model_class

    entries = _entries(content, name)
    reader = _Reader(plan, {str(entry.get("fullUrl")): _own_id(entry) for entry in entries})
    for number, entry in enumerate(entries, 1):
        given, place = entry["resource"], Place(name, "entry", number)
        if given.get("resourceType") not in READ:
            continue
        try:
            resource = get_fhir_model_class(given["resourceType"]).model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, [given["resourceType"], *problem["loc"]]))
            raise place.refuse(f"{where}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}.") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise place.refuse(f"this is not a valid {given['resourceType']}.") from None
        if getattr(resource, "status", None) not in VOID and getattr(resource, "docStatus", None) not in VOID:
            yield from reader.news(given["resourceType"], resource, _own_id(entry), place)


def _entries(content: bytes, name: str) -> list[dict[str, Any]]:
    try:
        bundle = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{name} is not valid JSON: {error}.") from None
    if not isinstance(bundle, dict) or "resourceType" not in bundle:
        raise Refusal(f"{name} is not a FHIR resource: it has no resourceType.")
    entries = bundle.get("entry", []) if bundle["resourceType"] == "Bundle" else [{"resource": bundle}]
    if not isinstance(entries, list) or not all(
        isinstance(e, dict) and isinstance(e.get("resource", {}), dict) for e in entries
    ):
        raise Refusal(f"{name}: a Bundle's entry must be a list of objects, each with a resource.")
    return [{"resource": {}} | entry for entry in entries]


def _own_id(entry: dict[str, Any]) -> str:
    """Its `id`; else its first identifier, which unlike a `urn:uuid` is the same in the next bundle."""
    resource = entry["resource"]
    listed = resource.get("identifier")
    identifier = listed[0].get("value") if isinstance(listed, list) and listed and isinstance(listed[0], dict) else None
    return str(resource.get("id") or identifier or _last_part(str(entry.get("fullUrl") or "")))


def _last_part(reference: str) -> str:
    return reference.partition("/_history/")[0].removeprefix("urn:uuid:").rpartition("/")[2]


def _words(concept: Any) -> str:
    coding = (concept and concept.coding) or []
    return fields.storable((concept and concept.text) or next((c.display or c.code or "" for c in coding), ""))


def _codes(concept: Any) -> list[str]:
    return [text for text in [*(c.code for c in concept.coding or []), concept.text, _words(concept)] if text]


def _value(observed: Any) -> str:
    if quantity := observed.valueQuantity:
        return " ".join(
            str(part)
            for part in (quantity.comparator, quantity.value, quantity.unit or quantity.code)
            if part is not None
        )
    plain = (observed.valueString, observed.valueBoolean, observed.valueInteger)
    return fields.storable(
        next((str(value) for value in plain if value is not None), _words(observed.valueCodeableConcept))
    )


class _Reader:
    def __init__(self, plan: Plan, ids_by_url: dict[str, str]) -> None:
        self.plan, self.ids_by_url, self.zone = plan, ids_by_url, ZoneInfo(plan.time_zone)
        self.outcomes = [outcome.name for outcome in plan.outcomes if not outcome.is_adjudicated]
        self.columns = {grids.key(name): name for name in [DECISION_CODE, *self.outcomes, *plan.variables]}

    def news(self, kind: str, resource: Any, own_id: str, place: Place) -> Iterator[News]:
        if kind in ("Patient", "Encounter") and not own_id:
            raise place.refuse(f"the {kind} has no id, identifier or fullUrl.")
        if kind == "Patient":
            born = resource.birthDate
            yield PatientNews(own_id, int(str(born)[:4]) if born else None, arrivals.covariate(resource.gender or ""))
            return
        patient = self._id(resource.subject)
        if kind == "Encounter":  # its period, diagnoses and disposition may all tell of the decision or of later
            yield EncounterNews(place, own_id, patient)
            return
        context = getattr(resource, "context", None)
        encounter = self._id(
            ((context and context.encounter) or [None])[0] if kind == "DocumentReference" else resource.encounter
        )
        column = (
            next(filter(None, (self.columns.get(grids.key(code)) for code in _codes(resource.code))), None)
            if kind == "Observation"
            else None
        )
        if column:
            yield self._reported(resource, column, EncounterNews(place, encounter, patient))
        known = self._known(resource)
        # What is undated cannot be shown to precede the decision, so it is not kept.
        if known is not None and (patient or encounter) and column not in [DECISION_CODE, *self.outcomes]:
            for title, text, image in self._contents(kind, resource, place):
                yield FactNews(patient, encounter, known, title, text, image)

    def _id(self, reference: Any) -> str:
        if reference and reference.reference:
            return self.ids_by_url.get(reference.reference) or _last_part(reference.reference)
        return (reference and reference.identifier and reference.identifier.value) or ""

    def _reported(self, observation: Any, column: str, news: EncounterNews) -> EncounterNews:
        """An Observation that is the decision, an outcome or a covariate."""
        if not news.encounter_id:
            raise news.place.refuse(f"the Observation of {column} must name its encounter.")
        news.is_correction = observation.status in REVISED
        period, value = observation.effectivePeriod, _value(observation)
        moment = observation.effectiveDateTime or observation.effectiveInstant
        if column == DECISION_CODE:
            news.time = self._instant(moment or (period and period.start), latest=False)
            if news.time is None:
                raise news.place.refuse("the decision needs its time, as effectiveDateTime.")
            spellings = _codes(observation.valueCodeableConcept) if observation.valueCodeableConcept else []
            news.clinician_decision = arrivals.option(
                self.plan, next(filter(self.plan.option, spellings), value), news.place
            )
        elif column in self.outcomes:
            try:
                if (event := fields.label(value)) is not None:
                    news.outcomes[column] = event, self._instant(moment or (period and period.end), latest=False)
            except ValueError as error:
                raise news.place.refuse(f"{column}: {error}.") from None
        elif typed := arrivals.covariate(
            str(quantity.value) if (quantity := observation.valueQuantity) and quantity.value is not None else value
        ):
            news.covariates[column] = typed
        return news

    def _known(self, resource: Any) -> float | None:
        """The latest of its dates: a result is known when it is issued, not when the blood was drawn."""
        dates = ("effectiveDateTime", "effectiveInstant", "issued", "date", "createdDateTime", "recordedDate")
        moments = [getattr(resource, name, None) for name in dates]
        for period in filter(None, (getattr(resource, name, None) for name in ("effectivePeriod", "createdPeriod"))):
            moments += [period.start, period.end]
        moments += [attachment.creation for attachment in _attachments(resource)]
        if {getattr(resource, "status", None), getattr(resource, "docStatus", None)} & set(REVISED):
            if not (resource.meta and resource.meta.lastUpdated):
                return None  # revised at an unknown time, perhaps with hindsight
            moments.append(resource.meta.lastUpdated)
        return max((instant for m in moments if (instant := self._instant(m, latest=True)) is not None), default=None)

    def _instant(self, moment: datetime | date | str | None, *, latest: bool) -> float | None:
        """A year, month or day is its first instant in the trial's time zone or, if `latest`, its last."""
        if moment is None or isinstance(moment, datetime):
            return moment.timestamp() if moment else None
        year, month, day, *_ = [*map(int, str(moment).split("-")), 0, 0]
        if latest and not day:
            year, month = divmod(year * 12 + (month or 12), 12)
            month += 1
        start = date(min(max(year, 2), 9998), month or 1, day or 1) + timedelta(days=bool(latest and day))
        return datetime.combine(start, time(), self.zone).timestamp()

    def _contents(self, kind: str, resource: Any, place: Place) -> Iterator[tuple[str, str, str]]:
        """Each title, text and image."""
        title = _words(resource.type if kind in ("DocumentReference", "Media") else resource.code) or kind
        if kind == "Observation":
            parts = [_value(resource), *(f"{_words(part.code)} {_value(part)}" for part in resource.component or [])]
            if text := "; ".join(filter(None, parts)):
                yield title, text, ""
        elif kind == "Condition":
            yield "Condition", title, ""
        elif kind == "DiagnosticReport" and resource.conclusion:
            yield title, fields.storable(resource.conclusion), ""
        for attachment in (one for one in _attachments(resource) if one.data):  # a URL is never followed
            media_type = (attachment.contentType or "").lower()
            try:
                if media_type.startswith("text/"):
                    yield (
                        title,
                        fields.storable(attachment.data.decode(media_type.partition("charset=")[2] or "utf-8")),
                        "",
                    )
                elif media_type in ("image/png", "image/jpeg", "image/webp"):
                    yield title, "", attachments.as_data_url(attachment.data)
            except (ValueError, LookupError):
                raise place.refuse(f"the attachment cannot be read as {media_type}.") from None


def _attachments(resource: Any) -> list[Any]:
    content = getattr(resource, "content", None) or getattr(resource, "presentedForm", None) or []
    return [getattr(one, "attachment", one) for one in (content if isinstance(content, list) else [content])]
