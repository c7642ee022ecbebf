"""A form acts once, on what its sender saw."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.cache import caches
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client

from grading.graders import definitions
from grading.trials import protocols
from healthbench_web.accounts import links
from reviews.models import Rewrite, Study
from reviews.people import tokens
from tests.grading.trials.conftest import SETTINGS, lock
from tests.support import rows
from tests.support.curation import CONFIRMED, RUBRICS, Editor, fields_of, newest_entry, pressed
from tests.support.files import json_lines

P = "/projects/p/"
CHANGED = "has changed since this page was drawn, so nothing was done"


@pytest.fixture(autouse=True)
def _graded(project, load):
    load([rows.answered(n) for n in range(4)], "--run", "run")
    load([rows.labelled(n, {"simulated-a": n % 2, "simulated-b": n % 2}) for n in range(4)])
    load([verdict for n in range(4) for verdict in rows.verdicts(n, n > 0, True, False)], "--grader", "g")


@pytest.fixture
def protocol(project, model_server):
    return protocols.create(project, "Trial", SETTINGS | {"model": {"base_url": model_server.url, "model": "m"}})


def token_of(page):
    return {"csrfmiddlewaretoken": fields_of(page)["csrfmiddlewaretoken"]}


def twice(client, url, fields):
    first, second = (client.post(url, fields) for _ in range(2))
    assert first.status_code in (201, 302)
    assert (second.status_code, second.get("Location"), second.text) == (
        first.status_code,
        first.get("Location"),
        first.text,
    )
    return second


def test_a_double_click_opens_one_study_and_a_new_page_another(admin):
    for count in 1, 2:
        url = f"{P}studies/new/?question=free"
        twice(admin, url, fields_of(admin.get(url)) | {"sample": 2, "confirmed": ""})
        assert Study.objects.count() == count


@pytest.mark.django_db(transaction=True)
def test_two_clicks_that_overlap_open_one_study(admin):
    fields = fields_of(admin.get(f"{P}studies/new/")) | {"sample": 2, "confirmed": ""}

    def click(_):
        client = Client()
        client.cookies.update(admin.cookies)
        try:
            return client.post(f"{P}studies/new/", fields).url
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(click, range(4))) == {f"{P}studies/{Study.objects.get().pk}/"}


def test_a_form_that_was_refused_can_be_sent_again(admin, project):
    fields = token_of(admin.get(f"{P}settings/")) | {"name": "Mended", "margin": 0.1}
    admin.member.role = "researcher"
    admin.member.save()
    assert admin.post(f"{P}settings/", fields).status_code == 403
    admin.member.role = "admin"
    admin.member.save()
    assert admin.post(f"{P}settings/", fields).status_code == 302


def test_a_double_click_starts_one_job_under_one_cap(admin, project, model_server):
    grader = definitions.define(project, "paid", {"model": "m", "input_price": 1, "output_price": 1})
    url = f"{P}graders/{grader.pk}/"
    twice(admin, url, fields_of(admin.get(url)) | {"cap": 5})
    assert project.jobs.get(grader=grader.rater).cap == 5


def test_a_double_click_freezes_one_report(admin, project):
    page = admin.get(f"{P}agreement/")
    twice(admin, f"{P}agreement/", token_of(page) | pressed(page, "save") | {"name": "Once"})
    assert project.frozen_reports.count() == 1


def test_a_double_click_imports_once_and_another_file_of_that_name_is_another_import(admin, project):
    token = token_of(admin.get(f"{P}import/")) | {"import": ""}
    sent = [SimpleUploadedFile("rows.jsonl", json_lines([rows.conversation(number)])) for number in (7, 7, 8)]
    first, again, other = (admin.post(f"{P}import/", token | {"uploads": file}).url for file in sent)
    assert first == again != other
    assert project.jobs.count() == 2


def test_a_reload_keeps_a_trials_token_which_is_stored_nowhere_and_gone_after_signing_out(admin, protocol):
    caches["forms"].clear()  # a test that commits leaves its forms there
    trial = lock(protocol).trial
    url = f"{P}trials/{trial.pk}/"
    fields = token_of(admin.get(url)) | {"token": ""}
    shown = re.search(r'readonly value="([^"]+)"', twice(admin, f"{url}administer/", fields).text)[1]
    trial.refresh_from_db()
    assert tokens.digest(shown) == trial.token_digest
    with connection.cursor() as cursor:
        cursor.execute("SELECT cache_key FROM sent_forms")
        ((key,),) = cursor.fetchall()
    assert shown.encode() not in caches["forms"].get(key.rpartition(":")[2])
    admin.post("/accounts/logout/")
    assert admin.post(f"{url}administer/", fields).url.startswith("/accounts/login/")


def test_a_double_click_on_a_sign_in_link_signs_in(admin):
    link, client = links.issue(admin.member.user), Client()
    fields = token_of(client.get(link))
    abandoned = Client()
    abandoned.cookies.load({name: cookie.value for name, cookie in client.cookies.items()})
    abandoned.post(link, fields)
    client.post(link, fields)
    assert client.get(P).status_code == 200


def test_asking_physicians_about_a_rewrite_again_opens_no_second_study(admin, project):
    Editor(admin, "q1").save(text0="Clear")
    admin.post(f"{RUBRICS}datasets/{newest_entry('q1').dataset_id}/carry/{project.runs.get(name='run').pk}/")
    ask = f"{RUBRICS}rewrites/{Rewrite.objects.get().pk}/ask/"
    assert {admin.post(ask).url for _ in range(2)} == {f"{P}studies/{Study.objects.get().pk}/"}


def test_a_report_that_has_changed_since_it_was_shown_is_not_frozen(admin, project, load):
    seen = pressed(admin.get(f"{P}agreement/"), "save") | {"name": "What I typed"}
    load([rows.labelled(0, {"simulated-c": 1})])
    refused = admin.post(f"{P}agreement/", seen).text
    assert (CHANGED in refused, 'value="What I typed"' in refused) == (True, True)
    assert not project.frozen_reports.exists()


def test_a_draft_that_has_changed_since_it_was_shown_is_not_locked(admin, protocol):
    url = f"{P}trials/{protocol.trial_id}/"
    seen = pressed(admin.get(url), "lock")
    protocols.draft(protocol.trial, protocols.plan_of(protocol).model_dump() | {"prompt": "Another"}, "")
    assert "Lock version 1 of the protocol?" in admin.post(f"{url}administer/", seen).text
    assert CHANGED in admin.post(f"{url}administer/", seen | CONFIRMED).text
    assert not protocol.trial.protocols.exclude(locked=None).exists()


def test_a_version_that_has_changed_since_it_was_shown_is_not_published(admin, project, load):
    url = f"{RUBRICS}datasets/{project.datasets.get().pk}/"
    seen = pressed(admin.get(url), "seen")
    assert "Publish main@1?" in admin.post(f"{url}publish/", seen).text
    load([rows.conversation(9)])
    assert CHANGED in admin.post(f"{url}publish/", seen | CONFIRMED).text
    assert not project.datasets.exclude(published=None).exists()
