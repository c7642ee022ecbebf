import re

import pytest
from django.core.management import CommandError

from grading import stopping
from healthbench_web import tending
from reviews.models import Assignment, Study
from reviews.studies import shares
from tests.support import rows
from tests.support.curation import fields_of


def like_the_grader(number, run, physician):
    """The second differs on one response in five."""
    return (number % 2 == 0) ^ (physician == 1 and number % 5 == 0)


def now(study):
    stopping.check_all()
    study.refresh_from_db()
    return study.is_open, study.ending


def test_the_question_sets_the_design(graded, load, opened, desk):
    graded(3)
    load([rows.answered(n, completion_id=f"other{n}") for n in range(4)], "--run", "other")
    load([v | {"completion_id": f"other{n}"} for n in range(3) for v in rows.verdicts(n, True)], "--grader", "g")
    study, _ = opened("trust")
    assert (study.mode, study.selection, study.per_response, study.budget_hours) == ("blind", "random", 2, 20)
    order = list(study.cases.order_by("position").values_list("response__conversation__prompt_id", flat=True))
    assert sorted(order[:3]) == sorted(order[3:]) == ["q0", "q1", "q2"]
    assert len(desk("a").take().items) == 1


def test_it_stops_once_settled_and_tells_its_lead_once(graded, opened, label, admin, desk, settings, mailoutbox):
    settings.SENDS_MAIL = True
    graded(70)
    study, url = opened("trust")
    label(49, like_the_grader)
    assert now(study) == (True, "")
    label(1, like_the_grader)
    assert now(study) == (False, "settled")
    assert desk("c").take() is None
    for _ in range(2):
        tending.tell_of_endings()
    assert [(mail.to, url in mail.body) for mail in mailoutbox] == [
        (["admin@example.test"], True),
        (["a@example.test"], False),
        (["b@example.test"], False),
    ]
    page = admin.get(url).text
    assert 'data-conclusion="matches"' in page
    assert "After 50 responses" in page
    assert "Open it again" not in page
    assert "<td>The site</td>" in admin.get("/projects/p/settings/audit/").text
    assert "The grader g matches the physicians" in admin.get("/projects/p/").text.split("have stopped")[1]


def test_responses_that_were_in_hand_count_and_do_not_unsettle_it(graded, opened, label, admin, figures):
    graded(70)
    study, url = opened("trust")
    label(50, like_the_grader)
    admin.get(url)
    before = figures("agreement")["matched"]
    label(3, lambda number, run, physician: number % 2)
    after = figures("agreement")["matched"]
    assert (after["conclusion"], after["items"], after["holds_at_any_time"]) == ("matches", 53, True)
    assert after["interval"][0] == before["interval"][0]
    study.cases.update(was_done_when_settled=False)
    study.project.bump_revision()
    assert figures("agreement")["matched"]["conclusion"] == "unclear"


def test_it_stops_at_its_budget_and_goes_on_with_a_larger_one(graded, opened, label, admin):
    graded(60)
    study, url = opened("trust", budget_hours=1)
    label(5, like_the_grader, seconds=359)
    assert now(study) == (True, "")
    label(1, like_the_grader, seconds=5)
    assert "Raise the budget" in admin.get(url).text
    assert now(study) == (False, "budget")
    assert "has spent its budget" in admin.post(f"{url}open/", {"open": "yes"}, follow=True).text
    admin.post(f"{url}edit/", fields_of(admin.get(f"{url}edit/")) | {"budget_hours": 2, "due": "2099-01-16"})
    assert (*now(study), str(study.due)) == (True, "", "2099-01-16")


def test_one_that_runs_out_gets_no_ordinary_interval_and_can_be_given_more(graded, command, label, admin, figures):
    graded(60)
    command("open_study", "--project", "p", "--until-settled", "--grader", "g", "--sample", 20)
    study = Study.objects.get()
    label(20, like_the_grader)
    assert now(study) == (False, "exhausted")
    assert figures("agreement")["matched"]["holds_at_any_time"]
    url = f"/projects/p/studies/{study.pk}/edit/"
    admin.post(url, fields_of(admin.get(url)) | {"size": 60})
    assert (*now(study), study.cases.values("response").distinct().count()) == (True, "", 60)


def test_case_specific_criteria_are_asked_and_reported_alone(graded, opened, label, figures):
    graded(12)
    opened("trust", criteria="specific")
    label(12, like_the_grader)
    assert [figures("agreement", "--criteria", "specific")[key] for key in ("criteria", "items")] == ["specific", 24]


def test_the_review_gives_cost_and_chance_at_the_projects_own_pace(graded, plan, command, label):
    graded(60)
    page = plan("trust", budget_hours=1).text
    assert "A conclusion needs 50 conversations, and this can have 24" in page
    assert "the project has no pace of its own yet" in page
    assert not Study.objects.exists()
    command("open_study", "--project", "p", "--consensus-only", "--sample", 10)
    label(10, like_the_grader, seconds=15)
    text = command("open_study", "--project", "p", "--until-settled", "--budget-hours", 1, "--dry-run")
    assert "takes one physician 15 s, at the pace of 20 responses" in " ".join(text.split())
    assert "10 that they have seen before" in " ".join(text.split())
    assert re.search(r"Responses: 50; in all\nLabels: 100; in all\nPhysician hours: 0.4", text)


