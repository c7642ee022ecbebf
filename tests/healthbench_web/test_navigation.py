import html
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from reviews.datasets import versions
from tests.support import rows

P = "/projects/p/"


def links(page, kind):
    listed = re.search(rf'<nav class="{kind}".*?</nav>', page.text, re.S)
    found = re.findall(r'<a href="([^"]+)"[^>]*>([^<]+)</a>', listed[0] if listed else "")
    return {html.unescape(label): html.unescape(url) for url, label in found}


@pytest.fixture
def graded(project, load):
    """Two runs with all their verdicts, of which the first has labels. `hard` has the first conversation alone."""
    for run, prefix, met in ("a", "r", True), ("b", "s", False):
        load([rows.answered(n, f"By {run}", completion_id=f"{prefix}{n}") for n in range(2)], "--run", run)
        given = [v | {"completion_id": f"{prefix}{n}"} for n in range(2) for v in rows.verdicts(n, bool(n), met, False)]
        load(given, "--grader", "g")
    load([rows.labelled(n, {"simulated-a": n, "simulated-b": n}, completion="By a") for n in range(2)])
    versions.make_hard_subset(
        project.datasets.get(), "hard", [project.conversations.get(prompt_id="q0").pk], actor=None
    )


def test_each_role_sees_its_own_areas(join):
    areas = ["Overview", "Agreement", "Scores", "Studies", "Data", "Models", "Settings"]
    assert list(links(join("ann").get(P), "areas")) == ["Home", "Grade", "My work"]
    for role, settings in ("researcher", "tokens/"), ("admin", "settings/"):
        found = links(join(role, role).get(P), "areas")
        assert (list(found), found["Settings"]) == (areas, P + settings)


def test_trials_are_an_area_only_where_there_is_one(admin, project):
    assert "Silent trials" in links(admin.get(f"{P}studies/"), "tabs")
    project.trials.create(name="t")
    project.bump_revision()
    page = admin.get(f"{P}studies/")
    assert ("Trials" in links(page, "areas"), "Silent trials" in links(page, "tabs")) == (True, False)


@pytest.mark.parametrize("page", ["agreement/", "runs/", "rubrics/", "jobs/"])
def test_an_empty_page_has_no_filter_and_no_tab_with_nothing_behind_it(admin, page):
    reply = admin.get(P + page)
    assert 'id="filters"' not in reply.text
    assert not {"Disagreements", "Charts", "Rewrites", "New run"} & set(links(reply, "tabs"))


@pytest.mark.parametrize("role", ["researcher", "admin"])
def test_every_tab_on_offer_opens(graded, join, role):
    client = join(role, role)
    areas = links(client.get(P), "areas").values()
    tabs = {url for area in areas for url in links(client.get(area), "tabs").values()}
    assert len(tabs) > 20
    assert {client.get(url).status_code for url in tabs} == {200}


@pytest.mark.parametrize(
    ("start", "chosen"),
    [
        ("agreement/", {"grader": "g@1", "by": "axis", "criteria": "all", "theme": "hedging"}),
        ("runs/", {"grader": "g@1", "dataset": "hard@1", "by": "axis"}),
    ],
)
def test_choices_survive_a_walk_through_every_tab(graded, admin, start, chosen):
    page = admin.get(P + start, chosen)
    for label in links(page, "tabs"):
        url = links(page, "tabs")[label]
        assert {name: parse_qs(urlsplit(url).query)[name][0] for name in chosen} == chosen
        page = admin.get(url)
    other = links(page, "areas")["Scores" if start == "agreement/" else "Agreement"]
    assert ("grader=g%401" in other, "by=" in other) == (True, False)


def test_a_filter_passes_on_the_choices_that_its_own_page_does_not_use(graded, admin):
    assert '<input type="hidden" name="by" value="axis">' in admin.get(f"{P}runs/charts/?by=axis").text


def test_the_links_of_a_subsets_leaderboard_stay_in_the_subset(graded, admin):
    board = admin.get(f"{P}runs/?dataset=hard")
    run = admin.get(html.unescape(re.search(r'href="([^"]+)">a</a>', board.text)[1]))
    assert "a scores 0.375 on hard" in run.text
    tabs = links(run, "tabs")
    assert "1 response lost points" in admin.get(tabs["Failures"]).text
    assert "over 1 conversation of hard" in admin.get(tabs["Compare with another"]).text


def test_a_choice_that_is_out_of_sight_is_named_and_can_be_taken_back(graded, admin):
    page = admin.get(f"{P}agreement/?sign=positive&criteria=all").text
    url, words = re.findall(r'class="chip" href="([^"]+)"[^>]*>([^<]+)', page)[-1]
    assert words == "Rewards or penalties: Rewards"
    assert ("sign" in url, "criteria=all" in url) == (False, True)


def test_a_part_of_a_page_that_is_asked_for_after_signing_out_reloads_the_page(client, project):
    assert client.get(f"{P}runs/leading/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_a_choice_with_no_rival_has_no_drop_down_and_is_still_passed_on(graded, admin):
    page = admin.get(f"{P}agreement/?grader=g").text
    assert ('<select name="grader"' in page, '<input type="hidden" name="grader" value="g@1">' in page) == (False, True)


def test_a_runs_breakdown_does_not_break_the_leaderboards(graded, admin):
    assert "by theme" in admin.get(f"{P}runs/breakdown/?by=tags").text
