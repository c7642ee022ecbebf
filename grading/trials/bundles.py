"""What FHIR R4 resources say about a trial's patients and encounters."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from grading.trials import arrivals, dating, entries, notes, wording
from grading.trials.arrivals import EncounterNews, FactNews, News, PatientNews, Retraction, Unread
from grading.trials.deliveries import SentFile
from grading.trials.entries import BundleEntry, Flawed
from grading.trials.knowledge import DAY
from grading.trials.protocols import TrialPlan
from reviews.exchange.files import grids

# The code, or code text, of the Observation that carries the clinician's decision and its time.
DECISION_CODE = "clinician_decision"
# What became known this long after it was measured or written says so, or it would pass for a fresh one.
OLD_DAYS = 2


def read(files: Sequence[SentFile], plan: TrialPlan) -> Iterator[News | Unread]:
    reader = _Reader(plan)
    for found in entries.read(files):
        if isinstance(found, BundleEntry):
            yield from reader.news(found)
        elif isinstance(found, Flawed):
            yield from reader.pass_over(found)
        else:
            yield found


class _Reader:
    def __init__(self, plan: TrialPlan) -> None:
        self.plan, self.zone, self.outcomes = plan, ZoneInfo(plan.time_zone), plan.reported_outcomes
        self.columns = {grids.key(name): name for name in [DECISION_CODE, *self.outcomes, *plan.variables]}

    def news(self, entry: BundleEntry) -> Iterator[News | Unread]:
        resource, why_void = entry.resource, dating.why_void(entry)
        if entry.kind in ("Patient", "Encounter") and not entry.id:
            raise entry.place.refuse(f"the {entry.kind} has no id, identifier or fullUrl.")
        column = self._column(wording.codes(resource.code)) if entry.kind == "Observation" else ""
        if entry.kind == "Patient":
            born = resource.birthDate
            yield PatientNews(entry.id, int(str(born)[:4]) if born else None, arrivals.covariate(resource.gender or ""))
        elif entry.kind == "Encounter":  # its period, diagnoses and disposition may all tell of the decision or later
            yield EncounterNews(entry.place, entry.id, _about(entry)[0], is_void=resource.status in dating.VOID)
        elif column in self.outcomes:
            yield self._outcome(entry, column, is_void=bool(why_void))
        elif why_void:
            yield Unread(f"{entry.kind} {why_void}")
            yield from self._withdrawal(entry)
        elif column == DECISION_CODE:
            yield self._decision(entry)
        else:
            yield from self._covariate(entry, column)
            yield from self._facts(entry)

    def pass_over(self, flawed: Flawed) -> Iterator[Retraction | Unread]:
        """A flaw in the chart costs one resource. One in what the trial's figures rest on refuses everything."""
        is_column = flawed.kind == "Observation" and self._column(list(_strings(flawed.given.get("code"))))
        if is_column or flawed.kind in ("Patient", "Encounter"):
            raise flawed.place.refuse(str(flawed.error))
        statuses = [flawed.given.get(name) for name in ("status", "docStatus", "verificationStatus")]
        if flawed.id and dating.IN_ERROR in map(str.strip, _strings(statuses)):  # which may lack required fields
            yield Unread(f"{flawed.kind} with the status {dating.IN_ERROR}")
            yield Retraction(f"{flawed.kind}/{flawed.id}")
        elif flawed.error.field in entries.READ[flawed.kind]:
            yield Unread(f"{flawed.kind} whose {flawed.error.field} is missing or invalid")
        else:
            yield Unread(f"{flawed.kind} that is not valid FHIR R4")

    def _column(self, codes: list[str]) -> str:
        """The decision, outcome or covariate that an Observation's code names, if any."""
        return next(filter(None, (self.columns.get(grids.key(code)) for code in codes)), "")

    def _decision(self, entry: BundleEntry) -> EncounterNews:
        news, observed = _news_of(entry, DECISION_CODE), entry.resource
        moment = dating.effective(observed, "start")
        if not isinstance(moment, date):
            raise entry.place.refuse("the decision needs its time, or at least its day, as effectiveDateTime.")
        news.time = dating.instant(moment, self.zone, latest=False)
        spellings = filter(self.plan.option, wording.codes(observed.valueCodeableConcept))
        spelling = next(spellings, wording.plain_value(observed))
        news.clinician_decision = arrivals.option(self.plan, spelling, entry.place)
        return news

    def _outcome(self, entry: BundleEntry, name: str, *, is_void: bool) -> EncounterNews:
        news, observed = _news_of(entry, name), entry.resource
        event = None if is_void else arrivals.flag(_bare_value(observed), name, entry.place)
        moment = dating.effective(observed, "end") or observed.issued
        if is_void or event is not None:
            news.outcomes[name] = event, dating.instant(moment, self.zone, latest=True) if moment else None
            news.is_correction |= is_void
        return news

    def _covariate(self, entry: BundleEntry, name: str) -> Iterator[EncounterNews]:
        if name and _about(entry)[1] and (value := arrivals.covariate(_bare_value(entry.resource))):
            news = _news_of(entry, name)
            if moment := dating.effective(entry.resource, "end"):
                news.readings[name] = value, dating.instant(moment, self.zone, latest=True)
            else:
                news.covariates[name] = value
            yield news

    def _withdrawal(self, entry: BundleEntry) -> Iterator[News]:
        """What was entered in error never held. What was refuted or ended later was believed until then."""
        if not entry.id:
            return
        about, moment = _about(entry), dating.not_before(entry, self.zone)
        if dating.IN_ERROR in dating.statuses(entry):
            yield Retraction(_source(entry))
        elif entry.kind in dating.LASTING and any(about) and moment is not None:
            yield FactNews(*about, moment, "", source=_source(entry))

    def _facts(self, entry: BundleEntry) -> Iterator[News | Unread]:
        attachments = dating.attachments(entry.resource)
        binaries = [None if one.data else entry.part(one.url, "Binary") for one in attachments]
        line, about = wording.line(entry), _about(entry)
        known = dating.known(entry, self.zone, list(filter(None, binaries)))
        if not any(about):
            yield Unread(f"{entry.kind} that names no patient or encounter")
        elif any(one.is_modified for one in dating.lineage(entry)):
            yield Unread(f"{entry.kind} with a modifierExtension")
        elif known is None:  # it cannot be shown to precede the decision
            yield Unread(f"{entry.kind}, with no date that shows when it became known")
            yield from self._withdrawal(entry)
        elif not (line.text or attachments):
            yield Unread(f"{entry.kind} with no {_lacking(entry.kind)}")
            if not dating.is_current(entry):
                yield from self._withdrawal(entry)
        else:
            age, written = self._age(entry, known), dating.last_own_date(entry, self.zone)
            is_late = written is not None and known - written > DAY
            fact = partial(FactNews, *about, known, source=_source(entry), is_updated_later=is_late)
            if line.text:
                yield fact(line.title, line.text + age, remarks=line.remarks, is_current=dating.is_current(entry))
            for content in _contents(attachments, binaries):
                yield content if isinstance(content, Unread) else fact(line.title + age, content.text, content.image)

    def _age(self, entry: BundleEntry, known: float) -> str:
        what, moment = dating.happened(entry)
        days = (known - dating.instant(moment, self.zone, latest=True)) / DAY if moment else 0
        if days >= OLD_DAYS:
            return f" ({what} {days:,.0f} days before this entry)"
        is_event = entry.kind in ("Procedure", "Immunization", "MedicationAdministration", "MedicationDispense")
        return " (when is not recorded)" if is_event and not moment else ""


