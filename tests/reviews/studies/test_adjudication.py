import pytest
from django.utils import timezone

from reviews import judgments
from reviews.models import Assignment, Response
from reviews.studies import adjudication
from reviews.studies.adjudication import Dispute
from tests.support import rows


@pytest.fixture
def disputed(desk, study):
    """Two physicians differ on the second criterion, and both differ from the grader on the third."""
    study()
    ann, bob = desk("ann"), desk("bob")
    ann.grade("yyy", note="Ann's view")
    bob.grade("yny")
    return ann, bob


def test_one_grader_against_the_physicians_is_no_dispute_but_two_are(disputed, project, load):
    assert list(adjudication.disputes(project).values()) == [Dispute.PHYSICIANS]
    load(rows.verdicts(0, False, True, False), "--grader", "second")
    assert [kind for _, kind in sorted(adjudication.disputes(project).items())] == [Dispute.PHYSICIANS, Dispute.GRADERS]


def test_uninvolved_physician_decides_with_a_reason_and_no_figure_moves(disputed, desk, admin, project, figures):
    before = figures("agreement")
    assert "1 item sent" in admin.post("/projects/p/adjudication/", {"kind": "PHYSICIANS"}, follow=True).text
    assert [physician.take() for physician in disputed] == [None, None]
    cat = desk("cat")
    case = cat.take()
    assert len(case.items) == 1
    assert "Ann&#x27;s view" in cat.html
    assert "ann@" not in cat.html
    assert "Give a reason" in cat.act(case, "submit", "n", note=" ")["error"]
    cat.act(case, "submit", "n", note="It does not say so")
    assert judgments.adjudications(project).values_list("outcome", "note").get() == (0, "It does not say so")
    assert figures("agreement") == before
    assert "1 item decided" in admin.get("/projects/p/adjudication/").text


def test_dispute_is_sent_once(disputed, project):
    assert [adjudication.send(project, Dispute) for _ in range(2)] == [1, 0]


def test_author_does_not_adjudicate_their_own_response(disputed, desk, project):
    cat = desk("cat")
    Response.objects.update(author=cat.member.rater_id)
    adjudication.send(project, Dispute)
    assert cat.take() is None


def test_skipped_dispute_goes_to_someone_else(disputed, desk, project):
    adjudication.send(project, Dispute)
    cat = desk("cat")
    cat.act(cat.take(), "skip")
    assert (cat.take(), desk("dan").grade_all("y", note="Because")) == (None, ["r0"])


@pytest.mark.parametrize(("keys", "may"), [("", True), ("y", False)])
def test_physician_who_let_a_response_lapse_adjudicates_only_if_they_never_answered(desk, study, keys, may):
    study(adjudicates=True)
    cat = desk("cat")
    cat.act(cat.take(), "answer", keys)
    Assignment.objects.update(expires=timezone.now())
    desk("ann").grade("yyy")
    desk("bob").grade("nyy")
    assert bool(cat.take()) == may


def test_study_can_send_disputes_at_once_and_they_come_first(desk, study):
    study(3, adjudicates=True)
    case = desk("ann").grade("yyy")
    desk("bob").grade("nny")
    dispute = desk("cat").take()
    assert (dispute.response, dispute.items) == (case.response, case.items[:2])
