"""An image and a table, from the physician who adds them to everyone who should get them."""

import json
from contextlib import suppress

import pytest
from django.core.management import CommandError
from django.test import Client

from reviews.curation.authoring import VET
from reviews.models import Conversation, Judgment, Project, Response
from reviews.studies import opening
from tests.support.curation import RUBRICS, VETTED, admit, do, picture, propose
from tests.support.desk import Desk


@pytest.fixture
def illustrated(project, join):
    draft, writer = propose(project), join("writer")
    do(writer, VET, image=picture(), table="Date\tCRP\r\n1 May\t80", **VETTED)
    admit(writer, join("reviewer"))
    draft.refresh_from_db()
    return draft


@pytest.fixture
def answered(illustrated, load):
    load([{"prompt_id": illustrated.prompt_id, "completion": "See a doctor."}], "--run", "run")


def test_a_grading_physician_sees_them_and_an_outsider_does_not(illustrated, answered, project, join):
    opening.open_study(project, opening.StudyPlan(mode="blind"))
    desk, image = Desk(join("grades")), illustrated.images.get().data_url
    desk.take()
    assert (f'src="{image}"' in desk.html, "<td>80</td>" in desk.html) == (True, True)
    outsider = join("outsider", "admin", to=Project.objects.create(slug="other"))
    assert [one.get(f"{RUBRICS}{illustrated.pk}/").status_code for one in (outsider, Client())] == [404, 302]


@pytest.mark.parametrize("job", [("respond", "--run", "new"), ("grade", "--grader", "g")])
def test_a_model_that_accepts_images_receives_them(illustrated, answered, command, model_server, job):
    command(*job, "--project", "p", "--model", "m", "--accepts-images")
    (sent,) = (received.content.decode() for received in model_server.received)
    assert json.dumps(illustrated.images.get().data_url) in sent
    assert ('"image_url"' in sent, "| 1 May | 80 |" in sent) == (True, True)


@pytest.mark.parametrize("job", [("respond", "--run", "new"), ("grade", "--grader", "g")])
def test_a_text_only_model_is_refused_and_sent_nothing(answered, project, command, model_server, job):
    with suppress(CommandError):
        command(*job, "--project", "p", "--model", "m")
    assert project.jobs.get().failures.get().reason == "The model takes text only"
    assert (model_server.received, Response.objects.count(), Judgment.objects.count()) == ([], 1, 0)


def test_they_survive_export_and_import(illustrated, command, load):
    load([json.loads(command("export_data", "--project", "p", "--kind", "eval"))], project="second")
    assert Conversation.objects.get(project__slug="second").messages == illustrated.messages
