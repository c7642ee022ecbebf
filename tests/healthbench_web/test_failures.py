"""A full disk and a lost database: an error, nothing half-saved, and a log that says why and no more."""

import logging
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.core.cache import caches
from django.core.management import CommandError
from django.db import IntegrityError, OperationalError, connection, transaction

from healthbench_web.logs import Discreet
from reviews.core import disk
from reviews.models import Assignment, Conversation, Judgment, Token
from tests.support.curation import fields_of
from tests.support.desk import desk, study  # noqa: F401
from tests.support.rows import conversation

PRIVATE = "a private complaint"


@contextmanager
def failing(table):
    """SQLite may not grow; on PostgreSQL our own backend ends as it is about to write to `table`."""

    def end_backend(execute, sql, *args):
        if sql.startswith(("INSERT", "UPDATE")) and table in sql:
            execute("SELECT pg_terminate_backend(pg_backend_pid())", None, False, args[-1])
        return execute(sql, *args)

    if connection.vendor == "sqlite":
        connection.cursor().execute("VACUUM")
        connection.cursor().execute("PRAGMA max_page_count = 1")
        yield
    else:
        with connection.execute_wrapper(end_backend):
            yield
    connection.close()


@pytest.mark.django_db(transaction=True)
def test_a_submission_that_cannot_be_stored_is_an_error_and_can_be_sent_again(desk, study, caplog):  # noqa: F811
    study()
    physician = desk("physician")
    case = physician.take()
    answers = [{"item": item, "outcome": 1, "note": PRIVATE * 100} for item in case.items]
    action = {"id": "a", "assignment": case.assignment, "kind": "submit", "answers": answers}
    physician.client.raise_request_exception = False
    with failing("reviews_assignment"):
        reply = physician.post("sync/", actions=[action])
    assert reply.status_code == (507 if connection.vendor == "sqlite" else 500)
    assert not Judgment.objects.exclude(assignment=None).exists()
    log = "".join(map(Discreet().format, caplog.records))
    assert "disk is full" in log or "connection" in log
    assert PRIVATE not in log
    assert physician.post("sync/", actions=[action]).json()["a"]["error"] == ""
    assert Assignment.objects.get().state == Assignment.State.SUBMITTED


@pytest.mark.django_db(transaction=True)
def test_an_import_that_cannot_be_stored_says_so_and_leaves_nothing(project, load):
    cause = "disk has no room" if connection.vendor == "sqlite" else "The database failed"
    with failing("reviews_project"), pytest.raises(CommandError, match=cause):
        load([conversation(n) for n in range(200)])
    assert not Conversation.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_health_fails_while_the_database_is_lost(client):
    assert client.get("/health/").json() == {"status": "ok"}
    connection.connection.close()
    assert client.get("/health/").status_code == 503
    connection.close()
    assert client.get("/health/").status_code == 200


def test_a_form_that_cannot_be_stored_says_so_at_once_and_can_be_sent_again(admin):
    def refuse_writes(execute, sql, *args):
        if sql.startswith("INSERT"):
            raise OperationalError("database or disk is full")
        return execute(sql, *args)

    page = "/projects/p/tokens/"
    fields = fields_of(admin.get(page)) | {"name": "script"}
    with connection.execute_wrapper(refuse_writes):
        reply = admin.post(page, fields)
    assert (reply.status_code, "Its disk may be full" in reply.text) == (503, True)
    admin.post(page, fields)
    assert Token.objects.get().name == "script"


def test_the_log_names_an_error_without_quoting_it_and_hides_links():
    error = IntegrityError(f"Failing row contains ({PRIVATE})")
    arguments = "/accounts/link/token-1/", "/accounts/password/reset/key/1-token/", error
    record = logging.LogRecord("", logging.ERROR, "", 0, "%s %s %s", arguments, (type(error), error, None))
    assert Discreet().format(record).split() == [
        "/accounts/link/…/",
        "/accounts/password/reset/key/…/",
        *["IntegrityError"] * 2,
    ]


@pytest.mark.django_db(transaction=True)
def test_nothing_large_reaches_into_the_room_for_saves(admin, load, command, monkeypatch, settings):
    load([conversation(0)])
    monkeypatch.setattr(disk, "spare", lambda: -1)
    assert admin.get("/health/").json() == {"status": "the disk is nearly full"}
    assert admin.get("/projects/p/").status_code == 200
    assert caches["figures"].get_or_set("key", "worked out") == "worked out"
    assert not list(settings.DATA_DIR.glob("cache/*"))
    with pytest.raises(CommandError, match="kept for physicians' saves"):
        command("backup", settings.DATA_DIR / "site.zip")
    assert not list(settings.DATA_DIR.glob("**/site.zip"))
    if connection.vendor == "sqlite":
        connection.cursor().execute("VACUUM")
        with pytest.raises(CommandError, match="disk has no room"):
            load([conversation(n) for n in range(200)])
        assert Path(f"{connection.settings_dict['NAME']}-wal").stat().st_size == 0
    else:
        with pytest.raises(disk.DiskFull), disk.sparing_reserve(), transaction.atomic():
            connection.cursor().execute("SELECT pg_sleep(30)")
    monkeypatch.setattr(disk, "spare", lambda: 2**30)
    assert "199 conversations" in load([conversation(n) for n in range(200)])
    monkeypatch.setattr(disk, "free", lambda: 0)
    assert admin.get("/health/").status_code == 503


def test_room_is_held_until_another_program_fills_the_disk(monkeypatch, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    disk.tend_ballast()
    assert (tmp_path / "ballast").stat().st_size == disk.BALLAST
    monkeypatch.setattr(disk, "free", lambda: 0)
    disk.tend_ballast()
    assert not (tmp_path / "ballast").exists()
