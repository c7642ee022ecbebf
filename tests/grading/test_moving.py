import re
from contextlib import suppress

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import connection, transaction
from django.test import Client
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from grading import demo
from grading.graders import definitions
from grading.models import Grader
from grading.moving.tables import TABLES
from healthbench_web.accounts import links
from healthbench_web.accounts.models import User
from reviews.models import Project
from reviews.studies import opening
from tests.support import rows
from tests.support.desk import Desk
from tests.support.files import json_lines
from tests.support.overlapping import files
from tests.support.reports import every_report
from tests.support.snapshots import every_export

STAYS_BEHIND = {
    *("Project", "Token", "Overwritten", "JobChunk", "RemoteBatch", "Drafter", "Draft", "Chat"),
    *("Fact", "Erased", "Access", "ProposalVerdict", "HiddenLine"),
}


@pytest.fixture
def move(command, tmp_path):
    def run(slug="p", to="copy", change=lambda text: text):
        path = tmp_path / "project.jsonl"
        command("export_data", "--project", slug, "--kind", "project", "--output", path)
        path.write_text(change(path.read_text()))
        return command("import_data", path, "--project", to)

    return run


@pytest.fixture
def owner(db):
    client = Client()
    client.force_login(links.site_owner())
    return client


def test_every_table_is_either_moved_or_known_to_stay_behind():
    ours = (apps.get_app_config(app).get_models(include_auto_created=True) for app in ("reviews", "grading", "trials"))
    every = {model.__name__ for models in ours for model in models}
    assert every - {table.model.__name__ for table in TABLES} == STAYS_BEHIND | {"Image"}  # which moves in its message


def test_the_demo_gives_every_report_again_after_a_move(move, owner, command):
    project = demo.load(links.site_owner())
    command(
        "set_aside", "--project", "demo", "--physician", project.raters.physicians().first().name, "--reason", "Why"
    )
    move("demo")
    connection.check_constraints()
    before, after = (every_report(lambda path: owner.get(path).text, slug) for slug in ("demo", "copy"))
    assert len(before) > 20
    assert after == before


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(files(), min_size=1, max_size=5), st.lists(st.text("ynu", min_size=5, max_size=5), max_size=2))
def test_any_project_is_the_same_after_a_move(bring, move, join, project, owner, some, answers):
    with transaction.atomic():
        bring(json_lines([rows.answered(5)]), "--run", "first")
        for content, options in some:
            with suppress(CommandError):
                bring(content, *options)
        opening.open_study(project, opening.StudyPlan(asks_ratings=True))
        for n, keys in enumerate(answers):
            Desk(join(f"simulated-{n}")).grade_all(keys, level=n + 1)
        move()
        before, after = (every_export(slug) for slug in ("p", "copy"))
        alike = [key for key in before if key[0] not in ("history", "project")]  # those have ids, and the move itself
        assert [after[key] for key in alike] == [before[key] for key in alike]
        transaction.set_rollback(True)


@pytest.fixture
def studied(project, load, join, command, tmp_path):
    load([rows.answered(1)], "--run", "run")
    (tmp_path / "Named Person.csv").write_text(
        "completion_id,criterion,physician,label\nr1,Criterion 1.0,Named Person,yes\n"
    )
    command("import_data", tmp_path / "Named Person.csv", "--project", "p")
    ann = Desk(join("ann"))
    opening.open_study(project, opening.StudyPlan(physician="ann@example.test"))
    ann.grade()
    return ann


def test_the_file_names_nobody(studied, command):
    text = command("export_data", "--project", "p", "--kind", "project")
    assert (str(studied.member.rater) in text, "example.test" in text, "Named Person" in text) == (True, False, False)


def test_a_physician_goes_on_once_an_admin_gives_their_address(studied, move, owner):
    studied.member.project.members.update(is_treating=True)
    move()
    seat = Project.objects.get(slug="copy").members.get()
    assert seat.is_treating
    assert f"{seat.rater} (no address yet)" in owner.get("/projects/copy/members/").text
    User.objects.update(is_verified=True)  # no admin has held a link of hers, so she has nothing to confirm
    owner.post(f"/projects/copy/members/{seat.pk}/", {"readdress": "", "email": "ann@example.test"})
    studied.client.force_login(links.account("ann@example.test"))
    assert "Question 1?" in studied.client.get("/projects/copy/review/submitted/").text


def test_it_imports_once_only_into_an_empty_project_and_can_be_undone(studied, move, command, tmp_path):
    with pytest.raises(CommandError, match="has data already"):
        move(to="p")
    move()
    assert "nothing new" in command("import_data", tmp_path / "project.jsonl", "--project", "copy")
    command("undo_import", "--project", "copy")
    connection.check_constraints()
    copy = Project.objects.get(slug="copy")
    assert [table.name for table in TABLES if table.rows(copy).exists()] == []
    assert "added 1 dataset version" in move()


def test_later_work_keeps_a_moved_project_from_being_undone(studied, move, command, load):
    move()
    opening.open_study(Project.objects.get(slug="copy"), opening.StudyPlan(name="Later"))
    copy = Project.objects.get(slug="copy")
    copy.library.create(theme="a", category="b", name="c", criterion=copy.criteria.first())
    with pytest.raises(CommandError, match="1 consensus criterion since; 1 study since"):
        command("undo_import", "--project", "copy")


DAMAGE = {
    "rows where its header says": lambda text: text[: text.rindex("\n", 0, -1) + 1],
    "do not fit together": lambda text: text.replace('"grader":null', '"grader":0', 1),
    "later release": lambda text: text.replace('project":1', 'project":2', 1),
    r"line \d+: messages": lambda text: text.replace('[{"role":"user","content":"Question 1?"}]', '[{"role":7}]'),
    r"line \d+: rater: Input should be less": lambda text: re.sub(r'\[0(,"physician",true)', r"[99\1", text),
    "knows no column “by_operator”": lambda text: text.replace('["rater","config"', '["rater","by_operator","config"'),
}


@pytest.mark.parametrize("said", DAMAGE)
def test_a_damaged_file_is_refused_and_leaves_nothing(studied, move, said):
    damage = DAMAGE[said]
    with pytest.raises(CommandError, match=said):
        move(change=lambda text: damage(text.replace('[1,"physician",true', '[0,"physician",true')))
    assert not Project.objects.filter(slug="copy").exists()


def test_blank_lines_and_a_missing_last_line_end_change_nothing(studied, move, project):
    move(change=lambda text: text.replace("\n", "\r\n \r\n").rstrip())
    assert Project.objects.get(slug="copy").studies.count() == project.studies.count() > 0


def test_a_file_grants_no_server_and_brings_no_markup(studied, move, project, admin, owner):
    definitions.define(project, "g", {"model": "m", "base_url": "http://127.0.0.1:9/v1"}, by_operator=True)
    project.frozen_reports.create(author=admin.member.user, name="Saved", outputs={"html": "Kept"})
    move(change=lambda text: text.replace('{"html":"Kept"}', '{"html":"Kept","page":"<script>"}'))
    copy = Project.objects.get(slug="copy")
    url = f"/projects/copy/agreement/frozen/{copy.frozen_reports.get().pk}/"
    assert (copy.frozen_reports.get().outputs, "on another site" in owner.get(url).text) == ({"html": "Kept"}, True)
    assert not Grader.objects.get(rater__project=copy).by_operator


def test_only_an_admin_exports_a_whole_project(studied, join, admin):
    statuses = [
        one.post("/projects/p/export/", {"kind": "project"}).streaming for one in (join("res", "researcher"), admin)
    ]
    assert statuses == [False, True]