def _lacking(kind: str) -> str:
    if kind == "Observation":
        return "value that is read"
    return "text of its own" if kind in dating.NOTES_AND_RESULTS else "name"


def _contents(attachments: list[Any], binaries: list[Any]) -> Iterator[notes.Content | Unread]:
    """A note that comes in several formats is given once. A URL is never followed."""
    seen = set()
    for attachment, binary in zip(attachments, binaries, strict=True):
        held = binary or attachment
        if not held.data:
            cause = "at a URL, with no valid Binary sent together with it" if attachment.url else "that is empty"
            yield Unread(f"an attachment {cause}")
            continue
        try:
            content = notes.read(held.data, held.contentType or "")
        except notes.Unreadable as error:
            yield Unread(f"an attachment {error}")
            continue
        if (said := ("".join(content.text.split()), content.image)) not in seen:
            seen.add(said)
            yield content


def _about(entry: BundleEntry) -> tuple[str, str]:
    """The ids of its patient and its encounter."""
    fields = vars(entry.resource)
    subject, visit = fields.get("subject") or fields.get("patient"), fields.get("encounter") or fields.get("context")
    if entry.kind == "DocumentReference":
        visit = visit.encounter[0] if visit and visit.encounter else None
    patient, encounter = entry.resolve(subject, "Patient"), entry.resolve(visit, "Encounter")
    outer = _about(dating.lineage(entry)[1]) if dating.lineage(entry)[1:] else ("", "")
    return patient if subject else outer[0], encounter or outer[1]


def _news_of(entry: BundleEntry, column: str) -> EncounterNews:
    patient, encounter = _about(entry)
    if not encounter:
        raise entry.place.refuse(f"the Observation of {column} must name its encounter.")
    return EncounterNews(entry.place, encounter, patient, is_correction=entry.resource.status in entries.REVISED)


def _source(entry: BundleEntry) -> str:
    return entry.id and f"{entry.kind}/{entry.id}"


def _bare_value(observed: Any) -> str:
    """Without its unit."""
    if quantity := observed.valueQuantity:
        return "" if quantity.value is None else str(quantity.value)
    return wording.plain_value(observed)


def _strings(given: Any) -> Iterator[str]:
    """All that are in some JSON, whatever its shape."""
    waiting = [given]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
