import json
from unittest.mock import Mock

import pytest
from django.core.management import CommandError
from django.db.models import Count

from reviews.core.records import RubricLine
from reviews.curation import editing
from reviews.datasets import versions
from reviews.models import Criterion, Edit, Entry, Exposure, Judgment, Rewrite
from tests.support import rows
from tests.support.curation import RUBRICS, Editor, newest_entry, pressed, propose, publish, rubric
from tests.support.files import allresults, graded
from tests.support.model_server import verdict

ORIGINAL = [("Criterion 1.0", 5), ("Criterion 1.1", 3), ("Criterion 1.2", -4)]


@pytest.fixture
def scored(project, load):
    """A run whose two responses each score 5/8, with two labels on the criterion that they miss."""
    load([rows.answered(n) for n in (1, 2)], "--run", "run")
    load([v for n in (1, 2) for v in rows.verdicts(n, True, False, False)], "--grader", "g")
    load([rows.labelled(1, {"simulated-1": 1, "simulated-2": 0}, criterion=1)])


def carry(admin, project, name="run"):
    dataset, run = versions.newest(project, "main"), project.runs.get(name=name)
    return admin.post(f"{RUBRICS}datasets/{dataset.pk}/carry/{run.pk}/", follow=True)


def test_editing_a_graded_criterion_leaves_the_old_report_and_regrades_only_that_criterion(
    admin, project, load, command, figures, model_server
):
    load([rows.answered(n) for n in (1, 2)], "--run", "run")
    load([rows.labelled(1, {"simulated-1": 1, "simulated-2": 0}, criterion=1)])
    model_server.answer = lambda received: verdict(any(f"Criterion {n}.0" in received.text for n in (1, 2)))
    command("grade", "--project", "p", "--grader", "g", "--model", "m")
    before = figures("scores", "--run", "run"), figures("agreement")

    editor = Editor(admin, "q1")
    preview = editor.review(text1="Criterion 1.1, made clear").text
    assert "1 criterion on 1 response will need grading again" in preview
    assert "2 physicians&#x27; labels stay with the old text" in preview
    assert rubric("q1") == ORIGINAL
    assert "Saved in main@2" in editor.save().text
    carry(admin, project)
    model_server.received.clear()
    model_server.answer = lambda received: verdict(True)
    command("grade", "--project", "p", "--grader", "g")

    assert ["made clear" in received.text for received in model_server.received] == [True]
    assert (figures("scores", "--run", "run"), figures("agreement")) == before
    assert [before[0]["score"], figures("scores", "--run", "run (v2)")["score"]] == [5 / 8, (8 / 8 + 5 / 8) / 2]
    labelled = Judgment.objects.filter(rater__kind="physician").values_list("item__criterion__text", flat=True)
    assert set(labelled) == {"Criterion 1.1"}


def test_a_change_of_points_axis_or_order_needs_no_regrading(admin, project, scored, figures):
    editor = Editor(admin, "q1")
    assert "Nothing will need grading again" in editor.review(points1="5", axis1="completeness", order2="0").text
    editor.save()
    carry(admin, project)
    assert rubric("q1") == [("Criterion 1.2", -4), ("Criterion 1.0", 5), ("Criterion 1.1", 5)]
    assert [figures("scores", "--run", run)["score"] for run in ("run", "run (v2)")] == [5 / 8, (1 / 2 + 5 / 8) / 2]


def test_a_carried_run_keeps_each_sample_and_each_verdict_on_a_repeated_text(admin, project, load, figures):
    twice = [{"criterion": "Same", "points": points} for points in (9, -3)]
    load([rows.answered(1, rubrics=twice)] * 2 + [rows.answered(2)], "--run", "run")
    said = [{"completion_id": "r1", "rubric": "Same", "criteria_met": met} for met in (True, False, True, True)]
    load(said + rows.verdicts(2, True, True, False))
    Editor(admin, "q2").save(order0="9")
    carry(admin, project)
    assert figures("scores", "--run", "run (v2)")["score"] == pytest.approx((1 + 6 / 9 + 1) / 3)


