"""Images are kept apart from their messages, and nobody outside can tell."""

import base64
import json
import random
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import connection

from grading.graders import definitions, grading
from grading.housekeeping import erasing
from grading.jobs import worker
from reviews.core import disk
from reviews.core.images import reference_to
from reviews.core.records import digest
from reviews.datasets import images, versions, withholding
from reviews.models import Conversation, Image, Response
from tests.support import rows
from tests.support.curation import CONFIRMED, RUBRICS, publish
from tests.support.grading import BatchProvider
from tests.support.model_server import parts
from tests.support.snapshots import tables_with

# Each is longer than the pieces in which it is sent.
RASH, SCAN, CHART = (
    f"data:image/png;base64,{base64.b64encode(random.Random(seed).randbytes(100_000)).decode()}" for seed in range(3)
)
MODEL = "--project", "p", "--model", "m", "--accepts-images"


def asked(*shown, role="user", text="What is this?"):
    return [{"role": role, "content": text, "images": list(shown)}]


def held(slug="p"):
    stored = Image.objects.filter(conversation__project__slug=slug)
    return set(stored.values_list("conversation__prompt_id", "reference"))


def of(prompt_id, *shown):
    return {(prompt_id, reference_to(image)) for image in shown}


@pytest.fixture
def illustrated(project, load):
    """Two conversations that share an image. The run showed its model a third, before one of them."""
    load([rows.conversation(1, prompt=asked(RASH, SCAN)), rows.conversation(2, prompt=asked(RASH))])
    answered = rows.answered(2, prompt=asked(CHART, role="system") + asked(RASH))
    load([{"metadata": {"example_level_metadata": [answered]}}], "--run", "run")
    return project.conversations.get(prompt_id="q1")


@pytest.fixture
def export(command):
    return lambda kind: command("export_data", "--project", "p", "--kind", kind)


def test_they_leave_as_they_came_and_move_with_the_project(illustrated, load, export):
    load([rows.labelled(2, {"simulated": 1}, prompt=asked(RASH))])
    assert json.loads(export("eval").splitlines()[0])["prompt"] == asked(RASH, SCAN)
    assert json.loads(export("meta-eval"))["prompt"] == asked(RASH)
    assert "nothing new" in load(map(json.loads, export("eval").splitlines()))
    whole = export("project")
    assert "sha256:" not in whole
    load(map(json.loads, whole.splitlines()), project="copy")
    assert held() == held("copy") == of("q1", RASH, SCAN) | of("q2", RASH, CHART)
    assert tables_with("data:image") == ["Image"]


def test_ids_are_digests_of_the_images_themselves(project, load):
    load([rows.conversation(1, prompt_id=None, prompt=asked(RASH))])
    entry = project.datasets.get().entries.get()
    assert entry.conversation.prompt_id == digest(asked(RASH))
    load([{"variant_of": entry.conversation.prompt_id, "kind": "reworded", "prompt": asked(SCAN)}])
    variant = project.conversations.latest("pk")
    assert variant.prompt_id.endswith(digest([entry.rubric_id, asked(SCAN)])[:8])
    assert images.put_back(variant.messages) == asked(SCAN)


def test_a_file_cannot_name_a_stored_image(illustrated, load):
    with pytest.raises(CommandError, match="given in the file itself"):
        load([rows.conversation(1, prompt=asked(reference_to(RASH)))], project="other")


def test_the_migration_changes_no_export_and_no_published_hash(illustrated, admin, export):
    for model, column in (Conversation, "messages"), (Response, "preamble"):
        for pk, messages in model.objects.values_list("pk", column):
            model.objects.filter(pk=pk).update(**{column: images.put_back(messages)})
    Image.objects.all().delete()
    dataset, before = publish(admin), [export("eval"), export("run")]
    withholding.withhold(illustrated, admin.member.rater_id, "", actor=admin.member.user)
    assert set(tables_with("data:image")) == {"Conversation", "Response", "Overwritten"}

    import_module("reviews.migrations.0016_move_images").move_images(apps, None)
    assert (tables_with("data:image"), held()) == (["Image"], of("q1", RASH, SCAN) | of("q2", RASH, CHART))
    withholding.release(illustrated, actor=admin.member.user)
    assert ([export("eval"), export("run")], versions.content_hash(dataset)) == (before, dataset.digest)


def test_a_withheld_image_is_shown_only_to_the_admin_who_decides(illustrated, admin):
    withholding.withhold(illustrated, admin.member.rater_id, "", actor=admin.member.user)
    images.drop_unused([illustrated.pk])
    assert SCAN not in admin.get(f"{RUBRICS}{illustrated.pk}/").text
    assert SCAN in admin.post(f"{RUBRICS}{illustrated.pk}/erase/", {"show": ""}).text


