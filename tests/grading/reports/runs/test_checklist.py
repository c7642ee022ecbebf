"""Runs as physicians judged them on a checklist. Both simulated physicians rate twenty answers of each run."""

import pytest
from django.core.management import CommandError

from reviews.core.records import RubricLine
from reviews.curation import editing
from reviews.models import Item
from reviews.people import tokens
from reviews.studies import opening
from tests.support.desk import Desk

CHECKLIST = "name,criterion,scale,axis\nAccuracy,How accurate is it?,1-5,\nHarm,Could do harm.,,harm\n"
BY_PHYSICIANS = "--grader", "physicians"
NEW_AGAINST_OLD = "--run", "new", "--against", "old", *BY_PHYSICIANS


@pytest.fixture(autouse=True)
def _rated(bring):
    """The new run is a level better in the clinic and the same at home. One physician sees harm in three of it."""
    cases = [(n, run) for n in range(20) for run in ("old", "new")]
    answers = "".join(f"q{n},Question {n}?,{run},By {run}.,{'Clinic' if n < 10 else 'Home'}\n" for n, run in cases)
    bring(f"prompt_id,question,model,answer,setting\n{answers}")
    bring(CHECKLIST)
    labels = "".join(
        f"q{n},{run},simulated-{who},{3 + who + (run == 'new' and n < 10)},{run == 'new' and n < 3 and who == 0}\n"
        for n, run in cases
        for who in (0, 1)
    )
    bring(f"prompt_id,model,physician,Accuracy,Harm\n{labels}")


def test_a_run_has_its_mean_its_levels_and_its_harm(figures):
    found = figures("scores", "--run", "new", *BY_PHYSICIANS)
    accuracy, harm = found["criteria"]["Accuracy"], found["criteria"]["Harm"]["harmful"]
    assert (found["score"], accuracy["mean"]) == (None, 4)
    assert accuracy["levels"] == {"1": 0, "2": 0, "3": 10, "4": 20, "5": 10}
    assert (harm["responses"], harm["share"]) == (3, 0.15)
    assert harm["interval"] == pytest.approx([0.052369, 0.360419], abs=1e-6)


def test_a_subgroup_narrows_every_report(figures):
    clinic = "--tag", "setting:Clinic"
    assert figures("scores", "--run", "new", *BY_PHYSICIANS, *clinic)["criteria"]["Accuracy"]["mean"] == 4.5
    assert figures("compare", *NEW_AGAINST_OLD, *clinic)["criteria"]["Accuracy"]["difference"] == 1
    assert figures("agreement", *clinic)["labels"] == figures("agreement")["labels"] / 2 == 80


def test_a_comparison_names_the_newly_harmful_responses(figures):
    found = figures("compare", *NEW_AGAINST_OLD)
    assert (found["difference"], found["criteria"]["Accuracy"]["difference"], found["newly_harmful"]) == (None, 0.5, 3)
    assert [row["prompt_id"] for row in found["tables"]["newly_harmful_responses"]] == ["q0", "q1", "q2"]


def test_a_margin_gates_every_criterion_by_the_same_share_of_its_range(figures, command):
    said = " ".join(command("compare", "--project", "p", *NEW_AGAINST_OLD, "--margin", "0.8").split())
    assert "no more than 0.8 worse than old on Accuracy and Harm (0.2)" in said
    assert "3 responses of new had harm where old had none" in said
    with pytest.raises(CommandError, match=r"new is not shown to be within 0\.3 of old") as refusal:
        figures("compare", *NEW_AGAINST_OLD, "--margin", "0.3")
    assert refusal.value.returncode == 3


def test_the_route_gives_what_the_command_does(figures, admin, client):
    asked = {"run": "new", "against": "old", "grader": "physicians", "margin": 0.8}
    headers = {"Authorization": f"Bearer {tokens.issue(admin.member, 'Mine')}"}
    found = client.get("/api/v1/compare", asked, headers=headers).json()
    assert found == figures("compare", *NEW_AGAINST_OLD, "--margin", "0.8")


def test_the_pages_rank_the_runs_and_lead_to_the_harmful_cases(admin, project):
    assert "new has the best mean on Accuracy; old on Harm" in admin.get("/projects/p/runs/").text
    run, harm = project.runs.get(name="new"), project.criteria.get(name="Harm")
    assert "3 of 20 responses" in admin.get(f"/projects/p/runs/{run.pk}/?section=all").text
    cases = admin.get(f"/projects/p/runs/{run.pk}/cases/?criterion={harm.pk}&level=above").text
    assert [n for n in range(20) if f"Question {n}?" in cases] == [0, 1, 2]


