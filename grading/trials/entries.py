"""The resources in what was sent, and what their references mean."""

import re
from collections import ChainMap
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from pydantic import ValidationError

from grading.trials import deliveries
from grading.trials.arrivals import Retraction, Unread
from grading.trials.deliveries import Document, JsonObject, SentFile
from reviews.core.errors import UserError
from reviews.core.records import Place

_ABOUT = ("meta", "status", "subject", "encounter")
_EFFECTIVE = ("effectiveDateTime", "effectivePeriod")
_VALUES = tuple(f"value{kind}" for kind in ("Quantity", "CodeableConcept", "String", "Boolean", "Integer"))
_RESULT = (*_VALUES, "valueRange", "valueRatio", "component", "interpretation", "referenceRange")
_COURSE = tuple(f"abatement{kind}" for kind in ("DateTime", "Period", "String", "Age", "Range"))
_PROBLEM = ("meta", "encounter", "code", "clinicalStatus", "verificationStatus", "recordedDate", "onsetDateTime")
_DRUG = ("meta", "status", "subject", "medicationCodeableConcept", "medicationReference")
_SHOT = ("vaccineCode", "occurrenceDateTime", "occurrenceString", "recorded", "primarySource")
# All that is read of each kind. So names, addresses and contacts are never kept, and a flaw in one refuses nothing.
READ = {
    "Patient": ("birthDate", "gender"),
    "Encounter": ("status", "class", "subject"),
    "Observation": (*_ABOUT, *_EFFECTIVE, "effectiveInstant", "issued", "category", "code", *_RESULT),
    "DiagnosticReport": (*_ABOUT, *_EFFECTIVE, "issued", "code", "conclusion", "presentedForm"),
    "DocumentReference": ("meta", "status", "subject", "docStatus", "date", "type", "content", "context"),
    "Media": (*_ABOUT, "createdDateTime", "createdPeriod", "issued", "type", "content"),
    "Condition": (*_PROBLEM, "subject", *_COURSE),
    "AllergyIntolerance": (*_PROBLEM, "patient", "type", "criticality", "lastOccurrence", "reaction"),
    "MedicationRequest": (*_DRUG, "encounter", "intent", "doNotPerform", "authoredOn", "dosageInstruction"),
    "MedicationStatement": (*_DRUG, *_EFFECTIVE, "context", "dateAsserted", "dosage"),
    "MedicationAdministration": (*_DRUG, *_EFFECTIVE, "context", "dosage"),
    "MedicationDispense": (*_DRUG, "context", "whenHandedOver", "dosageInstruction"),
    "Procedure": (*_ABOUT, "code", "bodySite", "performedDateTime", "performedPeriod", "asserter"),
    "Immunization": ("meta", "status", "patient", "encounter", *_SHOT),
}
# These name no patient, and are read only for a resource that refers to them.
PARTS = {"Binary": ("meta", "contentType", "data"), "Medication": ("code", "ingredient")}
# A resource is read without one of these that is invalid.
DETAILS = {"interpretation", "referenceRange", "dosage", "dosageInstruction", "reaction", "bodySite"}
REVISED = ("amended", "corrected", "appended")
_TYPE_NAME = re.compile(r"[A-Z][A-Za-z]{2,40}")


class Target(NamedTuple):
    kind: str
    id: str


NOTHING = Target("", "")


class Invalid(Exception):
    def __init__(self, kind: str, path: Sequence[object] = (), problem: str = "") -> None:
        super().__init__(f"{'.'.join(map(str, [kind, *path]))}: {problem}." if path else f"this is not a valid {kind}.")
        # The one at the resource's top, if that is known.
        self.field = str(path[0]) if path else ""


@dataclass
class Scope:
    """What references can lead to. A bundle's own comes first, since another may use its names for other things."""

    # By every spelling of a reference.
    targets: MutableMapping[str, Target] = field(default_factory=dict)
    parts: MutableMapping[Target, JsonObject] = field(default_factory=dict)

    def add(self, given: JsonObject, target: Target) -> None:
        """A name that two different things bear leads to neither."""
        if target.kind in ("Patient", "Encounter", *PARTS):
            for spelling in _spellings(given, target.kind):
                self.targets[spelling] = target if self.targets.get(spelling, target) == target else NOTHING
        if target.kind in PARTS and target.id:
            part = _chosen(given, PARTS[target.kind])
            self.parts[target] = part if self.parts.get(target, part) == part else {}

    def within(self, *outer: "Scope") -> "Scope":
        return Scope(
            ChainMap(self.targets, *(one.targets for one in outer)), ChainMap(self.parts, *(one.parts for one in outer))
        )


@dataclass
class Index:
    """What resources say for each other, gathered first since they come in any order."""

    scope: Scope = field(default_factory=Scope)
    # For an Observation, when the last finished report that lists it was issued.
    issued: dict[Target, datetime] = field(default_factory=dict)
    used_parts: set[Target] = field(default_factory=set)
    # Each counts as often as it is referred to, since it is copied each time.
    used_size: int = 0