def test_the_review_warns_of_cases_that_nobody_reads_and_they_come_last(graded, load, plan, opened, physicians):
    graded(5)
    load([rows.answered(n, tags=["language:es"]) for n in range(5, 8)], "--run", "run")
    load([v for n in range(5, 8) for v in rows.verdicts(n, True)], "--grader", "g")
    physicians[0].languages = ["en"]
    physicians[0].save()
    assert "3 of its 8 responses: 3 in Spanish" in plan("trust").text
    study, _ = opened("trust")
    assert list(study.cases.order_by("position").values_list("language", flat=True)) == ["en"] * 5 + ["es"] * 3


def test_cases_can_come_from_a_search(graded, opened, admin):
    graded(12)
    link = re.search(r'href="([^"]*)">Open a study of this search', admin.get("/projects/p/rubrics/?q=question+1").text)
    assert "search=question+1" in link[1]
    study, _ = opened("trust", search="QUESTION 11?")
    assert study.cases.get().response.completion_id == "r11"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"search": "absent"}, "No response fits"),
        ({"sample": 9}, "Only 3 responses fit"),
        ({"qualifying": 1}, "adjudicated answers"),
        ({"budget_hours": 0.01}, "does not cover one response"),
        ({"due": "2020-01-01"}, "has passed"),
    ],
)
def test_a_study_that_cannot_open_is_not_offered(graded, plan, changes, message):
    graded(3)
    page = plan("trust", **changes).text
    assert message in page
    assert 'name="confirmed"' not in page


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--until-settled", "--mode", "compare"], "is blind"),
        (["--until-settled", "--per-response", 1], "two physicians"),
        (["--until-settled", "--budget-hours", "nan"], "must be above 0"),
        (["--until-settled", "--run", "new"], "has graded none"),
        (["--until-settled", "--margin", 0.2], "has a margin of its own"),
        (["--budget-hours", 1], "with a question"),
        (["--question", "better", "--run", "run"], "two runs"),
        (["--question", "score", "--run", "run", "--theme", "hedging"], "whole run"),
    ],
)
def test_the_command_refuses_a_design_that_would_not_answer(graded, load, command, args, message):
    graded(1)
    load([rows.answered(0, completion_id="new")], "--run", "new")
    with pytest.raises(CommandError, match=message):
        command("open_study", "--project", "p", *args)


def test_the_free_form_says_how_few_of_its_labels_test_the_grader(graded, plan):
    graded(3)
    assert "consensus criteria, which are 33.3% of these labels" in plan("free").text


def test_one_physician_cannot_spend_the_budget_on_labels_that_have_no_pair(graded, opened, desk):
    graded(20)
    opened("trust", budget_hours=0.5)
    keen = desk("a")
    assert len(keen.grade_all("y")) == 6
    assert "well ahead of your colleagues" in keen.page()
    desk("b").grade("y")
    assert len(keen.grade_all("y")) == 1


def test_the_pooled_report_names_the_study_that_is_settled(graded, load, opened, label, admin):
    graded(60)
    load([rows.labelled(n, {"x": n % 2, "y": n % 2}) for n in range(0, 12)])
    _, url = opened("trust")
    label(50, like_the_grader)
    admin.get(url)
    page = admin.get("/projects/p/agreement/").text
    assert 'data-conclusion="unclear"' in page
    assert "has shown, on its own labels, that this grader matches physicians" in page


def test_it_stops_where_physicians_only_guess(graded, opened, label):
    graded(50)
    study, _ = opened("trust")
    label(50, lambda number, run, physician: number % 2 ^ (physician and number % 10 > 0))
    assert now(study) == (False, "discord")


def test_an_archived_run_stops_it_for_that_reason_and_its_verdicts_cannot_be_undone(graded, opened, command, admin):
    graded(3)
    study, url = opened("trust")
    with pytest.raises(CommandError, match="the study"):
        command("undo_import", "--project", "p")
    with pytest.raises(CommandError, match="open on this very question"):
        command("open_study", "--project", "p", "--until-settled", "--budget-hours", 3)
    study.project.runs.update(is_archived=True)
    assert now(study) == (False, "archived")
    study.project.runs.update(is_archived=False)
    assert "Open it again" in admin.get(url).text


def test_a_paused_study_shows_its_physicians_nothing_until_it_is_ended(graded, opened, desk, admin):
    graded(3)
    study, url = opened("trust", budget_hours=0.1)
    physician = desk("a")
    physician.grade("y", seconds=400)
    assert now(study) == (False, "budget")
    page = physician.page("submitted/")
    assert ("Paused" in page, "The result" in page) == (True, False)
    admin.post(f"{url}open/", {"open": "no"})
    assert "It did not show whether the model grader" in physician.page("submitted/")


def test_shares_make_up_for_a_narrow_colleague_and_grow_until_the_study_stops(graded, opened, label, physicians, join):
    graded(40)
    third = join("c").member
    third.expected_hours = 2 * 75 / 3600
    third.save()
    study, _ = opened("trust", budget_hours=22 * 75 / 3600)
    assert [shares.of(member, study).target for member in (*physicians, third)] == [10, 10, 2]
    label(11, like_the_grader)
    assert shares.of(physicians[0], study).left == 5


def test_a_physician_gets_what_they_owe_first_by_when_it_is_due(graded, command, desk):
    graded(6)
    physician, _ = desk("a"), desk("b")
    for name, due in ("later", "2099-02-01"), ("sooner", "2099-01-01"):
        command(
            "open_study",
            "--project",
            "p",
            "--name",
            name,
            "--due",
            due,
            "--sample",
            2,
            "--per-response",
            1,
            "--seed",
            len(name),
        )
    taken = [Assignment.objects.get(pk=physician.grade().assignment).case.study.name for _ in range(2)]
    assert taken == ["sooner", "later"]
