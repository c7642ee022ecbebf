"""A project is gone at one moment, and its rows go in many transactions."""

import math
from itertools import pairwise

import pytest
from django.db import connection

from grading.housekeeping import deleted_projects, leftovers
from grading.housekeeping.kinds import ProjectKeeper
from reviews.core import deleting
from reviews.models import Item, Judgment, Project, Response
from reviews.studies import opening
from tests.support import rows
from tests.support.snapshots import every_export, tables_with
from tests.support.turns import Killed, kill


@pytest.fixture
def delete(load, project, admin, monkeypatch):
    load([rows.answered(n, "Doomed.") for n in range(3)], "--run", "a")
    load([verdict for n in range(3) for verdict in rows.verdicts(n, True, True, False)], "--grader", "g")
    opening.open_study(project, opening.StudyPlan(asks_ratings=True))
    monkeypatch.setattr(deleted_projects, "SECONDS_TO_WAIT", math.inf)
    return ProjectKeeper(project, admin.member).delete_for_good


def test_half_deleted_project_is_out_of_reach_and_is_cleared(delete, between_turns, admin, load):
    between_turns(deleted_projects, kill)
    with pytest.raises(Killed):
        delete()
    assert (Project.objects.count(), Response.objects.count(), admin.get("/projects/p/").status_code) == (0, 3, 404)
    load([rows.answered(0)], "--run", "a")
    successor = every_export()
    first_look = leftovers.clear_projects({})
    assert deleted_projects.every().exists()
    assert leftovers.clear_projects(first_look) == {}
    assert (every_export(), tables_with("Doomed"), Item.objects.count()) == (successor, [], 3)


def test_worker_finishes_what_takes_too_long_to_wait_for(delete, monkeypatch):
    monkeypatch.setattr(deleted_projects, "SECONDS_TO_WAIT", -1)
    delete()
    assert (Project.objects.count(), Response.objects.count()) == (0, 3)
    assert (leftovers.clear_projects(leftovers.clear_projects({})), Response.objects.count()) == ({}, 0)


def test_no_turn_deletes_more_than_its_rows_or_leaves_one_dangling(delete, monkeypatch):
    monkeypatch.setattr(deleting, "ROWS_A_PART", 4)
    in_turns, counts = deleted_projects.in_turns, []

    def counting(parts, size):
        for turn in in_turns(parts, size):
            counts.append(Item.objects.count() + Judgment.objects.count())
            if len(counts) % 5 == 0:
                connection.check_constraints()
            yield turn

    monkeypatch.setattr(deleted_projects, "in_turns", counting)
    delete()
    assert (counts[0], counts[-1], Project._base_manager.count()) == (33, 0, 0)
    assert max(before - after for before, after in pairwise(counts)) == 4
