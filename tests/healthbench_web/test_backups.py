import threading
import zipfile

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.db import connection

from healthbench_web import backups, data_folder
from reviews.models import Conversation, Project, User
from tests.support.rows import conversation

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def backup(project, load, command, tmp_path):
    load([conversation(1)])
    command("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_backup_is_of_one_moment_and_keeps_no_writer_waiting(project, command, tmp_path, monkeypatch):
    chunks = backups._chunks

    def write_meanwhile():
        Project.objects.create(slug=f"later-{Project.objects.count()}")
        connection.close()

    def interrupted(model, columns):
        if model is Project:
            (writer := threading.Thread(target=write_meanwhile)).start()
            writer.join()
        return chunks(model, columns)

    monkeypatch.setattr(backups, "_chunks", interrupted)
    command("backup", path := tmp_path / "backup.zip")
    assert len(zipfile.ZipFile(path).read("reviews_project.jsonl").splitlines()) == 1
    assert (Project.objects.count(), path.stat().st_mode & 0o077) == (2, 0)


def test_a_restore_overwrites_nothing_unasked_nor_under_a_running_server(backup, command, settings):
    with pytest.raises(CommandError, match="has projects: p"):
        command("restore", backup)
    with data_folder.claimed(settings.DATA_DIR, alone=False), pytest.raises(CommandError, match="Stop the server"):
        command("restore", backup, "--overwrite")


def test_a_restore_leaves_nothing_that_came_after_the_backup(backup, load, command, admin):
    load([conversation(2)])
    command("restore", backup, "--overwrite")
    load([conversation(3)])
    assert [one.prompt_id for one in Conversation.objects.order_by("pk")] == ["q1", "q3"]
    assert (User.objects.exists(), Session.objects.exists()) == (False, False)


def test_a_damaged_backup_changes_nothing(backup, load, command, settings):
    load([conversation(2)])
    whole, archive = backup.read_bytes(), zipfile.ZipFile(backup)
    parts = {name: archive.read(name) for name in archive.namelist()}
    middle = archive.getinfo("reviews_conversation.jsonl").header_offset + 90
    for damaged in b"", whole[: len(whole) // 2], whole[:middle] + b"damage" + whole[middle + 6 :]:
        backup.write_bytes(damaged)
        with pytest.raises(CommandError, match="is damaged"):
            command("restore", backup, "--overwrite")
    with zipfile.ZipFile(backup, "w") as rewritten:
        for name, content in (parts | {"reviews_conversation.jsonl": b"", "secret-key": b"another"}).items():
            rewritten.writestr(name, content)
    with pytest.raises(CommandError, match="rows are missing"):
        command("restore", backup, "--overwrite")
    assert Conversation.objects.count() == 2
    assert (settings.DATA_DIR / "secret-key").read_text() == settings.SECRET_KEY
