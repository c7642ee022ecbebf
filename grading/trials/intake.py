"""Storing what arrives, late, twice or out of order: all that is sent together or none, under pseudonyms."""

import copy
import dataclasses
import hmac
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NamedTuple
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet

from grading.analysis import caching
from grading.trials import bundles, deliveries, facts, protocols, sheets
from grading.trials.arrivals import EncounterNews, FactNews, News, PatientNews, Retraction, Unread
from grading.trials.deliveries import SentFile
from grading.trials.merging import Merged, Windows
from grading.trials.models import Encounter, Erased, Patient, Trial
from grading.trials.protocols import TrialPlan
from grading.trials.receipts import Receipt
from reviews.core import bulk, deleting, disk
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.models import CurationTask, User
from reviews.people import audit, tokens

State = Encounter.State
ENDPOINT = "the endpoint"
# Of a request to the endpoint.
MAX_REQUEST = 32 * 2**20
FIELDS = [field.name for field in dataclasses.fields(Merged)]


class _Keyed(NamedTuple):
    """News with the pseudonyms of its patient and its encounter, either of which may be empty."""

    patient: str
    encounter: str
    news: Any


def pseudonymiser(trial: Trial) -> Callable[[str, str], str]:
    """From a kind and an identifier to its pseudonym. The same patient has another in every trial."""
    key = hmac.digest(settings.SECRET_KEY.encode(), trial.salt.encode(), "sha256")
    return lambda kind, identifier: (
        identifier and hmac.digest(key, f"{kind}:{identifier}".encode(errors="replace"), "sha256").hex()[:32]
    )


@transaction.atomic
def new_token(trial: Trial, *, actor: User | None = None) -> str:
    """The earlier one stops working."""
    token = secrets.token_urlsafe(32)
    trial.token_digest = tokens.digest(token)
    trial.save(update_fields=["token_digest"])
    trial.log_change(actor, "Made a new token")
    return token


def receive(trial: Trial, stream: IO[bytes], name: str, *, actor: User | None = None, route: str = "upload") -> Receipt:
    return receive_together(trial, [SentFile.of(stream, name)], actor=actor, route=route)


def receive_together(
    trial: Trial, files: Sequence[SentFile], *, actor: User | None = None, route: str = "upload"
) -> Receipt:
    """Store sheets and FHIR resources, which may refer to each other across the files."""
    trial.check_is_live()
    plan = protocols.plan_of(protocols.in_force(trial))
    if not files:
        raise UserError("No file was sent.")
    news: list[News] = []
    unread: Counter[str] = Counter()
    for part in _read(files, plan):
        if isinstance(part, Unread):
            unread[part.what] += 1
        else:
            news.append(part)
    receipt = store(trial, plan, news, actor=actor, route=route)
    receipt.unread = unread + receipt.unread  # which drops the causes that count nothing
    receipt.updated_later = sum(isinstance(one, FactNews) and one.is_updated_later for one in news)
    if route != ENDPOINT:  # whose many small requests are in the trial's own log
        audit.record(
            trial.project,
            actor,
            f"Imported {counted(len(news), 'record')} into the trial “{trial}”",
            target=trial if route == "import" else None,
        )
    return receipt


def _read(files: Sequence[SentFile], plan: TrialPlan) -> Iterator[News | Unread]:
    fhir = []
    for file in files:
        if plan.model and not deliveries.is_sheet(file):
            fhir.append(file)
        else:
            with file.open() as stream:
                yield from sheets.read(stream, file.name, plan)
    if fhir:
        yield from bundles.read(fhir, plan)


def store(trial: Trial, plan: TrialPlan, news: list[News], *, actor: User | None = None, route: str) -> Receipt:
    hide = pseudonymiser(trial)
    keyed = [_keyed(one, hide) for one in news]  # before the transaction, for which saves may have to wait
    retracted = {hide("resource", one.source) for one in news if isinstance(one, Retraction)}
    with disk.sparing_reserve(), transaction.atomic():
        trial.bump_revision()
        _retract(trial, retracted)
        receipt = _store_keyed(trial, plan, keyed)
        trial.accesses.create(user=actor, action=f"Sent {counted(len(news), 'record')} by {route}")
    return receipt


