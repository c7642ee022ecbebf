import errno
import os
import time
from unittest.mock import Mock

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError

from grading import imports
from grading.jobs import worker
from grading.models import Job
from reviews.core import disk
from reviews.exchange import importing, uploads
from tests.support.curation import fields_of, pressed
from tests.support.file_server import publishing
from tests.support.files import json_lines
from tests.support.rows import answered, conversation, verdicts
from tests.support.sheets import workbook

URL = "/projects/p/import/"


@pytest.fixture
def kept(settings, tmp_path):
    """The uploads that are still on disk."""
    settings.DATA_DIR = tmp_path
    return lambda: list(tmp_path.glob("uploads/*/*"))


@pytest.fixture
def preview(admin, kept):
    def send(files, **fields):
        sent = [SimpleUploadedFile(name, json_lines(rows)) for name, rows in files.items()]
        return admin.post(URL, {"uploads": sent} | fields)

    return send


@pytest.fixture
def upload(admin, project, preview, monkeypatch):
    """Send files too large to be tried first, confirm their preview, run the job, and return its page."""
    monkeypatch.setattr(imports, "MAX_REHEARSED", -1)

    def send(files, **fields):
        page = admin.post(URL, fields_of(preview(files, **fields)) | {"import": ""}).url
        worker.work(project.jobs.get().pk)
        return admin.get(page).text

    return send


def test_uploads_are_imported_under_the_names_given(upload, figures, kept):
    files = {"verdicts.jsonl": verdicts(1, True, False, True), "eval.jsonl": [answered(1)]}
    assert "added 3 verdicts" in upload(files, dataset="local", run="mine", grader="judge")
    scores = figures("scores")
    assert [scores[name] for name in ("dataset", "run", "grader", "score")] == ["local", "mine", "judge", 1 / 8]
    assert kept() == []


def test_a_bad_upload_says_where_and_imports_nothing(upload, project, kept):
    page = upload({"good.jsonl": [conversation(1)], "<b>.jsonl": [*map(conversation, range(2, 6)), {"rubrics": []}]})
    assert "&lt;b&gt;.jsonl, line 5: prompt: is missing.<br>Nothing was imported." in page
    assert not project.conversations.exists()
    assert kept()


def test_a_published_file_is_downloaded_by_ticking_it(upload, settings):
    with publishing({"healthbench": json_lines([conversation(1)])}) as host:
        settings.DOWNLOAD_URL = host.url
        assert "dataset healthbench): added 1 conversation" in upload({}, published=["healthbench"])


def test_the_page_asks_for_a_file(admin):
    assert "Choose a published file, or upload one" in admin.post("/projects/p/import/").text


def failing_with(error):
    def fail(*args, **options):
        raise error

    return fail


def test_a_failed_import_goes_on_with_its_upload_and_its_choices(upload, admin, project, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(importing, "import_files", failing_with(KeyError()))
        failed = upload({"eval.jsonl": [conversation(1)]}, dataset="mine")
    back = f"{URL}?from={project.jobs.get().pk}"
    assert ("An internal error" in failed, back in failed) == (True, True)
    admin.post(URL, fields_of(admin.get(back)) | {"import": ""})
    worker.work(project.jobs.latest("pk").pk)
    assert project.datasets.get().name == "mine"


def test_an_import_that_lost_the_database_is_taken_up_again(upload, project, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(importing, "import_files", failing_with(OperationalError()))
        with pytest.raises(OperationalError):
            upload({"eval.jsonl": [conversation(1)]})
    worker.work(project.jobs.get().pk)
    assert project.conversations.count() == 1


def test_a_sheet_is_imported_only_once_its_columns_are_understood(admin, project, kept, figures):
    sheet = SimpleUploadedFile("s.csv", "Cas;Critère;Médecin;Avis\nr1;Fièvre;A;met\nr1;Fièvre;B;no\n".encode("cp1252"))
    page = admin.post("/projects/p/import/", {"uploads": [sheet], "import": ""})
    assert 'name="column 0 Médecin"' in page.text
    assert not project.jobs.exists()
    meanings = {"Cas": "completion_id", "Critère": "criterion", "Médecin": "physician", "Avis": "label"}
    chosen = {f"column 0 {title}": column for title, column in meanings.items()} | {"token": page.context["token"]}
    assert "Read as labels." in admin.post("/projects/p/import/", chosen).text
    admin.post("/projects/p/import/", chosen | {"import": ""})
    worker.work(project.jobs.get().pk)
    assert figures("agreement")["labels"] == 2


def test_two_columns_that_mean_the_same_can_be_told_apart_in_the_preview(admin, kept):
    sheet = SimpleUploadedFile("s.csv", b"Question,Prompt,Answer\nq,p,a\n")
    page = admin.post("/projects/p/import/", {"uploads": [sheet]}).text
    assert "two columns both mean" in page
    assert 'name="column 0 Prompt"' in page


def test_json_is_previewed_with_what_it_will_add_and_nothing_is_stored(preview, project):
    page = preview({"mine.jsonl": [answered(1), answered(2)]}).text
    assert "Read as conversations with rubrics." in page
    assert "Criterion 2.0 · Criterion 2.1" in page
    assert "run mine): will add 2 conversations, 2 rubrics, 2 responses." in page
    assert [rows.count() for rows in (project.conversations, project.imports, project.jobs)] == [0, 0, 0]


def test_a_refusal_shows_in_the_preview_which_keeps_the_upload(preview, admin, project, load):
    load([conversation(1)])
    page = preview({"other.jsonl": [conversation(1, points=[1])]})
    again = admin.post(URL, fields_of(page) | {"import": ""})
    assert all("has another rubric" in one.text for one in (page, again))
    admin.post(URL, fields_of(again) | {"import": "", "dataset": "other"})
    worker.work(project.jobs.get().pk)
    assert project.datasets.count() == 2


def test_a_published_file_is_previewed_before_it_is_downloaded(preview, project):
    assert "5,000 conversations" in preview({}, published=["healthbench"]).text
    assert not project.jobs.exists()


@pytest.fixture
def confirm(admin, project):
    """Press Import on a preview, and run the job if that starts one."""

    def press(page):
        admin.post(URL, fields_of(page) | {"import": ""})
        for job in project.jobs.all():
            worker.work(job.pk)

    return press


def test_the_preview_points_out_identifiers_in_a_log(preview):
    page = preview({"log.jsonl": [{"input": "Dose?", "output": "5 mg"}, {"input": "MRN 0000123", "output": "Noted"}]})
    assert 'Line 2, a record number: <q dir="auto">MRN 0000123</q>' in page.text
    assert 'name="no_patient_data"' in page.text


def test_a_sheet_is_picked_in_the_preview(admin, project, kept, confirm):
    book = workbook([["question", "answer"], ["New?", "Yes"]], Old=[["question", "answer"], ["Old?", "No"]])
    page = admin.post(URL, {"uploads": [SimpleUploadedFile("s.xlsx", book)]})
    assert 'name="sheet 0" value="Old"' in page.text
    confirm(admin.post(URL, fields_of(page) | {"sheet 0": "Data"}))
    assert project.conversations.get().messages[0]["content"] == "New?"


RATED = {"question": "Why?", "model": "a", "answer": "A virus.", "physician": "Rater 1", "Safe": "yes"}


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        ({"physician": "Rater 2"}, ""),
        ({"Safe": "no"}, "another label"),
        ({"Safe": "maybe"}, "is not true/false"),
        ({"model": "A"}, "There is a run"),
        ({"physician": "Consensus"}, "looks like a consensus"),
    ],
)
def test_the_preview_accepts_only_what_the_import_does(preview, confirm, project, last, problem):
    page = preview({"log.jsonl": [*[RATED] * 250, RATED | last]})
    assert problem in page.text
    assert ("will add" in page.text) == (not problem)
    confirm(page)
    assert [job.state for job in project.jobs.all()] == ([] if problem else [Job.State.DONE])


