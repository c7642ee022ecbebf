"""A large study opens or goes at one moment, whatever happens while its cases are written."""

import pytest

from grading.housekeeping import leftovers
from grading.housekeeping.kinds import RunKeeper, StudyKeeper
from reviews.core.errors import UserError
from reviews.models import Assignment, Case, Study
from reviews.studies import detached_studies, opening
from tests.support import rows
from tests.support.desk import Desk
from tests.support.snapshots import every_export
from tests.support.turns import Killed, kill


@pytest.fixture
def open_study(load, project, monkeypatch):
    load([rows.answered(n) for n in range(3)], "--run", "a")
    monkeypatch.setattr(opening, "MOST_AT_ONCE", 2)
    return lambda **plan: opening.open_study(project, opening.StudyPlan(**plan))


def cases_of(study):
    return list(study.cases.order_by("position").values_list("position", "response", "slots", "open_slots"))


def test_study_is_the_same_in_turns_as_at_once(open_study, between_turns, project, join, monkeypatch):
    between_turns(detached_studies, project.bump_revision)
    in_turns = open_study(name="In turns", seed=1, asks_ratings=True)
    monkeypatch.setattr(opening, "MOST_AT_ONCE", 3)
    assert project.studies.get(is_open=True).cases.first().items().count() == 8
    assert cases_of(in_turns) == cases_of(open_study(name="At once", seed=1))
    assert len(Desk(join("ann")).grade_all(level=1)) == 3


def test_half_opened_study_shows_nowhere_and_is_cleared(open_study, between_turns, join):
    ann, before = Desk(join("ann")), every_export()
    between_turns(detached_studies, kill)
    with pytest.raises(Killed):
        open_study()
    assert (Case.objects.count(), every_export(), bool(ann.take())) == (1, before, False)
    first_look = leftovers.clear_studies({})
    assert Study.objects.exists()
    assert (leftovers.clear_studies(first_look), Study.objects.count(), Case.objects.count()) == ({}, 0, 0)


def test_plan_that_is_opened_twice_at_once_makes_one_study(open_study, between_turns):
    between_turns(detached_studies, open_study)
    assert (open_study(), Case.objects.count()) == (Study.objects.get(), 3)


@pytest.mark.parametrize("change", ["delete", "archive"])
def test_study_whose_responses_go_meanwhile_is_not_opened(open_study, between_turns, load, project, admin, change):
    load([rows.answered(0, "Another.", completion_id="b0")], "--run", "b")
    keeper = RunKeeper(project.runs.get(name="a"), admin.member)
    between_turns(detached_studies, keeper.delete_for_good if change == "delete" else lambda: keeper.set_archived(True))
    with pytest.raises(UserError, match="changed meanwhile"):
        open_study()
    assert (Study.objects.count(), Case.objects.count()) == (0, 0)


def test_half_deleted_study_is_gone_with_its_leases(open_study, between_turns, admin, join):
    ann, before = Desk(join("ann")), every_export()
    study = open_study()
    ann.take()
    between_turns(detached_studies, kill)
    with pytest.raises(Killed):
        StudyKeeper(study, admin.member).delete_for_good()
    assert (every_export(), Assignment.objects.count(), bool(ann.take())) == (before, 0, False)
    assert leftovers.clear_studies(leftovers.clear_studies({})) == {}