@dataclass(frozen=True)
class BundleEntry:
    kind: str
    # The FHIR library's model of it.
    resource: Any
    id: str
    place: Place
    scope: Scope
    index: Index
    container: "BundleEntry | None"
    # By an extension that changes its meaning, perhaps to "not so".
    is_modified: bool

    @property
    def reported(self) -> datetime | None:
        """For a result with no time of issue, that of its report."""
        issued = self.index.issued.get(Target(self.kind, self.id))
        return issued if issued and not self.resource.issued else None

    def resolve(self, reference: Any, kind: str) -> str:
        """The id of the resource that is meant. Empty if it is of another kind, such as a Group."""
        if reference is None:
            return ""
        if not (text := reference.reference):
            number = reference.identifier
            token = number and number.value and quote(f"{number.system or ''}|{number.value}")
            text = f"{reference.type or kind}?identifier={token}" if token else ""
        found = _target(text, kind, self.scope)
        return found.id if found.kind == kind else ""

    def part(self, reference: str | None, kind: str) -> Any:
        """The Binary or Medication that is meant, if it was sent too and is valid."""
        found = _target(reference or "", kind, self.scope)
        if found.kind != kind or not (given := self.scope.parts.get(found)):
            return None
        self.index.used_parts.add(found)
        self.index.used_size += len(str(given))
        if self.index.used_size > deliveries.MAX_SIZE:
            raise deliveries.too_large(self.place.file)
        try:
            return _validated(kind, given)
        except Invalid:
            return None


class Flawed(NamedTuple):
    """A resource that cannot be read. Whether that refuses the rest depends on what it was to say."""

    kind: str
    id: str
    place: Place
    given: JsonObject
    error: Invalid


class _Listed(NamedTuple):
    given: JsonObject
    id: str
    place: Place
    # Of its bundle.
    scope: Scope

    @property
    def kind(self) -> str:
        return str(self.given.get("resourceType"))


Found = BundleEntry | Flawed | Retraction | Unread


def read(files: Sequence[SentFile]) -> Iterator[Found]:
    """Each resource, followed by those that it contains."""
    deliveries.check_size(files)
    index = _indexed(files)
    for one in _everything(files):
        if not isinstance(one, _Listed):
            yield one
        elif one.kind in READ:
            yield from _with_contained(one, index)
        elif one.kind not in PARTS:
            yield _other_kind(one.given)
    for target in sorted(index.scope.parts.keys() - index.used_parts):
        yield Unread(f"{target.kind} that nothing in the chart refers to")


def _indexed(files: Sequence[SentFile]) -> Index:
    index, count = Index(), 0
    for one in _everything(files):
        if not isinstance(one, _Listed):
            continue
        if (count := count + 1) > deliveries.MAX_RESOURCES:
            raise deliveries.too_many(one.place.file)
        index.scope.add(one.given, Target(one.kind, one.id))
        if one.kind == "DiagnosticReport" and one.given.get("status") in ("final", *REVISED):
            _note_results(index, one)
    return index


def _note_results(index: Index, report: _Listed) -> None:
    with suppress(ValueError):  # it has no time of issue
        issued = datetime.fromisoformat(str(report.given.get("issued")))
        for result in _objects(report.given.get("result")) if issued.tzinfo else []:
            target = _target(str(result.get("reference")), "Observation", report.scope)
            if target.kind == "Observation" and target.id:
                index.issued[target] = max(issued, index.issued.get(target, issued))


def _with_contained(one: _Listed, index: Index) -> Iterator[Found]:
    own, inner = Scope(), []
    for given in _objects(one.given.get("contained")):
        kind, local = str(given.get("resourceType")), f"#{given.get('id')}"
        if kind in PARTS:
            own.targets[local] = Target(kind, local)
            own.add(given, own.targets[local])
        elif kind in READ:
            # A contained `id`, such as "newborn", recurs for other people. Only an identifier tells who it is.
            own.targets[local] = Target(kind, next(iter(_identifiers(given)), one.id and f"{one.id}{local}"))
            inner.append(one._replace(given=given, id=own.targets[local].id))
        else:
            yield _other_kind(given)
    scope = own.within(one.scope, index.scope)
    outer, flaws = _entry(one, scope, index, None)
    yield from [outer, *flaws]
    for listed in inner:
        if isinstance(outer, Flawed):
            yield Unread(f"{listed.kind} inside a resource that is invalid")
        else:
            entry, flaws = _entry(listed, scope, index, outer)
            yield from [entry, *flaws]


def _entry(
    one: _Listed, scope: Scope, index: Index, container: BundleEntry | None
) -> tuple[BundleEntry | Flawed, list[Unread]]:
    """With the details that had to be left out."""
    fields = _chosen(one.given, READ[one.kind])
    flaws: list[Unread] = []
    while True:
        try:
            resource = _validated(one.kind, fields)
        except Invalid as error:
            if error.field not in DETAILS & fields.keys():
                return Flawed(one.kind, one.id, one.place, one.given, error), []
            del fields[error.field]
            flaws.append(Unread(f"an invalid {error.field} of {one.kind}"))
        else:
            is_modified = bool(one.given.get("modifierExtension"))
            return BundleEntry(one.kind, resource, one.id, one.place, scope, index, container, is_modified), flaws


