"""A criterion joins or leaves a checklist at one moment, whatever happens while its items are written."""

import pytest
from django.db import connection

from grading.graders import definitions, grading
from grading.housekeeping import leftovers
from grading.jobs import control, worker
from reviews import judgments
from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.core.records import RubricLine
from reviews.curation import carrying
from reviews.datasets import checklists, hidden_lines
from reviews.datasets.starters import FIVE_DIMENSIONS
from reviews.models import Criterion, HiddenLine, Item, Judgment, Origin, Response
from reviews.studies import opening
from tests.support import rows
from tests.support.curation import Editor
from tests.support.desk import Desk
from tests.support.grading import right
from tests.support.snapshots import every_export
from tests.support.turns import Killed, kill

TONE = RubricLine("How kind is it?", 0, (), "1-3", "Tone")


@pytest.fixture
def save(load, project, admin):
    load([rows.answered(n) for n in range(3)], "--run", "a")

    def run(*lines):
        dataset = project.datasets.latest("pk")
        return checklists.save(dataset, lines, seen=checklists.fingerprint(dataset), actor=admin.member.user)

    return run


def asked(dataset):
    """How many items each line of its checklist has."""
    return [Item.objects.filter(rubric_item=line).count() for line in dataset.checklist.order_by("position")]


def clear_leftovers():
    assert leftovers.clear_lines(leftovers.clear_lines({})) == {}
    connection.check_constraints()


def test_half_added_criterion_shows_nowhere_and_is_cleared(save, between_turns, project, admin, model_server):
    pages = "search/?q=kind", f"responses/{Response.objects.earliest('pk').pk}/"
    before = every_export()
    between_turns(hidden_lines, kill)
    with pytest.raises(Killed):
        save(TONE)
    assert (Item._base_manager.count(), Item.objects.count()) == (10, 9)
    assert every_export() == before
    for page in pages:
        reply = admin.get(f"/projects/p/{page}")
        assert (reply.status_code, "How kind" in reply.text.replace("<mark>", "")) == (200, False)
    model_server.answer = right
    grader = definitions.define(project, "live", {"model": "m"})
    worker.work(control.start(project, grading.spec_for(grader, grading.GradeOptions())).pk)
    assert len(model_server.received) == 9
    clear_leftovers()
    assert (Item._base_manager.count(), Criterion.objects.count(), Judgment.objects.count()) == (9, 9, 9)


def test_saving_again_after_a_kill_gives_each_response_one_item(save, between_turns):
    between_turns(hidden_lines, kill)
    with pytest.raises(Killed):
        save(TONE)
    assert (asked(save(TONE)), Item._base_manager.count(), HiddenLine.objects.count()) == ([3], 12, 0)
    assert Criterion.objects.get(origin=Origin.EDITOR).name == "Tone"


def test_of_two_saves_at_once_one_takes_effect(save, between_turns, project):
    between_turns(hidden_lines, lambda: save(TONE))
    with pytest.raises(UserError, match="came between"):
        save(TONE)
    assert (asked(project.datasets.get()), Item._base_manager.count()) == ([3], 12)


def test_run_that_arrives_meanwhile_gets_its_items_too(save, between_turns, project, admin):
    Editor(admin, "q1").save(text0="Other")
    first, second = project.datasets.order_by("pk")
    carrying.carry(project.runs.get(), second)
    later = project.runs.create(name="later", dataset=second)
    answer = {"conversation": project.conversations.earliest("pk"), "completion_id": "x", "text": "Late."}
    between_turns(hidden_lines, lambda: later.responses.create(**answer))
    assert (asked(save(TONE)), asked(first)) == ([4], [])


def test_import_goes_before_a_criterion_that_is_being_added(save, between_turns, load):
    labels = [rows.labelled(0, {"p1": 1}, rubric="Is it short?", category=None)]
    between_turns(hidden_lines, lambda: load(labels))
    short = RubricLine("Is it short?", 0, (), "", "Length")
    with pytest.raises(UserError, match="came between"):
        save(short)
    assert (asked(save(short)), Judgment.objects.get().item.rubric_item.line) == ([3], short)


def test_ratings_that_are_given_meanwhile_become_the_checklists(save, between_turns, project, join):
    def rate():
        opening.open_study(project, opening.StudyPlan(asks_ratings=True, per_response=1))
        Desk(join("ann")).grade_all(level=2)

    between_turns(hidden_lines, rate)
    dataset = save(*FIVE_DIMENSIONS)
    assert (asked(dataset), Judgment.objects.filter(item__rubric_item__dataset=dataset).count()) == ([3] * 5, 15)


def test_case_that_is_begun_before_or_meanwhile_asks_what_it_asked(save, between_turns, project, join):
    opening.open_study(project, opening.StudyPlan(per_response=2))
    ann = Desk(join("ann"))
    ann.grade()
    between_turns(hidden_lines, ann.take)
    save(TONE)
    assert [case.items().count() for case in project.studies.get().cases.order_by("position")] == [3, 3, 4]


def test_half_deleted_criterion_is_gone_and_takes_no_verdict(save, between_turns, project, model_server):
    save(TONE)
    grader = definitions.define(project, "live", {"model": "m"})
    last = Item.objects.latest("pk").pk
    between_turns(hidden_lines, kill)
    with pytest.raises(Killed):
        save()
    judgments.add_verdicts({grader.pk: {last: (1, "")}})
    assert (Item._base_manager.count(), Item.objects.count(), Judgment.objects.count()) == (11, 9, 0)
    assert not checklists.ratings(project).exists()
    half_deleted = every_export()
    clear_leftovers()
    assert (every_export(), Item._base_manager.count()) == (half_deleted, 9)


def test_criterion_that_is_judged_at_the_last_moment_keeps_its_version(save, project, model_server, monkeypatch):
    first = save(TONE)
    grader, check = definitions.define(project, "live", {"model": "m"}), checklists.why_new_version
    item = Item.objects.latest("pk").pk

    def judge_then_check(dataset, lines, after=None):
        if after is not None:
            judgments.add_verdicts({grader.pk: {item: (1, "")}})
        return check(dataset, lines, after=after)

    monkeypatch.setattr(checklists, "why_new_version", judge_then_check)
    second = save(TONE._replace(criterion="How warm is it?"))
    assert (second.version, asked(second), asked(first), Judgment.objects.count()) == (2, [0], [3], 1)
    assert Item._base_manager.count() == 12


def test_line_that_waits_for_an_earlier_attempt_to_go_is_not_taken_for_stalled(save, between_turns, monkeypatch):
    between_turns(hidden_lines, kill)
    with pytest.raises(Killed):
        save(TONE)

    def in_turns(values, _size):
        monkeypatch.setattr(hidden_lines, "in_turns", bulk.chunks)
        first_look = leftovers.clear_lines({})
        yield values
        leftovers.clear_lines(first_look)

    monkeypatch.setattr(hidden_lines, "in_turns", in_turns)
    assert asked(save(TONE)) == [3]
