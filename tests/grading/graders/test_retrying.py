import pytest
from django.core.management import CommandError

from grading.jobs import worker
from grading.models import Job
from tests.support import rows
from tests.support.grading import all_right, calls, error, only_for, right, stored

HOME = "/projects/p/"


def steer(admin, job, button):
    return admin.post(f"{HOME}jobs/{job.pk}/steer/", {button: ""})


def test_retry_asks_for_what_failed_and_for_nothing_that_came_since(responses, grade, server, admin, load):
    responses(3)
    server.answer = only_for("Criterion 1.1", error(400))
    job = grade(refused="1")
    load([rows.answered(7)], "--run", "run")
    assert all("Retry 1<" in admin.get(page).text for page in (HOME, f"{HOME}jobs/{job.pk}/"))
    server.answer, server.received = right, []
    steer(admin, job, "retry")
    assert "nothing to retry" in steer(admin, job, "retry").text
    worker.work(Job.objects.latest("pk").pk)
    assert (calls(server), stored()) == ({"Criterion 1.1": 1}, all_right(3))
    assert "Retry 1<" not in admin.get(HOME).text


def test_failures_leave_the_overview_once_made_good_or_left(responses, grade, server, admin):
    responses(1)
    server.answer = only_for("Criterion 0.1", error(400))
    first = grade(refused="1")
    steer(admin, first, "leave")
    assert ("Retry 1<" in admin.get(HOME).text, "Retry 1<" in admin.get(f"{HOME}jobs/{first.pk}/").text) == (
        False,
        True,
    )
    grade(refused="1")
    server.answer = right
    grade()
    assert "Retry 1<" not in admin.get(HOME).text


def test_retrying_a_run_answers_only_the_conversations_that_failed(load, command, server, admin, project):
    load([rows.conversation(n) for n in range(3)])
    server.answer = lambda received: error(400) if "Question 1" in received.text else "Rest."
    with pytest.raises(CommandError):
        command("respond", "--project", "p", "--run", "mine", "--model", "m", "--samples", 2)
    load([rows.conversation(7)])
    server.answer, server.received = lambda _: "Drink.", []
    steer(admin, Job.objects.get(), "retry")
    worker.work(Job.objects.latest("pk").pk)
    assert ([one.text for one in server.received], project.runs.get().responses.count()) == (["Question 1?"] * 2, 6)
