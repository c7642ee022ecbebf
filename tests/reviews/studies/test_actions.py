import pytest

from reviews.models import Assignment, Flag, Judgment
from reviews.studies import actions
from tests.support import rows
from tests.support.desk import counted


@pytest.fixture
def ann(desk, study):
    study(2)
    return desk("ann")


def stored():
    return Judgment.objects.exclude(assignment=None).order_by("pk")


def test_each_answer_is_stored_as_given_and_counts_once_submitted(ann, project):
    case = ann.take()
    ann.act(case, "answer", "yn")
    assert list(stored().values_list("outcome", flat=True)) == [1, 0]
    assert counted(project) == ""
    assert ann.act(case, "submit", "yny")["state"] == "submitted"
    assert (counted(project), stored().count()) == ("yny", 3)


@pytest.mark.parametrize("kind", ["answer", "submit", "flag"])
def test_action_sent_twice_is_applied_once(ann, kind):
    case = ann.take()
    first, second = (ann.act(case, kind, "yny", id="same", seconds=5) for _ in range(2))
    assert first == second
    assert (stored().count(), Flag.objects.count()) == ((0, 1) if kind == "flag" else (3, 0))
    assert Assignment.objects.get().active_seconds == 5


def test_late_copy_of_an_answer_does_not_undo_its_correction(ann, project):
    case = ann.take()
    ann.act(case, "answer", "y", id="early")
    ann.act(case, "submit", "nnn")
    ann.act(case, "answer", "y", id="early")
    assert counted(project) == "nnn"


def test_submitting_again_from_a_second_tab_adds_nothing(ann, project):
    case = ann.grade("yny")
    ann.act(case, "submit", "yny")
    ann.act(case, "answer", "-")
    assert (counted(project), stored().count()) == ("yny", 3)


def test_incomplete_submission_is_refused(ann):
    assert "Every criterion" in ann.act(ann.take(), "submit", "yn")["error"]
    assert Assignment.objects.get().state == "open"


def test_cannot_judge_is_stored_with_its_reason_and_is_no_label(ann, project):
    case = ann.take()
    unsure = {"item": case.items[2], "outcome": 100, "reason": "unclear", "note": "a\0b", "evidence": "Answer"}
    ann.act(case, "answer", answers=[unsure])
    ann.act(case, "submit", "yn")
    assert counted(project) == "yn"
    assert stored().values_list("reason", "note", "evidence").first() == ("unclear", "a\ufffdb", "Answer")


def test_unreadable_action_does_not_hold_up_those_behind_it(ann):
    case = ann.take()
    good = {
        "id": "b",
        "assignment": case.assignment,
        "kind": "answer",
        "answers": [{"item": case.items[0], "outcome": 1}],
    }
    results = ann.post("sync/", actions=[good | {"id": "a", "seconds": -1}, good]).json()
    assert "not saved" in results["a"]["error"]
    assert (results["b"]["error"], stored().count()) == ("", 1)


@pytest.mark.parametrize("message", [{}, {"actions": "x"}, {"actions": [1]}, {"holding": [2**70]}])
def test_malformed_request_is_refused(ann, message):
    assert {ann.post(path, **message).status_code for path in ("sync/", "next/")} == {400}


def test_criterion_of_another_response_is_refused(ann):
    case = ann.take()
    other = ann.take(case).items[0]
    assert "not part" in ann.act(case, "answer", answers=[{"item": other, "outcome": 1}])["error"]
    assert "not part" in ann.act(case, "flag", item=other)["error"]
    assert not stored()


def test_colleague_can_neither_change_nor_reopen_a_submission(ann, desk, project):
    case, bob = ann.grade("yyy"), desk("bob")
    assert "not assigned to you" in bob.act(case, "submit", "nnn")["error"]
    assert bob.client.get(f"{bob.url}submitted/{case.assignment}/").status_code == 404
    assert counted(project) == "yyy"


def test_page_left_open_by_a_colleague_is_told_to_keep_its_answers(ann, desk):
    assert desk("bob").post("sync/", actions=[], member=ann.member.pk).status_code == 401


def test_researcher_who_is_no_physician_cannot_grade(ann, desk):
    researcher = desk("res", "researcher")
    assert "Grading is for the project" in researcher.page()
    assert researcher.post("next/", holding=[]).status_code == 403


def test_flag_reaches_the_admins_until_dealt_with(ann, admin):
    case = ann.take()
    ann.act(case, "flag", item=case.items[1], note="Dose is <b>wrong</b>")
    assert Flag.objects.get().criterion.text.endswith(".1")
    assert "Dose is &lt;b&gt;wrong" in admin.get("/projects/p/flags/").text
    assert "Nothing is flagged" in admin.post("/projects/p/flags/", {"flag": Flag.objects.get().pk}, follow=True).text


def test_one_action_cannot_claim_a_day_of_work(ann):
    ann.grade(seconds=86400)
    assert Assignment.objects.get().active_seconds == actions.MAX_ACTIVE_SECONDS


def test_requests_cost_the_same_queries_for_any_rubric(desk, study, load, django_assert_max_num_queries):
    load([rows.answered(0, points=[1] * 48)], "--run", "run")
    study(0, mode="compare")
    ann = desk("ann")
    with django_assert_max_num_queries(18):
        case = ann.take()
    with django_assert_max_num_queries(20):
        assert ann.act(case, "submit", "y" * 48)["state"] == "submitted"