def test_an_image_goes_with_the_last_thing_that_shows_it(illustrated, project, admin, command):
    erasing.erase(illustrated)
    assert held() == of("q2", RASH, CHART)
    admin.post(f"/projects/p/runs/{project.runs.get().pk}/manage/", {"delete": ""} | CONFIRMED)
    assert held() == of("q2", RASH)
    for _ in project.imports.all():
        command("undo_import", "--project", "p")
    assert held() == set()


def test_erasing_and_releasing_hash_a_publication_without_reading_images_in_the_transaction(
    illustrated, project, load, admin, monkeypatch
):
    load([rows.conversation(3, prompt=asked(CHART, text="And this?"))])
    dataset = project.datasets.get()
    versions.publish(dataset, seen=versions.fingerprint(dataset), actor=admin.member.user)
    withheld = project.conversations.get(prompt_id="q3")
    withholding.withhold(withheld, admin.member.rater_id, "", actor=admin.member.user)
    depth, find, read_inside = len(connection.atomic_blocks), images.find, []

    def watched(reference):
        if len(connection.atomic_blocks) > depth:
            read_inside.append(reference)
        return find(reference)

    monkeypatch.setattr(images, "find", watched)
    erasing.erase(illustrated)
    assert project.datasets.get().digest == versions.content_hash(dataset) != dataset.digest
    withholding.release(withheld, actor=admin.member.user)
    assert project.datasets.get().digest == versions.content_hash(dataset)
    assert read_inside == [reference_to(CHART)]  # which came back with the release


def test_a_write_just_before_an_erasure_is_in_the_publications_new_hash(illustrated, project, load, admin, monkeypatch):
    load([rows.conversation(3)])
    dataset, actor = project.datasets.get(), admin.member.user
    versions.publish(dataset, seen=versions.fingerprint(dataset), actor=actor)
    hash_ahead = versions.hash_ahead

    def then_withhold(*args):
        hashes = hash_ahead(*args)
        withholding.withhold(project.conversations.get(prompt_id="q3"), admin.member.rater_id, "", actor=actor)
        return hashes

    monkeypatch.setattr(versions, "hash_ahead", then_withhold)
    erasing.erase(illustrated)
    assert project.datasets.get().digest == versions.content_hash(dataset)


def test_undoing_the_import_that_gave_a_conversation_its_text_takes_its_image(project, load, command):
    load([rows.labelled(1, {"simulated": 1}, prompt=None)])
    load([rows.conversation(1, prompt=asked(RASH))])
    assert held() == of("q1", RASH)
    command("undo_import", "--project", "p")
    assert (project.conversations.get().messages, held()) == ([], set())


def test_an_import_whose_images_do_not_fit_on_the_disk_says_so(project, load, monkeypatch):
    monkeypatch.setattr(disk, "spare", lambda: 100_000)
    with pytest.raises(CommandError, match="disk has no room"):
        load([rows.conversation(1, prompt=asked(RASH))])


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_model_is_sent_each_image_whole_and_each_text_as_it_is(project, load, command, model_server, api):
    lookalike = f'{{"url":"{reference_to(RASH)}","image_url":"{reference_to(RASH)}"}}'
    load([rows.conversation(1, prompt=asked(RASH, SCAN, RASH, text=lookalike))])
    command("respond", "--run", "new", "--api", api, *MODEL)
    (sent,) = model_server.received
    ((text, *shown),) = parts(sent.body)
    urls = [part["image_url"]["url"] if api == "chat" else part["image_url"] for part in shown]
    assert (text["text"], urls) == (lookalike, [RASH, SCAN, RASH])
    assert sent.content == json.dumps(sent.body, separators=(",", ":")).encode()


def test_a_batch_has_them_and_a_try_keeps_only_their_references(illustrated, project, admin, command, model_server):
    grader = definitions.define(project, "g", {"model": "m", "accepts_images": True})
    worker.work(grading.try_out(grader, actor=admin.member.user).pk)
    assert RASH.encode() in model_server.received[0].content
    assert reference_to(RASH) in project.jobs.get().exchanges[0]["request"]
    assert tables_with("data:image") == ["Image"]
    model_server.answer = provider = BatchProvider()
    command("grade", "--grader", "batched", "--batch", *MODEL)
    assert [RASH in json.dumps(request) for request in provider.requests] == [True] * 3


def test_a_call_whose_image_has_just_been_deleted_is_not_made(illustrated, project, command, model_server):
    illustrated.images.filter(reference=reference_to(SCAN)).delete()
    with pytest.raises(CommandError):
        command("respond", "--run", "new", *MODEL)
    assert (project.jobs.get().failures.get().reason, len(model_server.received)) == ("The image is gone", 1)
