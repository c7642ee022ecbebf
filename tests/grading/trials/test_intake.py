import pytest
from django.apps import apps
from django.db import transaction
from django.test import Client
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from grading.trials import adjudication, intake, protocols
from grading.trials.models import Adjudication
from reviews.core.errors import UserError
from reviews.models import CurationTask
from tests.grading.trials import fhir
from tests.grading.trials.conftest import decided, noted, sheet
from tests.grading.trials.fhir import bundle, decision, observation
from tests.support.curation import CONFIRMED, fields_of

EARLY, LATE = "2024-03-15", "2024-05-01"
ARRIVALS = [
    bundle(fhir.patient()),
    bundle(fhir.encounter(), fhir.note("Cough")),
    bundle(decision()),
    sheet({"clinician_decision": "ward", "readmitted": "no", "outcome_time": "2024-03-12", "correction": "yes"}),
    sheet({"readmitted": "no", "outcome_time": EARLY}),
    bundle(observation("readmitted", "2024-03-20", True)),
    bundle(observation("severity", "2024-03-10T08:00:00Z", 1.0)),
    bundle(observation("severity", "2024-03-10T12:00:00Z", 2.0)),
    bundle(observation("severity", "2024-03-11T08:00:00Z", 9.0)),
]


def everything():
    return str([list(model.objects.values()) for model in apps.get_models()])


def test_neither_the_order_of_arrival_nor_a_second_copy_matters(running):
    def stored(arrivals):
        with transaction.atomic():
            running.send(*arrivals)
            found = [list(rows.values()) for rows in (running.trial.encounters, running.trial.patients)]
            found = [row | {"id": 0, "updated": 0} for rows in found for row in rows]
            found += running.trial.facts.order_by("digest").values_list("subject", "digest")
            transaction.set_rollback(True)
        return found

    expected = stored(ARRIVALS)
    assert (expected[0]["clinician_decision"], expected[0]["covariates"]) == ("ward", {"severity": "2"})
    assert expected[0]["outcomes"]["readmitted"][0] is True

    @settings(max_examples=10, suppress_health_check=list(HealthCheck))
    @given(st.permutations(ARRIVALS), st.lists(st.sampled_from(ARRIVALS), max_size=3))
    def check(shuffled, again):
        assert stored(shuffled + again) == expected

    check()


def said(word, when, **more):
    return sheet({"readmitted": word, "outcome_time": when} | more)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("reports", "analysed", "events"),
    [
        ([], 0, 0),
        ([said("no", EARLY)], 0, 0),
        ([said("no", LATE)], 1, 0),
        ([said("no", EARLY), said("yes", "2024-03-20")], 1, 1),
        ([said("yes", EARLY), said("no", LATE, correction="yes")], 1, 0),
        ([said("yes", EARLY), said("no", EARLY, correction="yes")], 0, 0),
        ([said("no", LATE), bundle(observation("readmitted", LATE, False, status="entered-in-error"))], 0, 0),
        ([bundle(observation("readmitted", "2024-03", False))], 0, 0),
        ([said("no", "2024-04-09")], 1, 0),
        ([bundle(observation("readmitted", "2024-04-09", False))], 1, 0),
        ([said("no", "2024-04-08")], 0, 0),
        # The clocks went forward in between.
        ([said("no", "2024-04-09 14:30")], 1, 0),
        ([said("no", "2024-04-09 14:20")], 0, 0),
        ([bundle(observation("readmitted", None, False, issued=f"{EARLY}T10:00:00Z"))], 0, 0),
        ([bundle(observation("readmitted", LATE, valueString=None, dataAbsentReason={"text": "lost"}))], 0, 0),
    ],
)
def test_only_a_report_on_the_whole_window_is_no_event(running, reports, analysed, events, step):
    running.send(*[sheet(decided()), *reports][::step])
    running.trial.encounters.update(model_decision="ward", state="answered")
    found = running.figures()["outcomes"]["readmitted"]
    assert (found["n"], found["events"], found["missing"]) == (analysed, events, 1 - analysed)


@pytest.mark.parametrize("change", [{"clinician_decision": "ward"}, {"severity": 4}, {"readmitted": "yes"}])
def test_a_contradiction_refuses_the_whole_file(running, change):
    running.send(sheet(decided(severity=3, readmitted="no")))
    before = everything()
    with pytest.raises(UserError, match=f"row 3: this encounter already has another {next(iter(change))}"):
        running.send(sheet(noted(encounter_id="other"), change))
    assert everything() == before


