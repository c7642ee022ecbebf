import csv
import io

import pytest
from django.core.management import CommandError
from django.db import connection

from grading.housekeeping import erasing
from reviews.datasets import withholding
from reviews.models import Assignment, Exposure, Item, Purpose, SecondLook, Study
from reviews.studies import leases, second_looks
from tests.support.desk import counted
from tests.support.snapshots import tables_with

REASON = "=It says so <plainly>"


def page(ended):
    return f"/projects/p/review/studies/{ended.pk}/"


def close():
    Study.objects.update(is_open=False)
    return Study.objects.get()


@pytest.fixture
def ann(desk, study):
    """She differs from the grader on the last criterion of her first response, and on nothing else."""
    study(2)
    physician = desk("ann")
    physician.first = physician.grade("yyy")
    physician.grade("yun")
    return physician


@pytest.fixture
def looked(ann):
    ended = close()
    ann.client.post(page(ended))
    ann.client.post(f"{page(ended)}{ann.first.items[2]}/", {"who_was_right": "physician", "reason": REASON})
    return ended


def test_nothing_is_shown_or_recorded_until_the_study_has_ended_and_they_ask(ann):
    url = page(Study.objects.get())
    item = f"{url}{ann.first.items[2]}/"
    replies = [ann.client.post(url, follow=True), ann.client.get(item, follow=True)]
    close()
    replies += [ann.client.get(url), ann.client.post(item, {"who_was_right": "grader"}, follow=True)]
    assert not any("Why " in reply.text or "Criterion" in reply.text for reply in replies)
    assert "Show where the grader differed" in replies[-1].text
    assert (Exposure.objects.count(), SecondLook.objects.count()) == (0, 0)


def test_it_changes_no_label_and_is_recorded_and_disclosed(ann, project, admin):
    ended, before = close(), counted(project)
    report = "/projects/p/agreement/?criteria=all&section=all"
    assert "had been shown" not in admin.get(report).text
    (difference,) = ann.client.post(page(ended), follow=True).context["differences"]
    url = f"{page(ended)}{difference.label.item_id}/"
    assert difference.verdict.note in ann.client.get(url).text
    for choice in "either", "grader":
        ann.client.post(url, {"who_was_right": choice})
    assert list(SecondLook.objects.values_list("label", "verdict", "who_was_right")) == [(1, 0, "grader")]
    ann.act(ann.first, "submit", "yyn", is_correction=True)
    assert (counted(project), Exposure.objects.filter(rater=ann.member.rater_id).count()) == (before, 2)
    assert "1 physician had been shown" in admin.get(report).text


def test_a_response_that_they_still_have_open_is_held_back(ann):
    ended, first = close(), Assignment.objects.get(pk=ann.first.assignment)
    held = {"case": first.case, "rater": first.rater, "response": first.response, "expires": leases.expiry()}
    Assignment.objects.create(purpose=Purpose.REPEAT, **held)
    assert ann.client.post(page(ended), follow=True).context["differences"] == []
    assert not Exposure.objects.filter(response=first.response).exists()
    leases.release_all(first.rater_id)
    assert len(ann.client.post(page(ended), follow=True).context["differences"]) == 1


def test_only_a_blind_study_has_one(desk, study):
    study(mode="compare")
    ann = desk("ann")
    ann.grade("nnn")
    ended = close()
    assert (second_looks.is_offered(ann.member, ended), second_looks.differences(ann.member, ended)) == (False, [])


def test_a_researcher_reads_and_exports_them_under_pseudonyms_and_that_is_recorded(looked, ann, join):
    reader, exporter = join("one", "researcher"), join("two", "researcher")
    listed = reader.get(f"/projects/p/studies/{looked.pk}/remarks/?kind=second-looks").text
    assert ("It says so &lt;plainly&gt;" in listed, "ann@" in listed) == (True, False)
    (row,) = csv.DictReader(io.StringIO(exporter.get(f"/projects/p/studies/{looked.pk}/second-looks.csv").text))
    found = [row[column] for column in ("physician", "grader", "label", "verdict", "who_was_right", "reason")]
    assert found == [ann.member.rater.name, "grader", "true", "false", "physician", f"'{REASON}"]
    assert [one.member.rater.exposures.count() for one in (reader, exporter)] == [1, 1]


def test_it_is_withheld_released_and_erased_with_its_conversation(looked, ann, admin):
    conversation, actor = Item.objects.get(pk=ann.first.items[2]).response.conversation, admin.member.user
    withholding.withhold(conversation, admin.member.rater_id, "", actor=actor)
    assert (tables_with(REASON), second_looks.differences(ann.member, looked)) == (["Overwritten"], [])
    assert "physician-" not in admin.get(f"/projects/p/studies/{looked.pk}/second-looks.csv").text
    withholding.release(conversation, actor=actor)
    assert tables_with(REASON) == ["SecondLook"]
    assert "1 second look" in erasing.Extent.of(conversation).in_words()
    erasing.erase(conversation)
    assert tables_with(REASON) == []


def test_it_keeps_its_verdicts_from_being_undone_and_moves_with_the_project(looked, command, tmp_path):
    with pytest.raises(CommandError, match="were shown its verdicts on 2 responses"):
        command("undo_import", "--project", "p")
    command("export_data", "--project", "p", "--kind", "project", "--output", tmp_path / "file")
    command("import_data", tmp_path / "file", "--project", "copy")
    assert SecondLook.objects.get(assignment__grader_shown__project__slug="copy").reason == REASON
    command("undo_import", "--project", "copy")
    connection.check_constraints()
    assert SecondLook.objects.count() == 1