def test_a_run_is_carried_once_and_with_who_has_seen_its_verdicts(admin, project, scored):
    admin.get(f"/projects/p/responses/{project.runs.get().responses.first().pk}/")
    Editor(admin, "q1").save(points1="4")
    carry(admin, project)
    Editor(admin, "q1").save(points1="2")
    assert "Carry its copy, “run (v2)”" in carry(admin, project).text
    carry(admin, project, "run (v2)")
    seen = project.runs.annotate(n=Count("responses__exposures")).values_list("name", "n")
    assert dict(seen) == {"run": 1, "run (v2)": 1, "run (v3)": 1}


def test_seeing_verdicts_on_a_carried_response_counts_for_its_copies(admin, project, scored):
    for points, run in ("4", "run"), ("2", "run (v2)"):
        Editor(admin, "q1").save(points1=points)
        carry(admin, project, run)
    admin.get(f"/projects/p/responses/{project.runs.get(name='run (v3)').responses.get(completion_id='r1').pk}/")
    seen = Exposure.objects.values_list("response__run__name", "response__completion_id")
    assert sorted(seen) == [("run", "r1"), ("run (v2)", "r1"), ("run (v3)", "r1")]


def test_the_export_page_gives_the_first_version_when_it_is_chosen(admin, scored):
    Editor(admin, "q1").save(text1="Reworded")
    assert '<option value="main@1">main</option>' in admin.get("/projects/p/export/").text
    sent = b"".join(admin.post("/projects/p/export/", {"kind": "eval", "dataset": "main@1"}).streaming_content)
    assert b"Criterion 1.1" in sent
    assert b"Reworded" not in sent


def test_an_import_adds_no_tag_to_a_published_conversation(admin, project, scored, load):
    publish(admin)
    before = project.conversations.get(prompt_id="q1").tags
    load([rows.answered(1, tags=["specialty:renal"])], "--run", "later")
    assert project.conversations.get(prompt_id="q1").tags == before


def test_the_agreement_report_names_the_published_version(admin, scored):
    digest = publish(admin).digest
    assert f"main@1 (SHA-256 {digest[:12]})" in admin.get("/projects/p/agreement/").text


@pytest.mark.parametrize("points", ["0", "11", "-10.5", "", "nan", "many"])
def test_the_editor_takes_points_from_minus_ten_to_ten_but_not_zero(admin, scored, points):
    assert "From −10 to 10, and not 0." in Editor(admin, "q1").review(points1=points).text


def test_the_editor_does_not_take_away_the_last_positive_points(admin, scored):
    assert "needs a criterion with positive points" in Editor(admin, "q1").review(text0="", text1="").text


def test_odd_imported_points_and_spacing_pass_through_the_editor_unchanged(admin, load):
    odd = [(" Two\r\nlines ", 25), ("Zero\u2028points\n", 0), ("A <b>sum</b>", 0.1 + 0.2)]
    load([rows.conversation(1, rubrics=[{"criterion": text, "points": points} for text, points in odd])])
    assert "Nothing had changed" in Editor(admin, "q1").save().text
    assert (rubric("q1"), Edit.objects.count()) == (odd, 0)


def test_the_second_of_two_editors_is_shown_the_firsts_change_and_keeps_their_own_text(admin, join, scored):
    first, second = Editor(admin, "q1"), Editor(join("other", "admin"), "q1")
    button = pressed(second.review(text2="The second's wording"), "save")
    first.save(text0="The first wording")
    page = second.review(**button).text
    for shown in "Someone else has changed this rubric", "The first wording", "The second&#x27;s wording":
        assert shown in page
    assert rubric("q1") == [("The first wording", 5), *ORIGINAL[1:]]
    assert not Criterion.objects.filter(text__contains="second").exists()


def test_editors_of_different_rubrics_both_reach_one_new_version(admin, project, scored):
    for editor in [Editor(admin, "q1"), Editor(admin, "q2")]:
        editor.save(points0="9")
    assert [rubric("q1")[0][1], rubric("q2")[0][1], project.datasets.count()] == [9, 9, 2]


def test_what_was_typed_after_the_preview_is_previewed_before_it_is_saved(admin, scored):
    editor = Editor(admin, "q1")
    button = pressed(editor.review(points0="9"), "save")
    assert "Not saved yet" in editor.review(text1="Unseen", **button).text
    assert rubric("q1") == ORIGINAL


