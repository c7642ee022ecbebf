import hashlib
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from grading.trials import adjudication, protocols
from grading.trials.models import Trial
from healthbench_web.forms.trials import ProtocolForm
from reviews.core.errors import UserError
from tests.grading.trials.conftest import EXPLANATION, lock, noted, sheet
from tests.support.curation import CONFIRMED, pressed


@pytest.fixture
def typed(model_server):
    defaults = {name: field.initial for name, field in ProtocolForm.base_fields.items() if field.initial is not None}
    return defaults | {
        "name": "New",
        "decision": "Where next?",
        "options": "home\r\nward",
        "base_url": model_server.url,
        "model": "m",
        "prompt": "Advise.",
        "outcomes": "readmitted, 30 days\nwrong, adjudicated",
        "multiplicity": "holm",
        "max_tokens_field": "max_tokens",
    }


def upload(client, url, text):
    return client.post(url + "data/", {"files": SimpleUploadedFile("a.csv", text.encode())}, follow=True).text


def test_a_protocol_is_locked_and_hashed_before_data_and_amended_in_plain_sight(admin, typed):
    url = admin.post("/projects/p/trials/new/", typed).url
    assert "is not locked yet" in upload(admin, url, sheet(noted()))
    admin.post(url + "administer/", pressed(admin.get(url), "lock") | CONFIRMED)
    first = admin.get(url + "protocol/1.json").content
    assert hashlib.sha256(first).hexdigest() in upload(admin, url, sheet(noted()))

    assert "This field is required" in admin.post(url + "protocol/", typed).text
    admin.post(url + "protocol/", typed | {"covariates": "age", "reason": "Age was forgotten"})
    assert "Protocol version 1" in admin.get(url + "report/").text
    admin.post(url + "administer/", pressed(admin.get(url), "lock") | CONFIRMED)
    assert "after 1 encounter: Age was forgotten" in admin.get(url + "report/").text
    assert admin.get(url + "protocol/1.json").content == first


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"options": "home"}, "at least two options"),
        ({"options": "day care\nDay_care"}, "exactly one option"),
        ({"outcomes": "readmitted"}, "needs a comma"),
        ({"covariates": "Readmitted"}, "exactly one outcome"),
        ({"eligibility": "adults"}, "is not a rule"),
        ({"time_zone": "Mars"}, "is not a time zone"),
        ({"power": 80}, "less than 1"),
    ],
)
def test_a_flawed_protocol_is_refused_with_its_cause(admin, typed, change, cause):
    assert cause in admin.post("/projects/p/trials/new/", typed | change).text
    assert not Trial.objects.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"prompt": "Other"}, "prompt cannot be"), ({"outcomes": [{"name": "readmitted", "window_days": 60}]}, "window")],
)
def test_what_the_data_rests_on_is_frozen_by_the_first_encounter(running, change, cause):
    draft = protocols.draft(running.trial, running.settings | change, "A reason")
    running.send(sheet(noted()))
    with pytest.raises(UserError, match=cause):
        lock(draft)


def test_an_adjudicator_sees_the_record_and_nobodys_choice(running, join, admin):
    later = {"note": "Hindsight", "note_time": "2024-03-11", "readmitted": "yes"}
    running.send(sheet(noted(), later, noted(encounter_id="e2", clinician_decision="ward")))
    running.ask()
    admin.post(running.url + "adjudicate/", {"limit": 5, "adjudicate": ""})
    physician, pages = join("physician"), []
    for _ in range(2):
        url = physician.get("/projects/p/review/tasks/").url
        pages.append(re.sub(r'value="\w{64}"|tasks/\d+', "", physician.get(url).text.partition("<h1>")[2]))
        physician.post(url, {"appropriate": ["ward", "intensive care"], "reason": "Unwell"})
    assert pages[0] == pages[1]
    assert [text for text in ("Cough", "Hindsight", EXPLANATION) if text in pages[0]] == ["Cough"]
    found = admin.get(running.url + "report/?format=json").json()
    assert (found["outcomes"]["wrong"]["n"], found["outcomes"]["wrong"]["events"]) == (2, 1)
    assert found["tables"]["adjudication"][0]["Model's option appropriate"] == 1
    assert [row["Reason"] for row in found["tables"]["reasons"]] == ["Unwell"] * 2
    log = admin.get(running.url + "log/").text
    assert sum(map(int, re.findall(r"Sent (\d) encounters? to the model", log))) == 2  # saved together or one by one
    for entry in ("by upload", "to adjudicate it", "physician@", "Read an explor"):
        assert entry in log


def test_every_discordant_encounter_and_a_share_of_the_others_are_adjudicated(running):
    running.send(sheet(*(noted(encounter_id=n, clinician_decision="ward" if n < 20 else "home") for n in range(420))))
    running.trial.encounters.update(state="answered", model_decision="home")
    chosen = running.trial.encounters.filter(pk__in=adjudication.waiting(running.trial))
    assert chosen.filter(clinician_decision="ward").count() == 20
    assert 8 < chosen.filter(clinician_decision="home").count() < 80


def test_a_draft_keeps_every_ticked_option(running, join):
    running.send(sheet(noted()))
    running.ask()
    adjudication.send(running.trial, 1)
    physician = join("ann")
    url = physician.get("/projects/p/review/tasks/").url
    physician.post(f"{url}draft/", {"appropriate": ["home", "ward"], "reason": "Either"})
    assert physician.get(url).text.count(" checked") == 2
