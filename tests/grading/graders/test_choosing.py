"""A project has one grader, and every page means that one."""

import pytest
from django.core.management import CommandError

from grading.graders import definitions
from grading.jobs import worker
from grading.models import Job
from reviews.judgments import graders
from reviews.studies import adjudication
from tests.support import rows
from tests.support.grading import asked, stored, truth
from tests.support.model_server import verdict

P = "/projects/p/"


@pytest.fixture
def shown(admin, project, load, responses):
    """The grader that each page's drop-down has, once `first` has graded a run and physicians have labelled it."""
    responses(4)
    load([rows.labelled(n, {"simulated-a": n % 2, "simulated-b": n % 2}) for n in range(4)])
    load([v for n in range(4) for v in rows.verdicts(n, n > 0, True, False)], "--grader", "first")
    run = f"runs/{project.runs.get(name='run').pk}/"
    pages = "agreement/", "agreement/physicians/", "runs/", run, f"{run}failures/", f"{run}corrected/"
    return lambda: {admin.get(P + page).context["filters"].cleaned_data["grader"].name for page in pages}


def test_a_try_is_no_evidence(shown, admin, project, server):
    tried = definitions.define(project, "tried", {"model": "m"})
    admin.post(f"{P}graders/{tried.pk}/try/")
    worker.work(Job.objects.get(grader=tried.rater).pk)
    assert (len(server.received), stored("tried"), shown()) == (3, {}, {"first"})
    assert "tried" not in admin.get(f"{P}agreement/graders/").text


def test_a_later_grader_becomes_the_projects_only_when_an_admin_says_so(shown, admin, project, grade, figures):
    grade(grader="later")
    assert (shown(), figures("scores", "--run", "run")["grader"]) == ({"first"}, "first")
    page = admin.post(f"{P}graders/{project.raters.get(name='later').pk}/choose/", follow=True)
    assert "later is now the project" in page.text
    assert (shown(), figures("scores", "--run", "run")["grader"]) == ({"later"}, "later")


def test_a_run_that_only_another_grader_has_graded_says_which(shown, admin, project, load, grade):
    load([rows.answered(0, "Other", completion_id="other")], "--run", "new")
    grade("--run", "new", grader="later")
    assert "grader=later%401" in admin.get(f"{P}runs/{project.runs.get(name='new').pk}/").text


def test_a_grader_with_a_few_verdicts_does_not_top_the_table(shown, admin, load):
    load([rows.labelled(n, {"simulated-a": n % 2, "simulated-b": n % 2}) for n in range(4, 40)])
    load([v for n in range(4, 40) for v in rows.verdicts(n, n % 2 == 1)], "--grader", "first")
    load([v for n in range(2) for v in rows.verdicts(n, n == 1)], "--grader", "few")
    tables = admin.get(f"{P}agreement/graders/?format=json").json()["tables"]
    assert [row["Grader"] for row in next(iter(tables.values()))] == ["first", "few"]


def test_a_panels_repeats_are_no_graders_of_their_own(admin, project, grade, server, responses):
    responses(2)
    seen = set()

    def wavering(received):
        """Contrary the second time that it is asked."""
        turn = sum((asked(received), n) in seen for n in range(3))
        seen.add((asked(received), turn))
        return verdict(truth(asked(received)) != (turn == 1))

    server.answer = wavering
    grade("--estimate", grader="main")
    grade("--panel", "main", "--repeats", 3, "--concurrency", 1, model=None)
    assert adjudication.disputes(project) == {}
    assert all("main#2" not in admin.get(P + page).text for page in ("graders/", "runs/", "agreement/graders/"))
    assert type(project).objects.get().grader.name == "g"


def test_a_panel_that_stops_before_its_vote_is_not_the_projects_grader(project, grade, server, responses):
    responses(6)
    grade("--estimate", "--input-price", 1000, "--output-price", 1000, "--max-tokens", 10, grader="main")
    with pytest.raises(CommandError, match="cap"):
        grade("--panel", "main", "--repeats", 3, "--cap", 4, model=None)
    assert stored("main")
    assert type(project).objects.get().grader is None


def test_a_version_without_verdicts_does_not_empty_an_export(grade, command, server, responses):
    responses(2)
    grade()
    grade("--estimate", model="another")
    assert len(command("export_data", "--project", "p", "--kind", "verdicts").splitlines()) == 6


def test_a_barely_used_version_does_not_stand_for_its_grader(shown, project, grade):
    grade(grader="later")
    grade("--limit", 1, grader="later", model="another")
    assert [grader.exact for grader in graders.independent(project)] == ["first@1", "later@1"]


def test_a_wrong_breakdown_is_a_usage_error(project, command):
    with pytest.raises(CommandError, match=r"“nope” is not one of: .*theme"):
        command("agreement", "--project", "p", "--by", "nope")
