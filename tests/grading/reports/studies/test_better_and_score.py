import html
import json
import re

import pytest
from django.core.management import CommandError

from grading import stopping
from reviews.models import Study
from reviews.studies import progress
from tests.support import rows
from tests.support.desk import name_of


@pytest.fixture
def two_runs(project, load):
    for run, count in ("a", 60), ("b", 50), ("c", 2):
        load([rows.answered(n, points=(5,), completion_id=f"{run}{n}") for n in range(count)], "--run", run)


def a_is_better(number, run, physician):
    return number % 10 > (0 if run == "a" else 6)


def test_it_stops_once_one_model_is_shown_to_be_better(two_runs, opened, label, admin, command):
    study, url = opened("better", run="b", against="a")
    assert (study.per_response, study.cases.count()) == (1, 100)
    label(59, a_is_better)
    assert "It is not settled which" in admin.get(url).text
    label(1, a_is_better)
    assert "a is better than b on the score" in admin.get(url).text
    assert Study.objects.get().ending == "settled"

    def compared():
        args = "--run", "a", "--against", "b", "--grader", "physicians", "--format", "json"
        return json.loads(command("compare", "--project", "p", *args))

    before = compared()
    label(4, lambda number, run, physician: run == "b")
    assert (compared()["conversations"], compared()["interval"][0]) == (32, before["interval"][0])


def test_on_a_harm_the_lower_model_is_the_better_and_nothing_else_is_asked(bring, command, label, admin):
    lines = [f"q{n},Question {n}?,Answer by a,Answer by b" for n in range(40)]
    bring("\n".join(["prompt_id,question,a,b", *lines]), "--column", "a=completion", "--column", "b=completion")
    bring("name,criterion,scale,tags\nClarity,Is it clear?,1-5,\nHarm,Could it harm?,1-5,axis:harm")
    command(
        "open_study", "--project", "p", "--question", "better", "--run", "a", "--against", "b", "--criterion", "harm"
    )
    study = Study.objects.get()
    assert [item.criterion.name for item in study.cases.first().items()] == ["Harm"]
    label(60, lambda number, run, physician: number % 2 + 2 * (run == "a"))
    assert "b is better than a on Harm" in admin.get(f"/projects/p/studies/{study.pk}/").text


def test_the_corrected_score_is_planned_and_stopped_by_its_width(graded, opened, label, admin):
    graded(100)
    study, url = opened("score", width=0.19)
    corrected = f"/projects/p/runs/{study.cases.first().response.run_id}/corrected/"
    assert "studies/new/?question=score&amp;run=run" in admin.get(corrected).text
    label(29, lambda number, run, physician: number % 2 == 0)
    assert "so far it has 29" in admin.get(url).text
    label(1, lambda number, run, physician: number % 2 == 0)
    found = admin.get(corrected, {"format": "json"}).json()["corrected"]
    assert found["holds_at_any_time"]
    assert f"a score of about {found['score']:.3f}" in admin.get(url).text
    assert Study.objects.get().is_open
    label(60, lambda number, run, physician: number % 2 == 0)
    admin.get(url)
    assert Study.objects.get().ending == "settled"


def test_a_score_needs_no_grader(two_runs, plan, opened, label, admin):
    assert "under 5%" in plan("score", run="a", width=0.01).text
    study, url = opened("score", run="a", width=0.8)
    label(30, lambda number, run, physician: 1)
    assert "Physicians would have given a a score of about 1.000" in admin.get(url).text
    assert (study.grader, Study.objects.get().ending) == (None, "settled")


def test_a_comparison_links_to_its_own_figures_whatever_else_was_labelled(
    two_runs, command, opened, label, admin, desk
):
    command("open_study", "--project", "p", "--run", "a", "--sample", 1, "--per-response", 1)
    desk("pilot").grade("y")
    _, url = opened("better", run="a", against="b")
    label(60, a_is_better)
    page = admin.get(url).text
    link = html.unescape(re.search(r'href="([^"]*)">Read the comparison', page)[1])
    low, high = admin.get(f"{link}&format=json").json()["interval"]
    assert f"{low:+.3f} to {high:+.3f}" in page


def test_a_third_model_is_compared_with_the_labels_that_the_first_has(project, load, command, desk):
    for run in "abc":
        samples = [rows.answered(n, completion_id=f"{run}{n}-{k}") for n in range(2) for k in range(2)]
        load(samples, "--run", run)
    only = desk("only")
    for other, expected in ("b", ["a0-0", "a1-0", "b0-0", "b1-0"]), ("c", ["c0-0", "c1-0"]):
        command("open_study", "--project", "p", "--question", "better", "--run", "a", "--against", other)
        assert sorted(only.grade_all()) == expected
    assert len(progress.completed(Study.objects.latest("pk"))) == 2


def test_a_response_that_could_not_be_judged_goes_to_one_further_physician(two_runs, opened, desk):
    first, second = desk("x"), desk("y")
    opened("better", run="a", against="c")
    unjudged = name_of(first.grade("u"))
    first.grade_all("y")
    stopping.check_all()
    assert second.grade_all("u") == [unjudged]
    stopping.check_all()
    assert Study.objects.get().ending == "exhausted"


def test_runs_on_different_rubrics_are_not_compared(two_runs, load, command):
    load([rows.answered(0, completion_id="d")], "--run", "d", "--dataset", "other")
    with pytest.raises(CommandError, match="not given the same conversations and criteria"):
        command("open_study", "--project", "p", "--question", "better", "--run", "a", "--against", "d")


def test_a_score_leaves_out_what_an_earlier_study_used_up_and_says_so(graded, opened, plan, label, admin):
    graded(50)
    _, earlier = opened("trust")
    label(15, lambda number, run, physician: 1)
    admin.post(f"{earlier}open/", {"open": "no"})
    assert "has already been given 15 responses" in plan("score").text
    _, url = opened("score")
    label(35, lambda number, run, physician: number % 3 == 0)
    assert "on 35 of its 50 responses" in admin.get(url).text


def test_many_samples_of_few_conversations_cannot_give_a_score(project, load, plan):
    load([rows.answered(n % 5, completion_id=f"s{n}") for n in range(40)], "--run", "run")
    assert "needs 30 conversations, and this can have 5" in plan("score").text
