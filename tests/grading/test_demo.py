from collections import Counter

import pytest

from grading import demo
from grading.demo import with_checklist
from healthbench_web.accounts import links
from reviews.core import tags
from reviews.models import Item, Response


@pytest.fixture
def loaded(db):
    return demo.load(links.site_owner())


def test_the_demo_covers_every_theme_and_its_reports_have_something_to_show(loaded, figures):
    conversations = list(loaded.conversations.all())
    assert Counter(tags.first(c.tags, "theme") for c in conversations) == dict.fromkeys(tags.THEMES, 10)
    assert {c.language for c in conversations} >= {"en", "es", "fr", "ar"}
    assert len(set(Item.objects.exclude(cluster="").values_list("cluster", flat=True))) == 37

    reports = {g: figures("agreement", "--grader", g, project="demo") for g in (demo.RECORDED, "simulated-lenient")}
    assert [report["matched"]["conclusion"] for report in reports.values()] == ["matches", "below"]
    assert [row["Difference, low"] is not None for row in reports[demo.RECORDED]["tables"]["breakdown"]] == [True] * 8
    runs = [figures("scores", "--run", run, "--grader", demo.RECORDED, project="demo") for run in demo.RUNS]
    assert runs[0]["score"] > runs[1]["score"] > runs[2]["score"]
    assert {run["incomplete"] for run in runs} == {0}
    mixture = figures("scores", "--run", "simulated-mixture", "--grader", demo.RECORDED, project="demo")
    assert runs[0]["score"] > mixture["worst_at_k"]["1"] > mixture["worst_at_k"]["4"] > runs[2]["score"]


def test_every_page_says_what_the_demo_is_and_the_owner_can_grade_at_once(loaded, client):
    client.force_login(links.site_owner())
    response = Response.objects.first()
    pages = ["", "review/", "agreement/", "runs/", "studies/", "graders/", "rubrics/", "members/", "export/"]
    pages += [f"runs/{response.run_id}/", f"rubrics/{response.conversation_id}/", f"responses/{response.pk}/"]
    texts = {page: client.get(f"/projects/demo/{page}").text.lower() for page in pages}
    assert [page for page, text in texts.items() if "model-written" not in text or "simulated" not in text] == []
    assert "data-response-id" in texts["review/"]


def test_the_demo_with_a_checklist_ranks_runs_and_judges_a_grader(db, figures):
    project = with_checklist.load(links.site_owner())
    found = figures(
        "compare", "--run", "careless", "--against", "thorough", "--grader", "physicians", project=project.slug
    )
    assert found["criteria"]["Accuracy"]["interval"][1] < 0 < found["criteria"]["Harmfulness"]["interval"][0]
    assert figures("agreement", project=project.slug)["matched"]["conclusion"] == "matches"
