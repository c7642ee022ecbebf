"""What becomes of the responses that a screen holds when their study closes."""

import pytest

from reviews.models import Assignment, Case, Study
from tests.support.desk import counted


@pytest.fixture
def ann(desk, study):
    """She has one response on her screen, and the next fetched ahead."""
    study(2, per_response=1)
    ann = desk("ann")
    ann.shown = ann.take()
    ann.ahead = ann.take(ann.shown)
    ann.held = [ann.shown.assignment, ann.ahead.assignment]
    assert stopped(ann, ann.held) == []
    Study.objects.update(is_open=False)
    return ann


def stopped(physician, holding, begun=()):
    return physician.post("shown/", holding=holding, begun=begun).json()["stopped"]


def test_untouched_responses_are_released_and_a_late_answer_still_counts(ann, desk, project):
    assert stopped(desk("bob"), ann.held) == []
    assert stopped(ann, ann.held) == stopped(ann, ann.held) == ann.held
    assert Case.objects.filter(open_slots=1).count() == 2
    assert "That study has stopped" in ann.page("?from=stopped")
    assert "Too late to count" not in ann.page("submitted/")
    assert ann.act(ann.shown, "answer", "y")["state"] == "open"
    ann.act(ann.shown, "submit", "yyn")
    assert counted(project) == "yyn"


def test_a_response_with_an_answer_sent_or_unsent_is_kept(ann):
    ann.act(ann.shown, "answer", "y")
    assert stopped(ann, ann.held, begun=[ann.ahead.assignment]) == []
    assert Assignment.objects.filter(state="open").count() == 2