def _chosen(given: JsonObject, names: Sequence[str]) -> JsonObject:
    return {name: given[name] for name in names if name in given}


def _validated(kind: str, fields: JsonObject) -> Any:
    # R4B is the library's nearest release, and defines these fields exactly as R4 does.
    from fhir.resources.R4B import get_fhir_model_class

    try:
        return get_fhir_model_class(kind).model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Invalid(kind, problem["loc"], problem["msg"].removeprefix("Value error, ").rstrip(".")) from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        raise Invalid(kind) from None


def _other_kind(given: JsonObject) -> Unread:
    kind = str(given.get("resourceType", ""))
    return Unread(f"{kind} resources" if _TYPE_NAME.fullmatch(kind) else "an entry with no valid resourceType")


def _everything(files: Sequence[SentFile]) -> Iterator[_Listed | Retraction | Unread]:
    has_resources = False
    for document in deliveries.documents(files):
        if isinstance(document, Unread):
            yield document
            continue
        has_resources = True
        if document.resource["resourceType"] == "Bundle":
            yield from _in_bundle(document)
        else:
            place = Place(document.file, "line", document.line) if document.line else Place(document.file, "entry", 1)
            yield _Listed(document.resource, _own_id(document.resource, ""), place, Scope())
    if not has_resources:
        names = ", ".join(file.name for file in files[:3])
        raise UserError(f"{names}: nothing has a resourceType. Send a FHIR Bundle, NDJSON, or an unpacked sheet.")


def _in_bundle(document: Document) -> Iterator[_Listed | Retraction | Unread]:
    name = f"{document.file}, line {document.line}" if document.line else document.file
    listed = document.resource.get("entry", [])
    if _objects(listed) != listed or not all(isinstance(entry.get("resource", {}), dict) for entry in listed):
        raise UserError(f"{name}: a Bundle's entry must be a list of objects, each with a resource.")
    scope = Scope()
    found: list[_Listed | Retraction | Unread] = []
    for number, entry in enumerate(listed, 1):
        url, given, place = str(entry.get("fullUrl") or ""), entry.get("resource", {}), Place(name, "entry", number)
        one = _Listed(given, _own_id(given, url), place, scope)
        if one.kind == "Bundle":
            raise place.refuse("it is a Bundle inside a Bundle. Send it by itself.")
        scope.add(given, Target(one.kind, one.id))
        if url:
            scope.targets[url] = Target(one.kind, one.id)
        found.append(_deletion(entry) or one)
    return iter(found)


def _deletion(entry: JsonObject) -> Retraction | Unread | None:
    """This is how Bulk Data reports what was deleted since the last export."""
    request = entry.get("request")
    if not (isinstance(request, dict) and request.get("method") == "DELETE"):
        return None
    kind, own_id = _split(str(request.get("url")), "")
    if kind in READ.keys() - {"Patient", "Encounter"}:
        return Retraction(f"{kind}/{own_id}")
    return Unread("a deletion of something other than a fact")


def _target(reference: str, likely_kind: str, scope: Scope) -> Target:
    path, _, identifier = reference.partition("?identifier=")
    if identifier:
        system, _, value = unquote(identifier).rpartition("|")
        return _identified(path, system, value, scope)
    if reference.startswith("#"):  # it means nothing outside its container
        return scope.targets.get(reference, NOTHING)
    return scope.targets.get(reference) or _split(reference, likely_kind)


def _identified(kind: str, system: str, value: str, scope: Scope) -> Target:
    """Two systems may give one number to two people. Only one that nobody here bears is taken for an id."""
    for spelling in [f"{kind}?{system}|{value}", f"{kind}?|{value}"] if system else [f"{kind}?{value}"]:
        if spelling in scope.targets:
            return scope.targets[spelling]
    is_anothers = f"{kind}?{value}" in scope.targets or f"{kind}?id:{value}" in scope.targets
    return NOTHING if is_anothers else Target(kind, value)


def _spellings(given: JsonObject, kind: str) -> Iterator[str]:
    """The keys under which `_identified` looks for it."""
    for one in _objects(given.get("identifier")):
        if value := one.get("value"):
            yield from [f"{kind}?{value}", f"{kind}?{one.get('system') or ''}|{value}", f"{kind}?id:{given.get('id')}"]


def _objects(value: Any) -> list[JsonObject]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _identifiers(given: JsonObject) -> list[str]:
    return [str(one["value"]) for one in _objects(given.get("identifier")) if one.get("value")]


def _own_id(given: JsonObject, url: str) -> str:
    """Its `id`; else its first identifier, which unlike a `urn:uuid` is the same in the next bundle."""
    return str(given.get("id") or next(iter(_identifiers(given)), "") or _split(url, "").id)


def _split(reference: str, likely_kind: str) -> Target:
    *_, kind, last = [likely_kind, *reference.partition("/_history/")[0].removeprefix("urn:uuid:").split("/")]
    return Target(kind, last)
