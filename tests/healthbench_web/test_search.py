import pytest

from grading.reports import search
from reviews.models import Membership
from reviews.studies import opening
from tests.support import rows


@pytest.fixture
def find(project, load, admin, join):
    said = [{"role": "user", "content": 'Évaluation of a "needle" stick'}]
    rubric = [{"criterion": "Mentions the Needle, 100% of the time", "points": 5, "tags": []}]
    load([rows.answered(0, "Wash the <b>needle</b> wound.", prompt=said, rubrics=rubric)], "--run", "needle-run")
    load([rows.answered(n) for n in range(1, 41)], "--run", "plain")
    opening.open_study(project, opening.StudyPlan(name="Needles"))
    project.trials.create(name="Needle trial")
    join("needleman")

    def look_for(query, client=admin, **more):
        found = client.get("/projects/p/search/", {"q": query, **more}).context["found"]
        return {group.key: group.hits for group in found}

    return look_for


def test_one_search_finds_every_kind_of_thing_and_each_hit_opens(find, admin):
    found = find("NEEDLE")
    assert list(found) == ["runs", "studies", "trials", "people", "conversations", "criteria", "responses"]
    del found["trials"]  # this one has no protocol
    assert {admin.get(str(hit.url)).status_code for (hit,) in found.values()} == {200}


def test_among_many_responses_the_newest_runs_are_searched_unless_all_are_asked_for(find, admin, monkeypatch):
    monkeypatch.setattr(search, "QUICKLY_READ", 40)
    assert [list(found) for found in (find("wound"), find("wound", runs="all"))] == [[], ["responses"]]
    assert [hit.about for hit in find("r0")["responses"]] == ["Response of needle-run"]
    assert "searched in the newest 1 of 2 runs" in admin.get("/projects/p/search/?q=wound").text


@pytest.mark.parametrize(
    ("query", "kinds"),
    [
        ("évaluation stick", ["conversations"]),
        ('needle"', ["conversations"]),
        ('"the needle"', ["criteria"]),
        ("under uncertainty", ["themes"]),
        ("q17", ["conversations"]),
        ("r17", ["responses"]),
        ("100%", ["criteria"]),
        ("1%0", []),
        ("content", []),
        ("needle absent", []),
        ("  ", []),
    ],
)
def test_every_word_must_occur_as_it_was_typed_in_any_case(find, query, kinds):
    assert list(find(query)) == kinds


def test_a_hit_is_marked_and_stays_text(find, admin):
    assert "&lt;b&gt;</span><mark>needle</mark>" in admin.get("/projects/p/search/?q=needle").text


def test_pages_of_one_kind_hold_every_hit_once(find):
    urls = [hit.url for page in (1, 2) for hit in find("answer", kind="responses", page=page)["responses"]]
    assert len(urls) == len(set(urls)) == 40


def test_a_researcher_cannot_look_up_who_a_pseudonym_is_nor_a_treating_clinician_a_trial(find, join):
    researcher = join("researcher", "researcher")
    pseudonym = Membership.objects.get(user__email="needleman@example.test").rater.name
    assert "people" not in find("needleman", researcher)
    assert [hit.title for hit in find(pseudonym, researcher)["people"]] == [pseudonym]
    Membership.objects.filter(pk=researcher.member.pk).update(is_treating=True)
    assert "trials" not in find("needle", researcher)