def _keyed(news: News, hide: Callable[[str, str], str]) -> _Keyed:
    patient, encounter = hide("patient", news.patient_id), hide("encounter", getattr(news, "encounter_id", ""))
    if isinstance(news, FactNews):
        return _Keyed(patient, encounter, facts.row(news, patient or encounter, hide("resource", news.source)))
    return _Keyed(patient, encounter, news)


def _store_keyed(trial: Trial, plan: TrialPlan, sent: list[_Keyed]) -> Receipt:
    kept = _without_erased(trial, sent)
    encounters = [one for one in kept if isinstance(one.news, EncounterNews)]
    patients = [one for one in kept if isinstance(one.news, PatientNews)]
    rows = [one.news for one in kept if isinstance(one.news, facts.Row)]
    now = time.time()
    receipt = _store_encounters(trial, plan, encounters, now)
    standing = _without_retracted(trial, rows)
    stored = facts.store(trial, standing, now)
    _wait_again(trial, stored.subjects | _store_patients(trial, patients), now)
    receipt.unread["an active copy, with no new date, of what was not active"] = stored.outdated
    receipt.unread["a record of an erased patient or a cancelled encounter"] = len(sent) - len(kept)
    receipt.unread["a copy of what was entered in error or deleted"] = len(rows) - len(standing)
    receipt.records = len(sent) - receipt.unread.total()
    return receipt


def _retract(trial: Trial, sources: set[str]) -> None:
    for chunk in bulk.chunks(sources, 500):
        trial.facts.filter(source__in=chunk).delete()
    Erased.objects.bulk_create([Erased(trial=trial, key=key) for key in sources], ignore_conflicts=True)


def _without_erased(trial: Trial, keyed: list[_Keyed]) -> list[_Keyed]:
    """Also erases encounters that never took place, and those of an erased patient that we hear of only now."""
    keys = {key for one in keyed for key in (one.patient, one.encounter)}
    erased = set(trial.erased.filter(key__among=keys).values_list("key", flat=True))
    void = {one.encounter for one in keyed if one.patient in erased or getattr(one.news, "is_void", False)} - {""}
    if void - erased:
        _forget(trial, void - erased)
    erased |= void
    return [one for one in keyed if one.patient not in erased and one.encounter not in erased]


def _store_encounters(trial: Trial, plan: TrialPlan, keyed: list[_Keyed], now: float) -> Receipt:
    found = trial.encounters.filter(key__among={one.encounter for one in keyed}).values_list("key", *FIELDS)
    stored = {key: Merged(*values) for key, *values in found}
    merged = defaultdict(Merged, copy.deepcopy(stored))
    windows = Windows({outcome.name: outcome.window_days for outcome in plan.outcomes}, ZoneInfo(plan.time_zone))
    receipt = Receipt(outcomes=Counter(name for one in keyed for name in one.news.outcomes))
    for patient, key, news in keyed:
        merged[key].add(patient, news, windows, now)
    receipt.cut_short = sum(
        any(one.is_cut_short(name, windows, now) for name in receipt.outcomes) for one in merged.values()
    )
    for key, before in stored.items():
        if (after := merged.pop(key)) != before:
            _update(trial.encounters.filter(key=key), before, after, now, asks_model=bool(plan.model))
            receipt.changed_encounters += 1
    receipt.new_encounters = len(merged)
    rows = ((trial.pk, key, now, *_columns(one)) for key, one in merged.items())
    if bulk.insert(Encounter, ["trial_id", "key", "updated", *FIELDS], rows) > 1000:
        bulk.refresh_statistics(Encounter)
    return receipt


def _columns(merged: Merged) -> list[Any]:
    values = (getattr(merged, name) for name in FIELDS)
    return [bulk.as_json(value) if isinstance(value, dict | list) else value for value in values]