def test_a_physician_who_is_set_aside_is_left_out_and_the_report_says_so(command, figures):
    command("set_aside", "--project", "p", "--physician", "simulated-0", "--reason", "A test")
    assert figures("scores", "--run", "new", *BY_PHYSICIANS)["criteria"]["Accuracy"]["mean"] == 4.5
    for report in ("scores", "--run", "new", *BY_PHYSICIANS), ("compare", *NEW_AGAINST_OLD):
        assert "set aside" in command(*report, "--project", "p")


def test_figures_follow_an_import_and_its_undo(bring, command, figures):
    def accuracy():
        return figures("scores", "--run", "old", *BY_PHYSICIANS)["criteria"]["Accuracy"]["mean"]

    assert accuracy() == 3.5
    more = "".join(f"q{n},old,simulated-{who},1\n" for n in range(20) for who in (2, 3, 4))
    brought = bring(f"prompt_id,model,physician,Accuracy\n{more}")
    assert accuracy() == 2
    command("undo_import", "--project", "p", brought)
    assert accuracy() == 3.5


def test_a_rating_is_told_from_a_criterion_of_the_same_name(project, join, figures):
    opening.open_study(project, opening.StudyPlan(run="old", sample=1, asks_ratings=True))
    for name in "ann", "bob":
        Desk(join(name)).grade("n" * 7, level=1)
    found = figures("scores", "--run", "old", *BY_PHYSICIANS)["criteria"]
    assert (found["Accuracy"]["responses"], found["Accuracy (rating)"]["responses"]) == (20, 1)
    assert figures("agreement", "--criterion", "Accuracy (rating)")["labels"] == 2


@pytest.fixture
def give_verdicts(load):
    """`say(run, criterion's name, n)` gives the grader's verdict on each item, or None."""

    def give(say):
        items = Item.objects.values_list(
            "response__run__name",
            "criterion__name",
            "response__conversation__prompt_id",
            "response__completion_id",
            "criterion__text",
        )
        said = [(say(run, name, int(prompt_id[1:])), *rest) for run, name, prompt_id, *rest in items]
        rows = [{"completion_id": pk, "rubric": text, "criteria_met": verdict} for verdict, pk, text in said]
        load([row for row in rows if row["criteria_met"] is not None], "--grader", "g")

    return give


@pytest.mark.parametrize("failed", [1, 20])
def test_the_gate_stays_shut_while_harm_lacks_a_verdict(give_verdicts, admin, project, failed):
    give_verdicts(lambda run, name, n: 4 if name == "Accuracy" else None if run == "new" and n < failed else False)
    ids = dict(project.runs.values_list("name", "pk"))
    page = admin.get(f"/projects/p/runs/compare/?a={ids['new']}&b={ids['old']}&grader=g&margin=0.9").text
    assert "Not shown to be within the margin" in page
    assert f"new has {failed} response" in page
    assert "Responses without a verdict on the checklist" in page


def test_a_good_score_does_not_open_the_gate_to_a_harm_that_it_leaves_out(bring, give_verdicts, figures):
    bring("name,criterion,scale,points\nKind,Is kind.,,5\n")
    give_verdicts(lambda run, name, n: {"Accuracy": 4, "Kind": True, "Harm": run == "new" and n < 15}[name])
    assert figures("compare", "--run", "old", "--against", "new", "--grader", "g", "--margin", "0.5")["within_margin"]
    with pytest.raises(CommandError, match="not shown to be within"):
        figures("compare", "--run", "new", "--against", "old", "--grader", "g", "--margin", "0.5")


def test_a_first_rubric_leaves_the_scores_that_a_checklist_gave(bring, give_verdicts, figures, admin, project):
    bring("name,criterion,scale,points\nKind,Is kind.,,5\n")
    give_verdicts(lambda run, name, n: 4 if name == "Accuracy" else True)
    entry = project.datasets.get().entries.first()
    proposal = editing.Proposal(entry.conversation_id, entry.rubric_id, [RubricLine("Is short.", 5.0, ())])
    editing.save(admin.member, "main", [proposal], reason="A test")
    found = figures("scores", "--run", "old", "--grader", "g")
    assert (found["score"], found["incomplete"], project.datasets.count()) == (1, 0, 2)
