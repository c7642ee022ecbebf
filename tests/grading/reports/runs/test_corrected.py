import html

import pytest

from reviews.models import Case, Run, Study
from reviews.studies import opening
from tests.support import rows
from tests.support.desk import Desk


@pytest.fixture
def run(project, load):
    """Forty responses, which the grader scores 1 and 0.625 in turn."""
    load([rows.answered(n) for n in range(40)], "--run", "run")
    load([v for n in range(40) for v in rows.verdicts(n, True, n % 2 == 0, False)], "--grader", "g")
    return Run.objects.get()


@pytest.fixture
def url(run):
    return f"/projects/p/runs/{run.pk}/corrected/"


def test_one_click_opens_the_study_that_gives_the_corrected_score(url, admin, join):
    assert "Open a study of 30 responses" in admin.get(url, {"width": 0.3}).text
    for _ in range(2):  # a second click opens nothing
        admin.post(f"{url}?width=0.3")
    study = Study.objects.get()
    assert (study.mode, study.selection, study.per_response, study.cases.count()) == ("blind", "random", 1, 30)
    assert "will bring 30 responses to the sample, which is enough" in admin.get(url, {"width": 0.3}).text

    physician = Desk(join("a"))
    for _ in range(29):
        physician.grade("nyu")
    assert admin.get(url, {"format": "json"}).json()["corrected"] is None
    physician.grade("nyu")
    found = admin.get(url, {"format": "json"}).json()["corrected"]
    assert (found["score"], found["sampled"], found["borrowed"]) == pytest.approx((0.375, 30, 1 / 3))
    assert "a score of about 0.375" in admin.get(url).text
    assert "already that narrow" in admin.get(url).text


@pytest.mark.parametrize("plan", [{"consensus_only": True}, {"mode": "assisted"}, {"theme": "hedging"}, {"picked": 1}])
def test_a_study_that_is_no_uniform_sample_of_whole_rubrics_is_not_used(project, run, url, admin, join, plan):
    plan = plan | ({"picked": list(run.responses.values_list("pk", flat=True))} if "picked" in plan else {})
    opening.open_study(project, opening.Plan(**{"mode": "blind"} | plan))
    Desk(join("a")).grade()
    assert "So far it has 0." in admin.get(url).text


def test_the_sample_ends_where_too_many_cases_were_passed_over(project, url, admin, join):
    opening.open_study(project, opening.Plan(mode="blind", per_response=1))
    Case.objects.filter(position__in=[2, 3]).update(places=0)
    physician = Desk(join("a"))
    for _ in range(4):
        physician.grade()
    assert "So far it has 2." in admin.get(url).text


def test_a_width_out_of_reach_or_of_range_opens_nothing(url, admin):
    assert "No number of labels on this run" in admin.post(f"{url}?width=0.01").text
    assert "Enter a number" in html.unescape(admin.post(f"{url}?width=wide").text)
    assert not Study.objects.exists()
