"""Storing what arrives, late, twice or out of order: all of a file or none, under pseudonyms."""

import copy
import hashlib
import hmac
import secrets
import time
from collections.abc import Callable
from typing import IO, Any

from django.conf import settings
from django.db import connection, transaction

from grading.trials import bundles, protocols, sheets
from grading.trials.arrivals import EncounterNews, FactNews, News, PatientNews
from grading.trials.knowledge import DAY
from grading.trials.models import Encounter, Erased, Fact, Patient, Trial
from grading.trials.protocols import Plan
from healthbench_web.accounts.models import User
from reviews import bulk
from reviews.errors import Refusal
from reviews.files.records import digest
from reviews.models import Task

State = Encounter.State
MAX_BUNDLE = 32 * 2**20
FIELDS = [
    "key",
    "patient",
    "time",
    "clinician_decision",
    "model_decision",
    "state",
    "updated",
    "covariates",
    "outcomes",
    "corrected",
]
Row = dict[str, Any]


def pseudonymiser(trial: Trial) -> Callable[[str, str], str]:
    """From a kind and an identifier to its pseudonym. The same patient has another in every trial."""
    key = hmac.digest(settings.SECRET_KEY.encode(), trial.salt.encode(), "sha256")
    return lambda kind, identifier: (
        identifier and hmac.digest(key, f"{kind}:{identifier}".encode(errors="replace"), "sha256").hex()[:32]
    )


def new_token(trial: Trial) -> str:
    """The earlier one stops working."""
    token = secrets.token_urlsafe(32)
    Trial.objects.filter(pk=trial.pk).update(token_digest=token_digest(token))
    return token


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def receive(trial: Trial, stream: IO[bytes], name: str, *, by: User | None = None, route: str = "upload") -> int:
    """Store a sheet or a FHIR bundle, and return how many records it held."""
    plan = protocols.plan_of(protocols.in_force(trial))
    is_json = stream.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    stream.seek(0)
    if is_json and len(content := stream.read(MAX_BUNDLE + 1)) > MAX_BUNDLE:
        raise Refusal(f"{name} is larger than the limit of {MAX_BUNDLE // 2**20} MB for a bundle.")
    news = list(bundles.read(content, name, plan) if is_json else sheets.read(stream, name, plan))
    store(trial, plan, news, by=by, route=route)
    return len(news)


@transaction.atomic
def store(trial: Trial, plan: Plan, news: list[News], *, by: User | None = None, route: str) -> None:
    trial.touch()
    hide = pseudonymiser(trial)
    keyed = [
        (hide("patient", one.patient_id), hide("encounter", getattr(one, "encounter_id", "")), one) for one in news
    ]
    erased = {key for (key,) in bulk.lookup(trial.erased.all(), "key", {k for row in keyed for k in row[:2]}, "key")}
    if late := {encounter for patient, encounter, _ in keyed if patient in erased} - erased - {""}:
        _forget(trial, late)  # encounters of an erased patient that we hear of only now
    keyed = [row for row in keyed if erased.isdisjoint(row[:2]) and row[1] not in late]

    now = time.time()
    _store_encounters(trial, plan, [row for row in keyed if isinstance(row[2], EncounterNews)], now)
    touched = _store_facts(
        trial, [(patient or encounter, one) for patient, encounter, one in keyed if isinstance(one, FactNews)]
    )
    for key, _, one in keyed:
        if isinstance(one, PatientNews):
            given = {name: value for name in ("birth_year", "sex") if (value := getattr(one, name))}
            Patient.objects.bulk_create(
                [Patient(trial=trial, key=key, **given)],
                update_conflicts=bool(given),
                ignore_conflicts=not given,
                unique_fields=["trial", "key"],
                update_fields=list(given),
            )
            touched.add(key)
    for chunk in bulk.chunks(touched):
        for field in ("patient", "key"):
            # Not by state in SQL, which would tempt the planner to scan every waiting encounter.
            found = bulk.rows(trial.encounters.filter(**{f"{field}__in": chunk}), "pk", "state", "updated")
            if stale := [
                pk for pk, state, updated in found if state in (State.WAITING, State.PARKED) and updated < now
            ]:
                Encounter.objects.filter(pk__in=stale).update(state=State.WAITING, updated=now)
    trial.accesses.create(user=by, action=f"Sent {len(news):,} records by {route}")


