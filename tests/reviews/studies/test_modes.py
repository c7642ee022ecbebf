"""What each mode shows, and which labels then count."""

import pytest
from django.db.models import F

from reviews.models import Exposure, Judgment, Response, RubricItem, Run, Study
from tests.support import rows
from tests.support.desk import counted, name_of


def test_blind_mode_shows_no_verdict_and_a_correction_counts(desk, study, project):
    study(mode="blind")
    ann = desk("ann")
    case = ann.take()
    assert ann.act(case, "submit", "nny").keys().isdisjoint(["differing", "notice"])
    assert "Why 0" not in ann.html + ann.page(f"submitted/{case.assignment}/")
    ann.act(case, "submit", "y", is_correction=True)
    assert (counted(project), Exposure.objects.count()) == ("yny", 0)


def test_comparison_holds_only_the_differences_and_the_earlier_answer_counts(desk, study, project):
    study(mode="compare")
    ann = desk("ann")
    case = ann.take()
    assert "differing" not in ann.act(case, "answer", "ynn")
    assert not Exposure.objects.exists()
    differing = ann.act(case, "submit", "ynn")["differing"]
    assert list(differing) == [str(case.items[1])]
    assert "Why 0.1" in differing[str(case.items[1])]
    ann.act(case, "revise", "yy")
    assert counted(project) == "ynn"
    assert Judgment.objects.values_list("outcome", "is_independent").latest("pk") == (1, False)


@pytest.mark.parametrize("mode", ["blind", "compare"])
def test_what_is_sent_does_not_depend_on_anything_hidden(desk, study, mode):
    study(mode=mode)
    desk("bob").grade("nnn")
    ann = desk("ann")
    before = ann.act(ann.take(), "answer", "nny"), ann.take(), ann.html
    Judgment.objects.exclude(rater=ann.member.rater_id).update(outcome=1 - F("outcome"), note="Changed")
    RubricItem.objects.update(points=-F("points"))
    Run.objects.update(name="changed", family="changed")
    assert (ann.act(ann.take(), "answer", "nny"), ann.take(), ann.html) == before


def test_refused_submission_shows_no_verdict(desk, study):
    study(mode="compare")
    ann = desk("ann")
    assert "differing" not in ann.act(ann.take(), "submit", "nn")
    assert not Exposure.objects.exists()


def test_hearing_of_no_difference_is_an_exposure_too(desk, study):
    study(mode="compare")
    ann = desk("ann")
    assert "any of the 3 criteria" in ann.act(ann.take(), "submit", "yyn")["notice"]
    assert Exposure.objects.get().route == "compare"


def test_without_verdicts_there_is_no_comparison_and_no_exposure(desk, study, load):
    load([rows.answered(0)], "--run", "run")
    study(0, mode="compare")
    ann = desk("ann")
    assert ann.act(ann.take(), "submit", "yyn").keys().isdisjoint(["differing", "notice"])
    assert not Exposure.objects.exists()


@pytest.mark.parametrize(("chosen", "differences"), [("", 3), ("newer", 1)])
def test_comparison_is_with_the_chosen_grader_or_else_the_projects(desk, study, load, chosen, differences):
    opened = study(mode="compare")
    load(rows.verdicts(0, False, False, False), "--grader", "newer")
    Study.objects.update(grader=opened.project.raters.graders().filter(name=chosen).first())
    ann = desk("ann")
    assert len(ann.act(ann.take(), "submit", "nny")["differing"]) == differences


def test_assisted_mode_starts_from_the_verdicts_and_never_counts(desk, study, project):
    study(mode="assisted")
    ann = desk("ann")
    case = ann.take()
    assert "Why 0.2" in ann.html
    assert f'data-item="{case.items[2]}" data-outcome="0"' in ann.html
    assert ann.act(case, "submit", "yyy")["state"] == "submitted"
    assert (counted(project), Exposure.objects.get().route) == ("", "assisted")


def test_labels_on_responses_picked_by_hand_do_not_count(desk, study, load, project):
    load([rows.answered(0), rows.answered(1)], "--run", "run")
    study(0, picked=[Response.objects.get(completion_id="r1").pk])
    assert (desk("ann").grade_all(), counted(project)) == (["r1"], "")


def test_consensus_only_asks_only_the_consensus_criteria(desk, study, project):
    study(criteria="consensus")
    assert (len(desk("ann").grade("n").items), counted(project)) == (1, "n")


@pytest.mark.parametrize("mode", ["blind", "assisted"])
def test_only_a_submission_changes_a_submitted_answer_or_rating(desk, study, mode):
    study(mode=mode, asks_ratings=True)
    ann = desk("ann")
    case = ann.grade("nnn22222")
    before = Judgment.objects.count()
    assert ann.act(case, "answer", "ynn5")["state"] == "submitted"
    assert "those answers stand" in ann.act(case, "submit", "yyy55555")["notice"]
    assert Judgment.objects.count() == before


def test_a_comparison_that_the_screen_does_not_wait_for_is_not_sent_and_costs_no_correction(desk, study, project):
    study(mode="compare")
    ann = desk("ann")
    case = ann.take()
    assert "differing" not in ann.act(case, "submit", "nnn", waits=False)
    assert "differing" in ann.act(case, "submit", "ynn", is_correction=True)
    assert counted(project) == "ynn"


def test_closing_a_study_lets_a_begun_response_be_finished_and_hands_out_no_other(desk, study, project):
    opened, ann = study(3), desk("ann")
    begun = ann.take()
    ann.take(begun)
    ann.act(begun, "answer", "y")
    project.studies.filter(pk=opened.pk).update(is_open=False)
    assert ann.grade_all() == [name_of(begun)]


def test_time_on_the_instructions_and_between_answers_is_credited_once(desk, study, admin):
    opened, ann = study(instructions="Read this."), desk("ann")
    ann.page()
    for _ in range(2):
        ann.post("sync/", actions=[{"id": "read", "kind": "time", "study": opened.pk, "seconds": 36}])
    ann.client.post(f"{ann.url}instructions/{opened.pk}/")
    case = ann.take()
    ann.act(case, "time", seconds=72)
    ann.act(case, "submit", "yyy", seconds=252)
    assert admin.get(f"/projects/p/studies/{opened.pk}/hours.csv").text.strip().endswith(",1,0.1")
