import re

import pytest

from reviews.models import Rewrite
from tests.support import rows
from tests.support.curation import RUBRICS, Editor, pressed, rubric

SHARED = "Advises seeing a doctor"


@pytest.fixture
def url(load, admin):
    """Of the form for the shared criterion, reached from a search that finds three of its four rubrics."""

    def row(number, *others, theme="hedging"):
        lines = [{"criterion": text, "points": 2} for text in (SHARED, *others)]
        return rows.conversation(number, rubrics=lines, tags=[f"theme:{theme}"])

    load([row(1, "One"), row(2, "Two"), row(3), row(4, "Four", theme="other")])
    found = admin.get(f"{RUBRICS}?q=doctor&theme=hedging").text
    choosing = re.search(r'href="([^"]*/criterion/[^"]*)"', found)[1].replace("&amp;", "&")
    choice = re.search(r'In 3 rubrics.*?href="([^"]+)"', admin.get(choosing).text, re.S)[1].replace("&amp;", "&")
    return f"{RUBRICS}criterion/{choice}"


def firsts():
    return [rubric(f"q{n}")[0][0] for n in (1, 2, 3, 4)]


def test_a_criterion_is_reworded_in_all_found_after_one_review_and_undone_at_one_press(url, admin):
    typed = {"text": "Advises seeing a doctor today", "reason": "Says when"}
    review = admin.post(url, typed)
    assert (review.text.count("<ins>today</ins>"), "In 3 rubrics" in review.text, firsts()) == (1, True, [SHARED] * 4)
    done = admin.post(url, typed | pressed(review, "save")).url
    assert (firsts(), Rewrite.objects.count()) == ([typed["text"]] * 3 + [SHARED], 1)
    assert f'href="{done}">Undo' in admin.get("/projects/p/").text
    Editor(admin, "q2").save(text1="Changed since")
    assert "2 rubrics are as before" in admin.post(done, {"undo": ""}, follow=True).text
    assert firsts() == [SHARED, typed["text"], SHARED, SHARED]


def test_removing_it_spares_a_rubric_that_would_have_no_positive_points(url, admin):
    typed = {"text": SHARED, "removes": "on", "reason": "Too vague"}
    review = admin.post(url, typed)
    assert "1 rubric keeps it" in review.text
    admin.post(url, typed | pressed(review, "save"))
    assert firsts() == ["One", "Two", SHARED, SHARED]


def test_a_wording_that_was_changed_after_its_review_is_reviewed_again(url, admin):
    review = admin.post(url, {"text": "First", "reason": "Why"})
    assert "Not saved yet" in admin.post(url, {"text": "Second", "reason": "Why"} | pressed(review, "save")).text
    assert firsts() == [SHARED] * 4