def _store_encounters(trial: Trial, plan: Plan, keyed: list[tuple[str, str, Any]], now: float) -> None:
    stored = {
        row[1]: (row[0], dict(zip(FIELDS, row[1:], strict=True)))
        for row in bulk.lookup(trial.encounters.all(), "key", {key for _, key, _ in keyed}, "pk", *FIELDS)
    }
    windows = {outcome.name: outcome.window_days * DAY for outcome in plan.outcomes}
    rows: dict[str, Row] = {}
    for patient, key, news in keyed:
        if key not in rows:
            blank: Row = dict(zip(FIELDS, [key, "", None, "", "", State.WAITING.value, now, {}, {}, []], strict=True))
            rows[key] = copy.deepcopy(stored[key][1]) if key in stored else blank
        _merge(rows[key], patient, news, windows, now)

    for key, (pk, before) in stored.items():
        row = rows.pop(key)
        if (
            plan.model
            and before["state"] != State.WAITING
            and (before["state"] == State.PARKED or _is_moved(before, row))
        ):
            # A recommendation made for another time or patient may rest on what it must not have seen.
            row |= {"state": State.WAITING, "model_decision": ""}
        if row != before:
            Encounter.objects.filter(pk=pk).update(**row | {"updated": now})
    values = (
        (trial.pk, *(row[f] for f in FIELDS[:-3]), *(bulk.as_json(row[f]) for f in FIELDS[-3:]))
        for row in rows.values()
    )
    if bulk.insert(Encounter, ["trial_id", *FIELDS], values) > 1000:
        bulk.refresh_statistics(Encounter)


def _is_moved(before: Row, after: Row) -> bool:
    return (before["time"], before["patient"]) != (after["time"], after["patient"])


def _merge(row: Row, patient: str, news: EncounterNews, windows: dict[str, float], now: float) -> None:
    def settle(holder: Row, name: str, value: Any) -> None:
        if value in ("", None) or (name in row["corrected"] and not news.is_correction):
            return
        if news.is_correction:
            row["corrected"] = sorted({*row["corrected"], name})
        elif holder.get(name) not in ("", None, value):
            raise _conflict(news, name)
        holder[name] = value

    for name, value in {
        "patient": patient,
        "time": news.time,
        "clinician_decision": news.clinician_decision,
        "model_decision": news.model_decision,
    }.items():
        settle(row, name, value)
    for name, value in news.covariates.items():
        settle(row["covariates"], name, value)
    if news.model_decision:
        row["state"] = State.ANSWERED.value

    for name, (event, as_of) in news.outcomes.items():
        new, old = [event, min(as_of or now, now)], row["outcomes"].get(name)
        if news.is_correction:
            row["corrected"] = sorted({*row["corrected"], name})
        elif name in row["corrected"] and old and old[0] != event:
            continue
        elif old:
            # "No event so far" gives way to an event, in either order. A final "no event" contradicts one.
            earlier, new = sorted([old, new])
            if earlier[0] != new[0] and row["time"] is not None and earlier[1] >= row["time"] + windows[name]:
                raise _conflict(news, name)
        row["outcomes"][name] = new


def _conflict(news: EncounterNews, name: str) -> Refusal:
    return news.place.refuse(
        f"this encounter already has another {name}. If this one is right, send it as a correction."
    )


def _store_facts(trial: Trial, facts: list[tuple[str, FactNews]]) -> set[str]:
    """Returns the subjects that have gained any."""
    rows = {(subject, digest(content := (f.known, f.title, f.text, f.image))): content for subject, f in facts}
    known = set(bulk.lookup(trial.facts.all(), "subject", {subject for subject, _ in rows}, "subject", "digest"))
    new = [(trial.pk, *key, *content) for key, content in rows.items() if key not in known]
    bulk.insert(Fact, ["trial_id", "subject", "digest", "known", "title", "text", "image"], new)
    return {row[1] for row in new}


@transaction.atomic
def erase(trial: Trial, patient_id: str, *, by: User | None) -> int:
    """Remove all that the trial holds on a patient, for good, and return how many encounters that was."""
    trial.touch()
    patient = pseudonymiser(trial)("patient", patient_id.strip())
    encounters = set(trial.encounters.filter(patient=patient).values_list("key", flat=True))
    _forget(trial, {patient, *encounters})
    trial.accesses.create(user=by, action=f"Erased a patient, with {len(encounters):,} encounters")
    return len(encounters)


def _forget(trial: Trial, keys: set[str]) -> None:
    if connection.vendor == "sqlite":  # or the text would stay in the file's free pages
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA secure_delete = ON")
    Task.objects.filter(adjudication__encounter__trial=trial, adjudication__encounter__key__in=keys).delete()
    trial.encounters.filter(key__in=keys).delete()
    trial.facts.filter(subject__in=keys).delete()
    trial.patients.filter(key__in=keys).delete()
    Erased.objects.bulk_create([Erased(trial=trial, key=key) for key in keys], ignore_conflicts=True)
