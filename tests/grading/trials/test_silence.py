"""A treating clinician tries every route of the site. One that is added is tried without being named here."""

import re

import pytest
from django.apps import apps
from django.db import transaction
from django.db.models.functions import Now

from grading.trials import adjudication
from reviews.models import CurationTask
from reviews.people import access, tokens
from tests.grading.trials.conftest import EXPLANATION, noted, sheet
from tests.healthbench_web.test_access import address, routes, statuses

SECRETS = re.compile(f"{EXPLANATION}|intensive care|Private note|Draft reason|discordan".encode(), re.IGNORECASE)


@pytest.fixture
def treating(running, join):
    """An admin who grades, and who took an adjudication before they were marked."""
    running.send(sheet(*(noted(encounter_id=n, note="Private note") for n in range(2))))
    running.ask()
    adjudication.send(running.trial, 2)
    client = join("treating", "admin")
    client.member.grades = True
    client.member.save()
    assert SECRETS.search(client.get("/projects/p/review/tasks/", follow=True).content)
    CurationTask.objects.update(draft={"reason": "Draft reason"})
    client.member.is_treating = True
    client.member.save()
    return client


def test_no_route_shows_a_treating_clinician_a_recommendation_or_a_record(running, treating):
    project = running.trial.project
    numbers = {running.trial.pk, running.trial.job_id}
    numbers |= {pk for rows in (project.tasks, project.conversations) for pk in rows.values_list("pk", flat=True)}
    paths = {address(route, number=n) for route in routes() if "logout" not in route for n in numbers}
    paths.remove("/projects/p/help/")  # the same for every project; its glossary says what "discordant" means
    headers = {"Authorization": f"Bearer {tokens.issue(treating.member, 'Mine')}"}
    assert len(paths) > 60
    assert treating.get("/api/v1/jobs", headers=headers).status_code == 200
    for path in sorted(paths):
        for method in treating.get, treating.post:
            with transaction.atomic():
                assert not SECRETS.search(method(path, headers=headers, follow=True).getvalue()), path
                transaction.set_rollback(True)


def test_who_adjudicated_and_when_is_not_under_rubrics(running, treating, admin):
    CurationTask.objects.exclude(holder=None).update(finished=Now())
    page = f"/projects/p/rubrics/{CurationTask.objects.first().conversation_id}/"
    assert "Which options were appropriate" in admin.get(page).text
    assert [treating.get(url).status_code for url in (page, f"{page}withhold/")] == [404, 404]
    for listing in "search/?q=trial-", "rubrics/", "rubrics/?status=ready":
        assert page not in treating.get(f"/projects/p/{listing}").text, listing
    assert "Admin, grades, treating clinician" in admin.get("/projects/p/members/").text


def test_waiting_adjudications_are_neither_counted_nor_freed(running, treating, admin):
    CurationTask.objects.update(specialty="cardiology")
    assert ["can be given to nobody" in one.get("/projects/p/").text for one in (admin, treating)] == [True, False]
    assert "Go on with it" not in treating.get("/projects/p/review/submitted/").text
    treating.post("/projects/p/tasks/free/", {"specialty": "cardiology"})
    assert not CurationTask.objects.filter(specialty="").exists()


def test_every_page_of_a_trial_is_refused(running, treating):
    found = [route for route in routes() if "<slug:slug>/trials/" in route]
    assert {status for route in found for status in statuses(treating, address(route, number=running.trial.pk))} == {
        403
    }


def test_the_trials_job_is_out_of_reach(running, treating):
    job, headers = running.trial.job_id, {"Authorization": f"Bearer {tokens.issue(treating.member, 'Mine')}"}
    assert treating.get(f"/projects/p/jobs/{job}/").status_code == 404
    assert treating.post(f"/api/v1/jobs/{job}/pause", headers=headers).status_code == 404
    assert treating.get("/api/v1/jobs", headers=headers).json()["items"] == []


@pytest.mark.parametrize("is_owner", [False, True])
def test_a_treating_admin_gets_no_link_that_signs_in_an_investigator(treating, join, is_owner):
    treating.member.user.is_owner = is_owner
    assert not access.may_sign_in_as(treating.member.user, join("investigator", "researcher").member.user)


def test_nothing_that_exports_or_other_pages_read_holds_a_recommendation(running, treating):
    others = [model for model in apps.get_models() if model._meta.app_label != "trials"]
    CurationTask.objects.update(draft={})
    assert [model for model in others if SECRETS.search(str(list(model.objects.values())).encode())] == []
