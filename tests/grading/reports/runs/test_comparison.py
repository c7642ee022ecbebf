"""With criteria worth 5, 3 and −4: yyn scores 1, ynn 5/8, yyy 1/2, nyn 3/8, nnn 0 and nny −1/2."""

import pytest

from reviews.models import Exposure
from tests.support import rows

pytestmark = pytest.mark.usefixtures("dataset")


def test_the_difference_and_win_rates_cover_every_pair_on_the_shared_conversations(add_run, report, table):
    a, b = add_run("a", "yyn/nnn ynn yyn"), add_run("b", "nyn/yyn nnn y.n", length=1799)
    b.responses.filter(conversation__prompt_id="q1").update(length=1800)
    found = report("compare/", a=a.pk, b=b.pk)
    assert found["conversations"] == 2
    assert found["difference"] == pytest.approx((13 / 8 - 11 / 8) / 3)
    # Of five pairs, two are won, two lost and one tied. Only one pair, a win, is close in length.
    assert (found["win_rate"]["value"], found["length_controlled_win_rate"]["value"]) == (0.5, 1)
    assert table("compare/", "difference", "Difference", a=b.pk, b=a.pk) == [[-0.0833], [-0.0833]]
    assert table("compare/", "unranked", "Run", "Incomplete", a=a.pk, b=b.pk) == [["b", 1]]


def test_pairing_shows_a_steady_gap_that_the_runs_own_intervals_hide(add_run, load, admin, report):
    load([rows.conversation(n) for n in range(3, 10)])
    add_run("worse", "nnn ynn " * 5)
    add_run("better", "nyn yyn " * 5)
    low, high = report("compare/")["interval"]
    assert low < -0.375 < high < 0
    assert "better scores higher" in admin.get("/projects/p/runs/compare/").text


def test_runs_on_different_rubrics_are_not_compared(add_run, load, admin):
    load([rows.conversation(0, points=[1, 1, 1])], "--dataset", "other")
    add_run("a", "yyn yyn yyn")
    add_run("b", "yyn", dataset="other")
    page = admin.get("/projects/p/runs/compare/").text
    assert "two different runs on the same criteria" in page
    assert "Second run" in page


def test_the_criteria_that_moved_most_points_lead_to_both_responses(add_run, table, admin, project):
    a, b = add_run("a", "yyn ynn/yyn yyn", text="From A"), add_run("b", "yyy ynn nyn", text="From B")
    assert table("compare/changes/", "changes", "Criterion", "Met by the first", "Points gained by the first") == [
        ["Criterion 2.0", 1, 5],
        ["Criterion 0.2", 0, 4],
        ["Criterion 1.1", 0.5, 1.5],
    ]
    assert Exposure.objects.filter(rater=admin.member.rater).count() == 7
    conversation = project.conversations.get(prompt_id="q1")
    page = admin.get(f"/projects/p/runs/compare/{conversation.pk}/", {"a": a.pk, "b": b.pk, "page": 2}).text
    assert [t for t in ("From A", "From B", "score 1.000", "score 0.625", "Why 1.1") if t not in page] == []
