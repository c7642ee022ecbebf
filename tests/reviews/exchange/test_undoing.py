from contextlib import suppress

import pytest
from django.core.management import CommandError
from django.db import connection, transaction
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from reviews.curation import carrying
from reviews.models import Judgment, Project
from reviews.studies import opening
from tests.support.curation import Editor, publish
from tests.support.desk import Desk, counted
from tests.support.files import json_lines
from tests.support.overlapping import HEADER, files
from tests.support.rows import answered, conversation, labelled, verdicts
from tests.support.snapshots import every_export, tables_with


@pytest.fixture
def undo(command):
    return lambda *args: command("undo_import", "--project", "p", *args)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(files(), min_size=2, max_size=4))
@example([(json_lines([row] * 2), []) for row in (labelled(0, {"ann": 1}), answered(0))])
@example([(json_lines([row]), ["--run", "a"]) for row in (labelled(0, {"ann": 1}, criterion=7), answered(0))])
def test_import_then_undo_leaves_every_export_as_it_was(bring, undo, some):
    with transaction.atomic():
        states = []
        for content, options in some:
            before = every_export()
            with suppress(CommandError):  # it may contradict an earlier one
                bring(content, *options)
                states.append(before)
        for before in reversed(states):
            undo()
            connection.check_constraints()
            assert every_export() == before
        assert set(tables_with("Question") + tables_with("Criterion ")) == set()
        transaction.set_rollback(True)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(files(), min_size=2, max_size=4), st.randoms(use_true_random=False))
def test_imports_undone_in_any_order_that_is_allowed_leave_nothing(bring, undo, project, some, rng):
    with transaction.atomic():
        standing = []
        for content, options in some:
            with suppress(CommandError):
                standing.append(bring(content, *options))
        for _ in list(standing):
            for number in rng.sample(standing, len(standing)):
                with suppress(CommandError):
                    undo(number)
                    standing.remove(number)
                    break
            connection.check_constraints()
        left = project.conversations, project.runs, project.datasets, project.raters, project.criteria
        assert (standing, [rows.count() for rows in left]) == ([], [0] * 5)
        transaction.set_rollback(True)


def test_a_dataset_that_shares_its_conversations_keeps_them_and_their_tags(bring, undo, project):
    bring(json_lines([labelled(1, {"ann": 1})]))
    main = bring(json_lines([conversation(1), conversation(2)]))
    bring(json_lines([conversation(1)]), "--dataset", "hard")
    undo(main)
    assert [str(dataset) for dataset in project.datasets.all()] == ["hard"]
    assert project.conversations.get().tags == ["theme:hedging", "language:en"]


def test_figures_follow_an_undo(bring, undo, figures):
    bring(json_lines([answered(1)]), "--run", "run")
    bring(json_lines(verdicts(1, True, True, False)), "--grader", "right")
    bring(HEADER + "r1,Criterion 1.0,ann,yes\n")
    before = figures("scores"), figures("agreement")
    bring(json_lines([answered(2)]), "--run", "run")
    bring(HEADER + "r1,Criterion 1.0,bob,no\n")
    assert figures("scores") != before[0]
    assert figures("agreement") != before[1]
    undo()
    undo()
    assert (figures("scores"), figures("agreement")) == before


def test_the_projects_grader_passes_on_when_its_import_is_undone(bring, undo):
    bring(json_lines([answered(1)]), "--run", "run")
    wrong = bring(json_lines(verdicts(1, False)), "--grader", "wrong")
    bring(json_lines(verdicts(1, True)), "--grader", "right")
    undo(wrong)
    assert Project.objects.get().grader.name == "right"


LATER_WORK = {
    "import 2": lambda project, admin, bring: bring(json_lines(verdicts(1, True))),
    "the study “S”": lambda project, admin, bring: opening.open_study(project, opening.StudyPlan(name="S")),
    "the published dataset main@1": lambda project, admin, bring: publish(admin),
    "1 edit of its rubrics": lambda project, admin, bring: Editor(admin, "q1").save(text0="Other"),
}


@pytest.mark.parametrize("said", LATER_WORK)
def test_later_work_is_named_and_nothing_is_undone(bring, undo, project, admin, said):
    first = bring(json_lines([answered(1)]), "--run", "run")
    LATER_WORK[said](project, admin, bring)
    before, said = every_export(), said.replace("import 2", f"import {first + 1}")
    with pytest.raises(CommandError, match=f"{said}.*set the import aside"):
        undo(first)
    page = admin.get(f"/projects/p/import/{first}/").text
    assert (said.lower() in page.lower(), 'name="undo"' in page, 'name="set_aside"' in page) == (True, False, True)
    assert every_export() == before