def test_an_impossible_time_is_refused(running):
    with pytest.raises(UserError, match=r"row 2: .* between the years"):
        running.send(sheet(decided(time="0024-03-10")))


def test_no_identifier_name_address_or_contact_is_stored(running):
    running.send(
        bundle(fhir.patient(), fhir.encounter(), decision(), fhir.note("Cough")),
        sheet({"name": "Testgiven", "severity": 2}),
    )
    kept = running.ask() + everything()
    assert "Cough" in kept
    secrets = "pat-1", "enc-1", "MRN-0042", "Testfamily", "Testgiven", "Teststreet", "Testkin", "555 0100", "-12-25"
    assert [secret for secret in secrets if secret in kept] == []


def test_a_patient_has_another_pseudonym_in_each_trial_and_on_each_site(running, project, settings):
    other = protocols.create(project, "Other", running.settings).trial
    found = {intake.pseudonymiser(trial)("patient", "1") for trial in (running.trial, other)}
    settings.SECRET_KEY = "another"
    assert len(found | {intake.pseudonymiser(other)("patient", "1")}) == 3


def test_an_erased_patient_is_gone_and_stays_gone(running, admin):
    theirs = [bundle(fhir.patient(), decision(), fhir.note("Private")), bundle(observation("Private", subject=None))]
    running.send(*theirs, sheet(noted(encounter_id="e2", patient_id="p2")))
    running.ask()
    adjudication.send(running.trial, 9)
    asked = admin.post(running.url + "administer/", {"erase": "pat-1"})
    assert "knows this patient, with 1 encounter" in asked.text
    assert "Private" in everything()
    assert (
        "Erased, with 1 encounter"
        in admin.post(running.url + "administer/", fields_of(asked) | CONFIRMED, follow=True).text
    )
    unnamed = {"encounter_id": "e3", "note": "Private", "note_time": EARLY}
    running.send(*theirs, sheet(unnamed), sheet(decided(encounter_id="e3")))
    assert "Private" not in everything()
    left = running.trial.encounters, running.trial.patients, Adjudication.objects, CurationTask.objects
    assert [rows.count() for rows in left] == [1, 0, 1, 1]


def test_erasing_a_stranger_does_not_claim_success(running, admin):
    assert "knows no patient by this identifier" in admin.post(running.url + "administer/", {"erase": "MRN-1"}).text
    assert not running.trial.erased.exists()
    assert (
        "Nothing was there" in admin.post(running.url + "administer/", {"erase": "MRN-1"} | CONFIRMED, follow=True).text
    )


@pytest.mark.parametrize("step", [1, -1])
def test_an_encounter_entered_in_error_is_dropped(running, step):
    running.send(*[bundle(decision()), bundle(fhir.encounter(status="entered-in-error"))][::step])
    assert not running.trial.encounters.exists()


def post(running, text, token):
    headers = {"Authorization": f"Bearer {token}"}
    return Client(enforce_csrf_checks=True).post(
        f"/trials/{running.trial.pk}/intake/", text, "application/fhir+json", headers=headers
    )


def test_the_endpoint_takes_only_the_present_token(running):
    assert post(running, sheet(noted()), "").status_code == 401
    old, new = intake.new_token(running.trial), intake.new_token(running.trial)
    assert [post(running, sheet(noted()), token).status_code for token in (old, "é", new)] == [401, 401, 202]
    assert new not in everything()


def test_the_endpoint_answers_without_the_model_and_alike_once_it_has_spoken(running):
    token = intake.new_token(running.trial)
    texts = [sheet(noted()), sheet(noted(clinician_decision="ward")), sheet(noted(model_decision="ward")), "{", ""]
    before = [post(running, text, token) for text in texts]
    assert ([reply.status_code for reply in before], running.server.received) == ([202, 422, 422, 422, 422], [])
    assert running.ask()
    assert [post(running, text, token).text for text in texts] == [reply.text for reply in before]


def test_the_endpoint_refuses_too_large_a_request(running, monkeypatch):
    monkeypatch.setattr(intake, "MAX_REQUEST", 10)
    assert post(running, sheet(noted()), intake.new_token(running.trial)).status_code == 413
