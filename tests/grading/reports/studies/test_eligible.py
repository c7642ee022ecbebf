"""A review takes from a cache which responses fit, and opening a study never does. The raters are simulated."""

from grading import warming
from grading.analysis import eligible
from reviews.core import bulk
from reviews.curation import withdrawing
from reviews.datasets import responses
from reviews.models import Criteria, Criterion, Project, Response, Run
from reviews.studies import fitting
from reviews.studies.plans import StudyPlan
from tests.support import rows

PLANS = [
    StudyPlan(),
    StudyPlan(criteria="consensus"),
    StudyPlan(criteria="specific"),
    StudyPlan(criteria="consensus", question="trust", grader="g"),
]


def test_what_is_kept_is_never_other_than_what_would_be_read(graded, load, command):
    def sizes():
        project = Project.objects.get()
        kept = [list(fitting.candidates(project, plan, eligible.reader(project))) for plan in PLANS]
        assert kept == [list(fitting.candidates(project, plan)) for plan in PLANS]
        return [len(one) for one in kept]

    graded(1)
    plain = [{"criterion": "Criterion 1.0", "points": 1, "tags": []}]
    load([rows.answered(1, rubrics=plain)], "--run", "run")
    assert sizes() == [2, 1, 2, 1]
    load([rows.labelled(1, {"a": 1})])  # which makes its criterion a consensus criterion
    assert sizes() == [2, 2, 1, 1]
    command("undo_import", "--project", "p")
    assert sizes() == [2, 1, 2, 1]
    load([rows.labelled(1, {"a": 1}, criterion=7)])  # which gives it another item
    assert sizes() == [2, 2, 2, 1]
    load([rows.labelled(2, {"a": 1})])
    assert sizes() == [3, 3, 2, 1]
    load([rows.answered(2)], "--run", "run")  # which takes that response over
    assert sizes() == [3, 3, 3, 1]
    load(rows.verdicts(2, True), "--grader", "g")
    assert sizes() == [3, 3, 3, 2]
    Criterion.objects.filter(text="Criterion 1.0").update(name="Named")
    assert sizes() == [3, 3, 2, 2]
    Run.objects.update(is_archived=True)
    assert sizes() == [0, 0, 0, 0]


def test_after_warming_no_review_reads_a_runs_items(graded, project, plan, monkeypatch):
    graded(2)
    warming.warm_further(project)
    monkeypatch.delattr(fitting, "read_run")
    assert "This study" in plan("free", per_response=1).text
    for criteria in Criteria.CONSENSUS, Criteria.SPECIFIC:
        assert "The chance that this study" in plan("trust", criteria=criteria.value).text


def test_the_ids_of_retired_responses_are_those_of_the_plain_query(graded, load, bring, project, admin):
    graded(3)
    load([rows.answered(0, completion_id="archived")], "--run", "archived")
    project.runs.filter(name="archived").update(is_archived=True)
    bring("completion_id,criterion,physician,label\ntextless,Kind,simulated-a,yes")
    withdrawing.withdraw(
        project.conversations.get(prompt_id="q1"), project.datasets.get().name, "Old", actor=admin.member.user
    )
    found = responses.retired_ids(project, bulk.ids_of(project.runs.all()))
    assert found == bulk.ids_of(responses.retired())
    assert bulk.ids_of(Response.objects.filter(pk__in=found), "completion_id") == {"archived", "textless", "r1"}
