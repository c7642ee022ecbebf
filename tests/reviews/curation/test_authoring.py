import pytest

from reviews.curation.authoring import REVIEW, VET, WRITE
from reviews.models import Status
from tests.support.curation import ACCEPT, RUBRICS, VETTED, admit, do, picture, propose, rubric, submit, take

SENT_BACK = {"decision": "reject", "reason": "Too vague"}


@pytest.fixture
def vetted(project, join):
    draft = propose(project)
    do(join("vetter"), VET, **VETTED)
    return draft


def test_a_conversation_joins_its_dataset_only_after_a_second_physicians_review(project, join, admin):
    draft, first, second = propose(project, source="From the query: rash"), join("first"), join("second")
    do(first, VET, turn0="Is this rash on my arm serious?", **VETTED)
    do(first, WRITE, text0="Asks about fever.", points0="7")
    assert (take(first), project.datasets.count()) == (None, 0)
    do(second, REVIEW, text1="Advises waiting.", points1="-5", **ACCEPT)
    assert rubric(draft.prompt_id) == [("Asks about fever.", 7), ("Advises waiting.", -5)]
    page = admin.get(f"{RUBRICS}{draft.pk}/").text
    for shown in (
        "on my arm",
        "From the query: rash",
        "Model-drafted, accepted by first@example.test",
        "Physician-written (first@example.test), accepted by second@example.test",
        "Physician-written (second@example.test)</p>",
    ):
        assert shown in page


def test_accepting_needs_all_three_points_and_rejecting_a_reason(project, join):
    draft, physician = propose(project), join("a")
    task = take(physician)
    assert "confirm all three points" in submit(physician, task, realistic="on", **ACCEPT).text
    assert "Say why you reject it" in submit(physician, task, decision="reject").text
    do(physician, VET, **SENT_BACK)
    draft.refresh_from_db()
    assert (draft.status, take(physician)) == (Status.REJECTED, None)


def test_an_image_is_asked_for_again_when_the_form_comes_back(project, join):
    propose(project)
    physician = join("a")
    assert "Choose the image again" in submit(physician, take(physician), image=picture(), **ACCEPT).text


def test_a_written_rubric_needs_positive_points(vetted, join):
    writer = join("writer")
    assert "needs a criterion with positive points" in submit(writer, take(writer), text0="Errs.", points0="-3").text


def test_two_physicians_can_send_an_unchanged_rubric_back_and_forth(vetted, join):
    writer, reviewer = join("writer"), join("reviewer")
    for _ in range(2):
        do(writer, WRITE, text0="Asks about fever.", points0="7")
        do(reviewer, REVIEW, **SENT_BACK)
        assert take(reviewer) is None
    admit(writer, reviewer)
    assert rubric(vetted.prompt_id) == [("Asks about fever.", 7)]


def test_a_returned_rubric_keeps_the_reviewers_edits_and_none_of_its_writers_reviews_it(vetted, join):
    first, reviewer, second = join("first"), join("reviewer"), join("second")
    do(first, WRITE, text0="Asks.", points0="7")
    do(reviewer, REVIEW, text1="Names meningitis.", points1="9", **SENT_BACK)
    do(second, WRITE)
    assert (take(first), take(second)) == (None, None)
    do(reviewer, REVIEW, **ACCEPT)
    assert rubric(vetted.prompt_id) == [("Asks.", 7), ("Names meningitis.", 9)]
