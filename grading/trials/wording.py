"""A FHIR resource in the words of a chart. They hold no date, since one could identify the patient."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from grading.trials.entries import BundleEntry
from reviews.core import records

CURRENT = {"active", "recurrence", "relapse"}
ENDED = ("resolved", "remission", "inactive")
# Worth saying of a medication or a procedure. "Completed" is not: it is often written afterwards, with no new date.
TELLING = ("stopped", "on-hold", "in-progress", "intended", "unknown")
_UNITS_OF_TIME = {"s": "second", "min": "minute", "h": "hour", "d": "day", "wk": "week", "mo": "month", "a": "year"}


class Line(NamedTuple):
    title: str
    # Empty if the resource has no words but its attachments.
    text: str
    remarks: str = ""


def line(entry: BundleEntry) -> Line:
    return Line(*map(records.storable, _LINES[entry.kind](entry)))


def words(concept: Any) -> str:
    if not concept:
        return ""
    coding = concept.coding or []
    names = [concept.text, *(one.display for one in coding), *(one.code for one in coding)]
    return records.storable(next(filter(None, names), ""))


def codes(concept: Any) -> list[str]:
    return list(filter(None, [*(c.code for c in concept.coding or []), words(concept)])) if concept else []


def plain_value(observed: Any) -> str:
    """One number with its unit, or words."""
    if observed.valueQuantity:
        return records.storable(_quantity(observed.valueQuantity))
    plain = [v for v in (observed.valueString, observed.valueBoolean, observed.valueInteger) if v is not None]
    return records.storable(str(plain[0])) if plain else words(observed.valueCodeableConcept)


def abatement(problem: Any) -> Any:
    period = getattr(problem, "abatementPeriod", None)
    return getattr(problem, "abatementDateTime", None) or (period and (period.end or period.start))


def is_active(problem: Any) -> bool:
    return not CURRENT.isdisjoint(code.lower() for code in codes(problem.clinicalStatus))


def ending(problem: Any) -> str:
    """How a condition or an allergy came to an end, if it has."""
    if is_active(problem):
        return ""
    statuses = [code.lower() for code in codes(problem.clinicalStatus)]
    undated = (getattr(problem, f"abatement{kind}", None) for kind in ("String", "Age", "Range"))
    has_abated = abatement(problem) or any(undated)
    return next((status for status in statuses if status in ENDED), "resolved" if has_abated else "")


def _joined(parts: Iterable[str | None], between: str = ", ") -> str:
    return between.join(filter(None, parts))


def _qualified(name: str, *details: str | None) -> str:
    said = _joined(details)
    return f"{name} ({said})" if name and said else name


def _quantity(quantity: Any) -> str:
    if quantity is None or quantity.value is None:
        return ""
    return _joined([quantity.comparator, str(quantity.value), quantity.unit or quantity.code], " ")


def _range(limits: Any) -> str:
    low, high = (_quantity(getattr(limits, side, None)) for side in ("low", "high"))
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else high and f"at most {high}"


def _ratio(ratio: Any) -> str:
    above, below = (_quantity(getattr(ratio, side, None)) for side in ("numerator", "denominator"))
    if not (above and below):
        return ""
    return f"{above} per {below}" if ratio.denominator.unit or ratio.denominator.code else f"{above}:{below}"


def _value(observed: Any) -> str:
    return plain_value(observed) or _range(observed.valueRange) or _ratio(observed.valueRatio)


def _reference_range(limits: Any) -> str:
    ages = _range(limits.age)
    whom = [*map(words, limits.appliesTo or []), ages and f"age {ages}"]
    return _qualified(_range(limits) or limits.text or "", words(limits.type), *whom)


def _assessment(observed: Any) -> str:
    interpretation = _joined(map(words, observed.interpretation or []))
    ranges = _joined(map(_reference_range, observed.referenceRange or []), " or ")
    return _joined([interpretation and f"interpretation: {interpretation}", ranges and f"reference range: {ranges}"])


def _observation(entry: BundleEntry) -> Line:
    observed = entry.resource
    values, remarks = [_value(observed)], [_assessment(observed)]
    for part in observed.component or []:
        value, assessment = _value(part), _assessment(part)
        values.append(value and f"{words(part.code)} {value}")
        remarks.append(assessment and f"{words(part.code)} {assessment}")
    title, text = words(observed.code) or entry.kind, _joined(values, "; ")
    if not text and observed.interpretation:  # a culture may say no more than "positive"
        text = "No value"
    remarks.append("preliminary" if observed.status == "preliminary" else "")
    return Line(title, text, _joined(remarks, "; "))


def _heading(entry: BundleEntry, concept: Any) -> str:
    """A first reading must not pass for the final one."""
    status = getattr(entry.resource, "docStatus", entry.resource.status)
    return _qualified(words(concept) or entry.kind, status if status in ("preliminary", "partial") else "")


def _report(entry: BundleEntry) -> Line:
    return Line(_heading(entry, entry.resource.code), entry.resource.conclusion or "")


def _document(entry: BundleEntry) -> Line:
    return Line(_heading(entry, entry.resource.type), "")


def _condition(entry: BundleEntry) -> Line:
    condition = entry.resource
    text = _qualified(words(condition.code), words(condition.verificationStatus), ending(condition))
    return Line("Past condition" if ending(condition) else "Condition", text)


def _allergy(entry: BundleEntry) -> Line:
    allergy = entry.resource
    reactions = allergy.reaction or []
    name = words(allergy.code) or _joined(words(reaction.substance) for reaction in reactions)
    verification = next(iter(codes(allergy.verificationStatus)), "")
    criticality = allergy.criticality and f"criticality {allergy.criticality}"
    signs = _joined(_qualified(_joined(map(words, one.manifestation)), one.severity) for one in reactions)
    text = _qualified(name, verification, criticality, ending(allergy))
    what = allergy.type if allergy.type in ("allergy", "intolerance") else "allergy or intolerance"
    title = f"Past {what}" if ending(allergy) else what.capitalize()
    return Line(title, f"{text}. Reaction: {signs}" if text and signs else text)


def _drug(entry: BundleEntry) -> str:
    if (reference := entry.resource.medicationReference) is None:
        return words(entry.resource.medicationCodeableConcept)
    if (medication := entry.part(reference.reference, "Medication")) is None:
        return str(reference.display or "")
    ingredients = (
        _qualified(words(one.itemCodeableConcept), _ratio(one.strength)) for one in medication.ingredient or []
    )
    return words(medication.code) or reference.display or _joined(ingredients, " + ")


def _schedule(timing: Any) -> str:
    """With its limits: every day “on mon” is once a week, and a course or a single dose does not go on."""
    if not (repeat := timing and timing.repeat):
        return _frequency(timing)
    days, length = _joined(repeat.dayOfWeek or [], " and "), _quantity(repeat.boundsDuration)
    count = _joined(map(str, filter(None, [repeat.count, repeat.countMax])), " to ")
    limits = [days and f"only on {days}", length and f"for {length}", count and f"{count} in all"]
    return _joined([_frequency(timing), *limits])


def _frequency(timing: Any) -> str:
    repeat = timing and timing.repeat
    if not (repeat and repeat.period and repeat.periodUnit in _UNITS_OF_TIME):
        return words(timing and timing.code)
    times = _joined(map(str, filter(None, [repeat.frequency or 1, repeat.frequencyMax])), " to ")
    period = _joined((f"{float(one):g}" for one in (repeat.period, repeat.periodMax) if one), " to ")
    unit = _UNITS_OF_TIME[repeat.periodUnit]
    every = f"every {unit}" if period == "1" else f"every {period} {unit}s"
    return every if times == "1" else f"{times} times {every}"


def _rate(amount: Any) -> str:
    return _quantity(amount.rateQuantity) or _ratio(amount.rateRatio) or _range(getattr(amount, "rateRange", None))


def _instruction(dosage: Any) -> str:
    """A text that is only "as needed" would lose the dose, so the coded parts come with it."""
    amounts = []
    for amount in dosage.doseAndRate or []:
        dose = _quantity(amount.doseQuantity) or _range(amount.doseRange)
        amounts += [dose and f"dose {dose}", _rate(amount)]
    is_as_needed = dosage.asNeededBoolean or dosage.asNeededCodeableConcept
    need = _qualified("as needed", words(dosage.asNeededCodeableConcept)) if is_as_needed else ""
    most = _ratio(dosage.maxDosePerPeriod)
    coded = _joined([*amounts, words(dosage.route), _schedule(dosage.timing), need, most and f"at most {most}"])
    return _qualified(dosage.text, coded) if dosage.text else coded


def _medication(entry: BundleEntry, title: str, dosage: str, status: str = "") -> Line:
    drug = _qualified(_drug(entry), status)
    return Line(title, drug and _joined([drug, dosage], ": "))


def _instructions(dosages: Any) -> str:
    return _joined(map(_instruction, dosages or []), "; ")


def _telling(resource: Any) -> str:
    return f"status: {resource.status}" if resource.status in TELLING else ""


def _request(entry: BundleEntry) -> Line:
    """Its status is as of its last update. With no time for that, “stopped” and “active” may both be hindsight."""
    request = entry.resource
    title = f"Medication {request.intent if request.intent in ('proposal', 'plan', 'option') else 'order'}"
    status = f"status: {request.status}" if request.meta and request.meta.lastUpdated else "may have ended since"
    return _medication(entry, title, _instructions(request.dosageInstruction), status)


def _statement(entry: BundleEntry) -> Line:
    statement = entry.resource
    title = "Past medication" if statement.status in ("completed", "stopped") else "Medication reported"
    return _medication(entry, title, _instructions(statement.dosage), _telling(statement))


def _administration(entry: BundleEntry) -> Line:
    dosage = entry.resource.dosage
    coded = _joined([_quantity(dosage.dose), _rate(dosage), words(dosage.route)]) if dosage else ""
    given = _qualified(dosage.text, coded) if dosage and dosage.text else coded
    return _medication(entry, "Medication given", given, _telling(entry.resource))


def _dispense(entry: BundleEntry) -> Line:
    return _medication(entry, "Medication dispensed", _instructions(entry.resource.dosageInstruction))


def _procedure(entry: BundleEntry) -> Line:
    """Not its outcome, complications or follow-up, which are learned afterwards."""
    procedure = entry.resource
    sites = map(words, procedure.bodySite or [])
    return Line("Procedure", _qualified(words(procedure.code), *sites, _telling(procedure)))


def _immunization(entry: BundleEntry) -> Line:
    return Line("Immunization", words(entry.resource.vaccineCode))


_LINES: dict[str, Callable[[BundleEntry], Line]] = {
    "Observation": _observation,
    "DiagnosticReport": _report,
    "DocumentReference": _document,
    "Media": _document,
    "Condition": _condition,
    "AllergyIntolerance": _allergy,
    "MedicationRequest": _request,
    "MedicationStatement": _statement,
    "MedicationAdministration": _administration,
    "MedicationDispense": _dispense,
    "Procedure": _procedure,
    "Immunization": _immunization,
}