def test_history_shows_author_reason_and_diff_and_a_revert_is_a_further_edit(admin, join, scored):
    page = Editor(admin, "q1").save(text1="Criterion 1.1 again")
    for shown in "admin@example.test", "Clearer", "<ins>again</ins>", "Written by an admin":
        assert shown in page.text
    assert "admin@example.test" not in join("r", "researcher").get(page.wsgi_request.path).text
    url, button = f"{RUBRICS}revert/{Edit.objects.get().pk}/", pressed(page, "base")
    admin.post(url, button)
    assert (rubric("q1"), Edit.objects.count(), Rewrite.objects.count()) == (ORIGINAL, 2, 1)
    Editor(admin, "q1").save(points0="1")
    assert "Someone else has changed" in admin.post(url, button).text


def test_a_reworded_line_is_paired_with_the_old_one_most_like_it():
    a, b, c = (RubricLine(f"Says to call the {end}", 5, ()) for end in ("clinic", "poison centre", "poison centre now"))
    assert editing.changes([a, b], [c]) == [editing.LineChange(b, c), editing.LineChange(a, None)]


def test_a_published_version_outlives_edits_and_imports_and_is_named_by_its_scores(
    admin, project, scored, load, command, figures
):
    published = publish(admin)
    exported = command("export_data", "--project", "p", "--kind", "eval", "--dataset", "main@1")
    load([rows.conversation(3)])
    Editor(admin, "q1").save(text0="Another wording")
    assert command("export_data", "--project", "p", "--kind", "eval", "--dataset", "main@1") == exported
    assert versions.content_hash(published) == published.digest != publish(admin).digest
    assert figures("scores")["dataset"] == f"main@1 (SHA-256 {published.digest[:12]})"
    link = f"{RUBRICS}{newest_entry('q1').conversation_id}/?dataset=main%401"
    assert link in admin.get(f"{RUBRICS}?dataset=main@1").text
    assert "Rubric in main</h2>" in admin.get(link).text


def test_the_hash_is_the_same_in_a_project_that_imports_the_export_in_any_order(admin, project, scored, load, command):
    Editor(admin, "q1").save(text3="Añade", points3="2")
    published = publish(admin)
    exported = command("export_data", "--project", "p", "--kind", "eval").splitlines()
    load(map(json.loads, reversed(exported)), project="second")
    assert versions.content_hash(newest_entry("q1").dataset) == published.digest


def test_a_later_import_cannot_add_a_system_message_to_a_published_conversation(admin, load, command, tmp_path):
    (tmp_path / "a_allresults.json").write_bytes(allresults([graded(rows.answered(1), True, True, False)]))
    command("import_data", tmp_path / "a_allresults.json", "--project", "p")
    publish(admin)
    row = rows.conversation(1)
    with pytest.raises(CommandError, match="another conversation under prompt_id"):
        load([row | {"prompt": [{"role": "system", "content": "Be brief."}, *row["prompt"]]}])


def test_a_file_imported_again_after_an_edit_changes_nothing(admin, scored, load):
    Editor(admin, "q1").save(points0="9")
    assert "nothing new" in load([rows.conversation(1), rows.conversation(2)])
    assert rubric("q1")[0][1] == 9


def test_an_unvetted_conversation_is_neither_imported_into_a_dataset_nor_published(admin, project, scored, load):
    draft = propose(project)
    with pytest.raises(CommandError, match="has not been through vetting"):
        load([rows.conversation(9, prompt_id=draft.prompt_id, prompt=draft.messages)])
    Entry.objects.create(dataset=project.datasets.get(), conversation=draft, rubric=draft.rubrics.create())
    assert publish(admin).published is None


def test_a_rubric_of_300_criteria_can_be_reworded_whole(admin, load, monkeypatch):
    lines = [{"criterion": f"Names sign {n} of stage {n}", "points": 1, "tags": []} for n in range(300)]
    load([rows.conversation(1) | {"rubrics": lines}])
    monkeypatch.setattr(editing, "_likeness", compared := Mock(wraps=editing._likeness))
    editor = Editor(admin, "q1")
    page = editor.review(**{f"text{n}": f"Clearly names sign {n} of stage {n}" for n in range(300)}).text
    assert page.count("Reworded:") == 300
    assert compared.call_count <= 300 * editing.MAX_CANDIDATES
