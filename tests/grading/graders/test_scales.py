"""Graders on a checklist's scales, and on a log that may hold patient data."""

import json

import pytest
from django.core.management import CommandError

from grading.models import Job
from reviews.models import Judgment

LOG = "question,answer\nIs it serious?,No.\n"


def level(value):
    return json.dumps({"explanation": "Scripted for this test.", "level": value})


@pytest.fixture
def log(bring):
    def make(*options):
        bring(LOG, "--run", "log", *options)
        bring("name,criterion,scale\nTone,How kind is it?,Rude;Cold;Polite;Warm\n")

    return make


def test_a_grader_is_shown_the_levels_and_answers_on_them(log, grade, server, figures):
    log("--no-patient-data")
    server.answer = lambda received: level(3)
    grade()
    assert all(word in server.received[0].text for word in ("How kind is it?", "Rude", "Warm"))
    assert figures("scores")["criteria"]["Tone"]["levels"] == {"Rude": 0, "Cold": 0, "Polite": 1, "Warm": 0}


@pytest.mark.parametrize("value", [0, 5, 2.5, True, None])
def test_an_answer_off_the_scale_is_no_verdict(log, grade, server, value):
    log("--no-patient-data")
    server.answer = lambda received: level(value)
    grade(refused=".")
    assert not Judgment.objects.exists()


def test_a_panel_takes_its_members_median(log, grade, server):
    log("--no-patient-data")
    for name, value in {"a": 1, "b": 2, "c": 4}.items():
        server.answer = lambda received, value=value: level(value)
        grade(grader=name)
    grade("--panel", "a", "b", "c", grader="vote", model=None)
    assert Judgment.objects.get(rater__name="vote").outcome == 1


def test_a_log_goes_only_to_a_server_that_is_approved_for_patient_data(log, grade, server, command, monkeypatch):
    log()
    server.answer = lambda received: level(3)
    grade(refused="not approved for patient data")
    with pytest.raises(CommandError, match="not approved for patient data"):
        command("respond", "--project", "p", "--run", "new", "--model", "m")
    assert (server.received, Job.objects.count()) == ([], 0)
    monkeypatch.setenv("HEALTHBENCH_TRIAL_SERVERS", server.url)
    grade()
    assert Judgment.objects.count() == 1


def test_an_admin_can_say_later_that_a_log_holds_none(log, grade, server, admin, project):
    log()
    server.answer = lambda received: level(3)
    url = f"/projects/p/rubrics/datasets/{project.datasets.get().pk}/patient-data/"
    assert "hold no patient data?" in admin.post(url, {"patient_data": "none"}).text
    grade(refused="not approved for patient data")
    admin.post(url, {"patient_data": "none", "confirmed": ""})
    grade()
    assert Judgment.objects.count() == 1


def test_the_methods_name_only_the_calls_and_the_prompt_that_graded_this_run(
    log, bring, grade, server, command, tmp_path
):
    log("--no-patient-data")
    server.answer = lambda received: level(3)
    (tmp_path / "prompt").write_text("Custom. <<conversation>> <<rubric_item>> criteria_met")
    grade("--prompt", tmp_path / "prompt")
    Job.objects.update(reported_models=["last-weeks"])
    bring(LOG, "--run", "next", "--no-patient-data")
    grade(model=None)
    said = " ".join(command("scores", "--project", "p", "--run", "next").split())
    assert ("m-reported" in said, "last-weeks" in said, "The prompt of g on scales" in said) == (True, False, True)


@pytest.mark.parametrize("log_is_first", [True, False])
def test_what_is_said_of_one_file_does_not_clear_anothers_answers(log, bring, grade, server, log_is_first):
    other = "question,answer\nIs it serious?,Not for you.\n"
    log(*([] if log_is_first else ["--no-patient-data"]))
    bring(other, "--run", "other", *(["--no-patient-data"] if log_is_first else []))
    grade(refused="not approved for patient data")
    assert server.received == []
