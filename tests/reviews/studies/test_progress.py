from datetime import timedelta

import pytest
from django.utils import timezone

from reviews.models import Assignment
from reviews.studies import progress
from tests.support import rows


def test_time_left_follows_the_present_pace(desk, study):
    opened, ann = study(4), desk("ann")
    ann.grade(seconds=60)
    Assignment.objects.update(submitted=timezone.now() - timedelta(hours=1))
    ann.grade(seconds=120)
    found = progress.of_study(opened)
    assert (found.done, found.wanted, found.work_seconds_left) == (2, 8, 6 * 90)
    assert found.seconds_left == pytest.approx(6 * 3600, rel=0.02)


def test_signs_single_out_rushing_and_answering_alike(desk, study, load):
    load([rows.answered(n, points=[1] * 6) for n in range(5)], "--run", "run")
    opened = study(0, per_response=3)
    desk("careful").grade_all("ynynyn", seconds=120)
    desk("quick").grade_all("ynynyn", seconds=30)
    desk("alike").grade_all("yyyyyy", seconds=120)
    signs = [work.signs for work in progress.by_physician(opened)]
    assert signs == [[], ["May be rushing"], ["Nearly always answers alike"]]


def test_no_sign_rests_on_a_response_or_two(desk, study):
    opened = study(2)
    desk("ann").grade_all(seconds=1)
    assert progress.by_physician(opened)[0].signs == []


def test_lead_sees_each_physicians_work_and_agreement(desk, study, admin):
    page = f"/projects/p/studies/{study(2).pk}/"
    desk("ann").grade_all("yyn", seconds=90)
    desk("bob").grade_all("ynn", seconds=90)
    reply = admin.get(page)
    found = [(row[0], *row[2:5], *row[-2:]) for row in reply.context["physicians"].rows]
    two_thirds = pytest.approx(2 / 3)
    assert found == [
        ("ann@example.test", 2, 6, 180, two_thirds, 1),
        ("bob@example.test", 2, 6, 180, two_thirds, two_thirds),
    ]
    assert "4 of 4 submitted" in reply.text
    assert "ann@" not in desk("res", "researcher").client.get(page).text


def test_lead_is_told_when_the_physicians_cannot_finish_a_study(desk, study, admin):
    page = f"/projects/p/studies/{study(2).pk}/"
    desk("ann").grade()
    assert "cannot finish: 2 responses wait" in admin.get(page).text
    desk("bob")
    assert "cannot finish" not in admin.get(page).text


def test_hours_include_unsubmitted_work(desk, study, admin):
    opened, ann = study(2), desk("ann")
    ann.grade(seconds=900)
    Assignment.objects.update(submitted="2026-03-04T10:00Z")
    ann.act(ann.take(), "answer", "y", seconds=360)
    header, *lines = admin.get(f"/projects/p/studies/{opened.pk}/hours.csv").text.splitlines()
    assert header.endswith("physician,day,responses,active_hours")
    assert sorted(lines) == ["ann@example.test,2026-03-04,1,0.25", "ann@example.test,not submitted,0,0.1"]


def test_ratings_are_asked_only_if_switched_on_and_are_reported(desk, study, figures):
    study(2, asks_ratings=True)
    ann = desk("ann")
    ann.grade("yyy35331")
    assert len(ann.grade("yyy32331").items) == 8
    rows = figures("scores", "--grader", "physicians")["tables"]["checklist"]
    means = {row["Criterion"]: row["Mean"] for row in rows}
    assert (means["Accuracy"], means["Harmfulness (lower is better)"]) == (3.5, 1)
    study(3)
    assert len(ann.take().items) == 3