def _update(encounter: QuerySet[Encounter], before: Merged, after: Merged, now: float, *, asks_model: bool) -> None:
    changes = {name: getattr(after, name) for name in FIELDS if getattr(after, name) != getattr(before, name)}
    if before.state == State.PARKED:
        changes["state"] = State.WAITING
    elif asks_model and before.state != State.WAITING and changes.keys() & {"time", "patient"}:
        # What was judged for another time or patient may rest on what it must not have seen.
        changes |= {"state": State.WAITING, "model_decision": "", "explanation": "", "seconds": None}
        CurationTask.objects.filter(adjudication__encounter__in=encounter).delete()
    encounter.update(**changes, updated=now)


def _store_patients(trial: Trial, keyed: list[_Keyed]) -> set[str]:
    """Returns those of whom something new is known."""
    found = trial.patients.filter(key__among={one.patient for one in keyed}).values_list("key", "birth_year", "sex")
    stored = {key: (birth_year, sex) for key, birth_year, sex in found}
    merged = dict(stored)
    for key, _, news in keyed:
        birth_year, sex = merged.get(key, (None, ""))
        merged[key] = news.birth_year or birth_year, news.sex or sex
    changed = {key for key in merged if merged[key] != stored.get(key)}
    for key in changed & stored.keys():
        trial.patients.filter(key=key).update(birth_year=merged[key][0], sex=merged[key][1])
    new = [(trial.pk, key, *merged[key]) for key in changed - stored.keys()]
    bulk.insert(Patient, ["trial_id", "key", "birth_year", "sex"], new)
    return changed


def _wait_again(trial: Trial, subjects: set[str], now: float) -> None:
    """More is known of these patients or encounters, so those not yet answered settle anew."""
    # Neither by state nor with OR in SQL, which would tempt the planner to scan every waiting encounter.
    found = [
        row
        for field in ("patient", "key")
        for row in trial.encounters.filter(**{f"{field}__among": subjects}).values_list("pk", "state", "updated")
    ]
    if stale := [pk for pk, state, updated in found if state in (State.WAITING, State.PARKED) and updated < now]:
        Encounter.objects.filter(pk__among=stale).update(state=State.WAITING, updated=now)


def _without_retracted(trial: Trial, rows: list[facts.Row]) -> list[facts.Row]:
    retracted = set(trial.erased.filter(key__among={row.source for row in rows}).values_list("key", flat=True))
    return [row for row in rows if row.source not in retracted]


class Holding(NamedTuple):
    """What a trial has under one patient's identifier."""

    encounters: int
    facts: int
    is_known: bool
    is_erased: bool


def holding(trial: Trial, patient_id: str) -> Holding:
    if trial.is_copy:
        raise UserError(
            "This trial came in a project's file, so no identifier finds a patient in it. Delete the trial."
        )
    patient = pseudonymiser(trial)("patient", patient_id.strip())
    encounters = set(trial.encounters.filter(patient=patient).values_list("key", flat=True))
    fact_count = trial.facts.filter(subject__among={patient, *encounters}).count()
    is_known = bool(encounters or fact_count) or trial.patients.filter(key=patient).exists()
    return Holding(len(encounters), fact_count, is_known, trial.erased.filter(key=patient).exists())


@transaction.atomic
def erase(trial: Trial, patient_id: str, *, actor: User | None) -> int:
    """Remove all that the trial holds on a patient, for good, and return how many encounters that was."""
    trial.bump_revision()
    patient = pseudonymiser(trial)("patient", patient_id.strip())
    encounters = set(trial.encounters.filter(patient=patient).values_list("key", flat=True))
    _forget(trial, {patient, *encounters})
    trial.log_change(actor, f"Erased a patient, with {counted(len(encounters), 'encounter')}")
    transaction.on_commit(caching.forget_everything)
    transaction.on_commit(deleting.leave_no_trace)
    return len(encounters)


def _forget(trial: Trial, keys: set[str]) -> None:
    if connection.vendor == "sqlite":  # or the text would stay in the file's free pages
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA secure_delete = ON")
    CurationTask.objects.filter(adjudication__encounter__trial=trial, adjudication__encounter__key__in=keys).delete()
    trial.encounters.filter(key__in=keys).delete()
    trial.facts.filter(subject__in=keys).delete()
    trial.patients.filter(key__in=keys).delete()
    Erased.objects.bulk_create([Erased(trial=trial, key=key) for key in keys], ignore_conflicts=True)