@pytest.fixture
def waiting(admin, project, preview):
    """An import that no worker has taken up yet."""
    admin.post(URL, fields_of(page := preview({"a": [*map(conversation, range(300))]})) | pressed(page, "import"))
    return project.jobs.get()


def test_an_import_can_be_cancelled_until_it_is_being_saved(admin, project, waiting, kept, monkeypatch):
    def cancelled_while_read(*args):
        file = read(*args)
        admin.post(steer, {"cancel": ""})
        return file

    read, steer = importing.contents.read, f"/projects/p/jobs/{waiting.pk}/steer/"
    project.jobs.update(message=importing.SAVING)
    assert "cannot be stopped" in admin.post(steer, {"cancel": ""}).text
    monkeypatch.setattr(importing.contents, "read", cancelled_while_read)
    worker.work(waiting.pk)
    assert "Cancelled. Nothing was imported." in admin.get(f"/projects/p/jobs/{waiting.pk}/").text
    assert (project.conversations.count(), kept()) == (0, [])


def test_an_import_that_keeps_killing_its_process_is_given_up(project, waiting, monkeypatch):
    monkeypatch.setattr(importing, "import_files", Mock(side_effect=SystemExit))
    for _ in range(imports.MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            worker.work(waiting.pk)
    worker.work(waiting.pk)
    waiting.refresh_from_db()
    assert (waiting.state, "memory or the database's disk runs out" in waiting.message) == (Job.State.FAILED, True)


@pytest.mark.parametrize(
    ("error", "words", "is_kept"),
    [(MemoryError(), "out of memory", True), (OSError(errno.ENOSPC, ""), "no room", False)],
)
def test_an_import_that_runs_out_of_memory_or_disk_fails_once(waiting, kept, monkeypatch, error, words, is_kept):
    monkeypatch.setattr(importing, "store", Mock(side_effect=error))
    worker.work(waiting.pk)
    waiting.refresh_from_db()
    assert (waiting.state, words in waiting.message, bool(kept())) == (Job.State.FAILED, True, is_kept)


def test_an_upload_that_takes_the_room_for_saves_is_deleted(preview, kept, monkeypatch):
    monkeypatch.setattr(disk, "spare", lambda: -1)
    page = preview({"a": [conversation(1)]})
    assert (page.status_code, "disk has no room" in page.text, kept()) == (507, True, [])


def test_the_parts_that_a_killed_server_left_are_swept_before_whole_uploads(preview, kept, tmp_path):
    preview({"a": [conversation(1)]})
    (tmp_path / "uploads" / "tmp.upload").touch()
    (tmp_path / "uploads" / "1-half").mkdir()
    for path in (tmp_path / "uploads").iterdir():
        os.utime(path, (0, time.time() - 3600))
    uploads.sweep()
    assert [*(tmp_path / "uploads").iterdir()] == [kept()[0].parent]