def test_verdicts_that_physicians_were_shown_or_that_were_carried_stay(bring, undo, project, admin, join):
    bring(json_lines([answered(1)]), "--run", "run")
    bring(json_lines(verdicts(1, True, True, True)))
    Editor(admin, "q1").save(text0="Other")
    carrying.carry(project.runs.get(), project.datasets.latest("pk"))
    opening.open_study(project, opening.StudyPlan(run="run", mode="assisted"))
    Desk(join("ann")).take()
    with pytest.raises(CommandError, match=r"shown its verdicts on 1 response; the carried run “run \(v2\)”"):
        undo()


def test_a_corrected_sheet_replaces_the_labels_of_its_first_version_and_that_can_be_undone(bring, undo, project):
    first = bring(HEADER + "r1,Fever,Dr Ann,yes\nr2,Fever,Dr Ann,yes\nr1,Fever,dr bob,no\n")
    before, corrected = every_export(), HEADER + "r1,Fever,Dr Ann,no\nr1,Fever,Dr Bob,no\n"
    with pytest.raises(CommandError, match=r"another label.*--replace"):
        bring(HEADER + "r1,Fever,Dr Ann,no\n")
    bring(corrected, "--replace", first)
    assert counted(project) == "nn"
    with pytest.raises(CommandError, match="Later work rests"):
        undo(first)
    undo()
    assert every_export() == before


def test_a_replacement_that_is_refused_removes_nothing(bring, project):
    first = bring(HEADER + "r1,Fever,Ann,yes\n")
    for content in HEADER + "R1,Fever,Ann,no\n", json_lines([conversation(1)]):
        with pytest.raises(CommandError):
            bring(content, "--replace", first)
    assert Judgment.objects.count() == 1


def test_the_page_lists_imports_and_undoes_one_once(bring, admin, project):
    url = f"/projects/p/import/{bring(json_lines([conversation(1)]))}/"
    assert all(f'href="{url}">Undo' in admin.get(page).text for page in ("/projects/p/", "/projects/p/import/"))
    assert "is undone" in admin.post(url, {"undo": ""}, follow=True).text
    assert "has been undone already" in admin.post(url, {"undo": ""}).text
    assert f'href="{url}">Undo' not in admin.get("/projects/p/").text


def test_nothing_is_undone_while_a_job_may_be_writing(bring, undo, project):
    bring(json_lines([conversation(1)]))
    project.jobs.create(kind="grade", title="Grade all")
    with pytest.raises(CommandError, match="“Grade all” is at work"):
        undo()


def test_an_unknown_import_is_refused_with_the_choices(bring, undo):
    with pytest.raises(CommandError, match="no import to undo"):
        undo()
    number = bring(json_lines([conversation(1)]))
    with pytest.raises(CommandError, match=rf"Choose from: {number} \(file\)"):
        undo(number + 1)
    assert undo("--list").endswith("\tin use\tfile\n")


def test_a_longer_sheet_rests_on_the_one_that_it_repeats(bring, undo):
    bring(json_lines([answered(1)]))
    first = bring(f"{HEADER}r1,Criterion 1.0,ann,yes\n")
    longer = bring(f"{HEADER}r1,Criterion 1.0,ann,yes\nr1,Criterion 1.1,ann,no\n")
    with pytest.raises(CommandError, match=f"import {longer}"):
        undo(first)


def test_undoing_an_addition_to_a_published_dataset_takes_its_new_version_too(bring, undo, admin):
    bring(json_lines([conversation(1)]))
    publish(admin)
    before = every_export()
    bring(json_lines([conversation(2)]))
    undo()
    assert every_export() == before


def test_a_run_whose_labels_were_replaced_is_kept_for_their_return(bring, undo, admin, project):
    for run in "ab":
        bring(json_lines([answered(1, completion_id=run)]), "--run", run)
    first = bring(f"{HEADER}a,Criterion 1.0,ann,yes\n")
    bring(f"{HEADER}b,Criterion 1.0,ann,no\n", "--replace", first)
    assert "have been replaced" in admin.get(f"/projects/p/import/{first}/").text
    assert "1 item with replaced labels" in admin.get(f"/projects/p/runs/{project.runs.get(name='a').pk}/manage/").text
