import pytest

from grading.jobs import control, worker
from grading.trials import adjudication, recommending
from grading.trials.models import Adjudication
from tests.grading.trials import fhir
from tests.grading.trials.conftest import decided, noted, sheet
from tests.grading.trials.fhir import bundle, decision, note, observation
from tests.support.model_server import Raw

BEFORE, AFTER = "2024-03-10T09:00:00Z", "2024-03-10T09:00:00-05:00"
REWRITTEN = {"meta": {"lastUpdated": AFTER}}


def test_nothing_dated_after_the_decision_reaches_the_prompt(running):
    late = [
        *(observation("Hindsight", when) for when in (AFTER, fhir.DECIDED, "2024-03-10", "2024-03", "2024", None)),
        observation("Hindsight", issued=AFTER),
        observation("Hindsight", status="amended"),
        observation("Hindsight", status="corrected", **REWRITTEN),
        observation("Hindsight", status="entered-in-error"),
        observation("Hindsight", None, effectivePeriod={"start": BEFORE}),
        observation("Hindsight", None, effectivePeriod={"start": BEFORE, "end": AFTER}),
        observation("Hindsight", subject={"reference": "Patient/other"}),
        observation("Hindsight", "2023-01-01"),
        observation("readmitted", BEFORE, True),
        note("Hindsight", AFTER),
        note("Hindsight", docStatus="amended", **REWRITTEN),
        note("Hindsight", context={"period": {"start": BEFORE, "end": AFTER}}),
        fhir.condition("Hindsight", **REWRITTEN),
        fhir.condition("Hindsight", onsetDateTime=AFTER),
        fhir.condition("Hindsight", verificationStatus={"coding": [{"code": "refuted"}]}),
        fhir.report(issued=AFTER, conclusion="Hindsight", contained=[observation("Hindsight", BEFORE)]),
    ]
    running.send(bundle(fhir.patient(), fhir.encounter(), decision("ward"), note("Cough"), *late))
    running.send(sheet({"note": "Hindsight", "note_time": "2024-03-10 14:31", "severity": "Hindsight"}))
    running.ask()
    assert running.server.received[0].body["messages"][1]["content"] == (
        '{"patient":{"sex":"female","age":"50"},'
        '"record":[{"hours_before":4.5,"what":"DocumentReference","content":"Cough"}]}'
    )
    assert running.encounter.model_decision == "intensive care"


def test_no_server_is_approved_by_default(running, monkeypatch, admin):
    monkeypatch.delenv("HEALTHBENCH_TRIAL_SERVERS")
    running.send(sheet(noted()))
    assert running.ask() == ""
    assert "is not approved for patient data" in admin.get(running.url).text
    monkeypatch.setenv("HEALTHBENCH_TRIAL_SERVERS", running.server.url + "/")
    assert "Cough" in running.ask()


def test_a_queued_job_sends_nothing_once_approval_is_withdrawn(running, monkeypatch):
    running.send(sheet(noted()))
    recommending.start_due()
    monkeypatch.delenv("HEALTHBENCH_TRIAL_SERVERS")
    assert running.ask() == ""
    assert running.encounter.state == "waiting"


def test_encounters_wait_out_a_server_that_is_down(running, monkeypatch):
    answer, running.server.answer = running.server.answer, lambda _: Raw(503)
    running.send(sheet(noted()))
    running.ask()
    assert running.encounter.state == "waiting"
    running.server.answer = answer
    monkeypatch.setattr(recommending, "RETRY_SECONDS", 0)
    running.ask()
    assert running.encounter.state == "answered"


def test_a_job_that_was_paused_on_request_stays_paused(running, monkeypatch):
    monkeypatch.setattr(recommending, "RETRY_SECONDS", 0)
    running.send(sheet(noted()))
    recommending.start_due()
    running.trial.refresh_from_db()
    control.pause(running.trial.job)
    assert running.ask() == ""
    control.resume(running.trial.job, cap=None)
    worker.work(running.trial.job_id)
    assert running.encounter.state == "answered"


def test_an_unreadable_reply_is_a_counted_failure(running):
    running.server.answer = lambda _: '{"decision": "mars"}'
    running.send(sheet(noted()))
    running.ask()
    found = running.figures()
    assert (found["failure_rate"], found["flow"]["excluded"]) == (1, {"The model failed: unreadable reply": 1})


def test_an_encounter_is_asked_once_its_late_note_arrives_and_only_once(running):
    running.send(sheet(decided()))
    assert running.ask() == ""
    assert running.figures()["flow"]["excluded"] == {recommending.UNKNOWN: 1}
    for _ in range(2):
        running.send(bundle(note("Cough")), sheet(decided(readmitted="no")))
        assert running.ask().count("Cough") == 1


def test_late_data_is_waited_for(running):
    running.amend(settle_seconds=600)
    running.send(sheet(noted()))
    assert running.ask() == ""


@pytest.mark.parametrize(("severity", "is_sent"), [("3", True), ("2.5", False), ("", False), ("high", False)])
def test_only_eligible_encounters_are_sent(running, severity, is_sent):
    running.amend(eligibility=["severity >= 3"])
    running.send(sheet(noted(severity=severity)))
    assert bool(running.ask()) == is_sent


def test_a_corrected_time_voids_what_was_judged_with_hindsight(running):
    running.send(sheet(noted(), {"note": "Hindsight", "note_time": "2024-03-10 13:00"}))
    running.ask()
    adjudication.send(running.trial, 1)
    running.send(sheet({"time": "2024-03-10 12:00", "correction": "yes"}))
    assert (running.encounter.model_decision, Adjudication.objects.count()) == ("", 0)
    assert ["Hindsight" in prompt for prompt in running.ask().splitlines()] == [True, False]
