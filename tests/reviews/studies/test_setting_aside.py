import pytest
from django.core.management import CommandError
from django.test import Client

from reviews.curation import carrying
from reviews.datasets import versions
from reviews.models import Assignment, Case, Exposure, Import, Project
from reviews.people import tokens
from reviews.studies import ending, opening, progress
from tests.support import rows
from tests.support.curation import Editor, fields_of, pressed, publish
from tests.support.desk import counted
from tests.support.files import allresults, graded
from tests.support.overlapping import HEADER

REASON = "Clicked at random"
URL = "/projects/p/set-aside/"


@pytest.fixture
def aside(command):
    return lambda *args: command("set_aside", "--project", "p", "--reason", REASON, *args)


@pytest.fixture
def spoiled(desk, study):
    """Two responses that ann and bob agree on, and that a third physician has clicked through."""
    opened = study(2, per_response=3)
    desk("ann").grade_all("yyn")
    desk("bob").grade_all("yyn")
    rusher = desk("rusher")
    rusher.grade_all("nnn")
    return opened, rusher


def test_a_physicians_labels_stop_counting_their_responses_return_and_it_can_be_taken_back(
    spoiled, aside, desk, project
):
    opened, _ = spoiled
    before = counted(project)
    assert "6 labels" in aside("--physician", "rusher@example.test")
    assert (counted(project), progress.of_study(opened).done, progress.of_study(opened).wanted) == ("yyn" * 4, 4, 6)
    desk("cat").grade("yyy")
    aside("--physician", "rusher@example.test", "--undo")
    assert counted(project) == before + "yyy"
    assert list(Case.objects.values_list("open_slots", flat=True)) == [0, 0]
    aside("--physician", "rusher@example.test")
    assert sorted(Case.objects.values_list("open_slots", flat=True)) == [0, 1]


@pytest.mark.parametrize(
    "page", ["", "agreement/", "agreement/physicians/", "agreement/graders/", "agreement/blind-spots/", "runs/"]
)
def test_every_report_says_what_was_set_aside_and_what_it_would_give(spoiled, aside, admin, page):
    admin.get(f"/projects/p/{page}")
    aside("--physician", "rusher@example.test")
    text = admin.get(f"/projects/p/{page}").text
    for said in (
        "Set aside on ",
        f"the labels of {spoiled[1].member.rater} (6 labels)",
        REASON,
        "With all of it included",
    ):
        assert said in text


def test_the_figure_with_it_included_is_the_one_from_before_and_is_in_the_methods(spoiled, aside, figures, command):
    before = figures("agreement", "--criteria", "all")
    aside("--physician", str(spoiled[1].member.rater))
    after = figures("agreement", "--criteria", "all")
    assert (after["physician_macro_f1"], after["set_aside"][0]["reason"]) == (1, REASON)
    for included in after["with_set_aside"], figures("agreement", "--criteria", "all", "--aside", "included"):
        assert [included[name] for name in ("labels", "physician_macro_f1")] == [18, before["physician_macro_f1"]]
    methods = " ".join(command("agreement", "--project", "p", "--criteria", "all").partition("METHODS")[2].split())
    assert REASON in methods
    assert f"physicians with each other {before['physician_macro_f1']:.3f}" in methods
    assert after["with_set_aside"]["matched"] == before["matched"]


def test_the_corrected_score_owns_up_too(spoiled, aside, admin, project):
    aside("--physician", "rusher@example.test")
    text = admin.get(f"/projects/p/runs/{project.runs.get().pk}/corrected/").text
    assert (REASON in text, "With what was set aside included" in text) == (True, True)


def test_someone_set_aside_gets_no_more_and_what_they_still_send_does_not_count(desk, study, aside, project):
    study(3)
    rusher = desk("rusher")
    rusher.grade()
    held = rusher.take()
    aside("--physician", "rusher@example.test")
    rusher.act(held, "submit", "nnn")
    assert (rusher.take(), counted(project)) == (None, "")
    assert "has stopped your grading" in rusher.page()
    assert set(Case.objects.values_list("open_slots", flat=True)) == {2}


def test_after_test_labels_are_set_aside_the_same_person_can_grade_in_earnest(desk, study, aside, project):
    study(2)
    lead = desk("lead")
    lead.grade("nnn")
    aside("--physician", "lead@example.test", "--keep-grading")
    lead.grade("yyy")
    assert counted(project) == "yyy"


def test_a_label_that_two_cover_stays_aside_until_both_are_taken_back(spoiled, aside, project):
    aside("--physician", "rusher@example.test")
    aside("--study", spoiled[0].name)
    aside("--physician", "rusher@example.test", "--undo")
    assert counted(project) == ""
    aside("--study", spoiled[0].pk, "--undo")
    assert len(counted(project)) == 18


def test_an_imported_physician_can_be_set_aside_and_their_file_still_changes_nothing(load, aside, figures):
    labels = [rows.labelled(1, {"ann": 1, "bob": 0})]
    load(labels)
    aside("--physician", "bob")
    assert ("nothing new" in load(labels), figures("agreement")["labels"]) == (True, 1)


def test_it_takes_a_reason_and_a_known_physician(spoiled, command, aside):
    with pytest.raises(CommandError, match=r"Say why.*--reason"):
        command("set_aside", "--project", "p", "--physician", "rusher@example.test")
    with pytest.raises(CommandError, match="No physician goes by"):
        aside("--physician", "nobody")
    with pytest.raises(CommandError, match="is set aside"):
        aside("--physician", "ann@example.test", "--undo")


def test_may_be_rushing_leads_to_the_form_with_that_physician_chosen(desk, study, admin, project):
    opened, rusher = study(5), desk("rusher")
    rusher.grade_all()
    link = f"{URL}?whose=physician-{rusher.member.rater_id}"
    assert f'href="{link}">May be rushing' in admin.get(f"/projects/p/studies/{opened.pk}/").text
    page = admin.post(link, fields_of(admin.get(link)) | {"reason": REASON, "set_aside": ""}, follow=True)
    assert ("15 labels set aside" in page.text, counted(project)) == (True, "")
    admin.post(URL, pressed(page, "take_back"))
    assert len(counted(project)) == 15


def test_a_researcher_cannot_learn_a_pseudonym_from_an_address(spoiled, join):
    api = Client(headers={"Authorization": f"Bearer {tokens.issue(join('res', 'researcher').member, 'Mine')}"})
    replies = [
        api.post("/api/v1/set-aside", {"physician": name, "reason": REASON}, "application/json")
        for name in ("rusher@example.test", str(spoiled[1].member.rater))
    ]
    assert [reply.status_code for reply in replies] == [400, 200]
    assert replies[1].json()[0]["labels"] == 6


def test_an_import_that_is_set_aside_leaves_every_figure_and_comes_back_whole(
    load, desk, study, aside, figures, project
):
    study(1, per_response=1)
    ann = desk("ann")
    ann.grade("yyn")
    clean = figures("scores")["score"], counted(project)
    load([rows.answered(7)], "--run", "run")
    wrong = Import.objects.latest("pk").pk
    load(rows.verdicts(7, False, False, True), "--grader", "grader")
    study(0, per_response=1)
    ann.grade("nnn")
    spoilt = figures("scores"), counted(project)
    aside("--import", wrong)
    scores = figures("scores")
    assert (scores["score"], counted(project)) == clean
    assert (scores["set_aside"][0]["labels"], desk("bob").take()) == (3, None)
    aside("--import", wrong, "--undo")
    assert (figures("scores"), counted(project)) == spoilt
    assert project.runs.count() == 1


def test_a_whole_run_that_is_set_aside_gives_up_its_name_for_the_right_file(load, aside, project, admin):
    load([rows.conversation(1)])
    load([{"prompt_id": "q1", "completion": "Wrong.", "completion_id": "r1"}], "--run", "mine")
    load(rows.verdicts(1, False, False, False))
    aside("--import", Import.objects.order_by("pk")[1].pk)
    load([{"prompt_id": "q1", "completion": "Right.", "completion_id": "r1"}], "--run", "mine")
    load(rows.verdicts(1, True, True, False))
    page = admin.get("/projects/p/runs/").text
    assert ("mine scores 1.000" in page, "mine (set aside) would score 0.000 by imported" in page) == (True, True)


def test_a_preview_stores_nothing_and_shows_no_verdict(study, admin):
    url = f"/projects/p/studies/{study(2, mode='assisted', instructions='Read **this**.').pk}/preview/"
    assert "<strong>this</strong>" in admin.get(url).text
    page = admin.get(f"{url}?page=1").text
    assert ("nothing is saved" in page, "Criterion" in page, "Why " in page.replace("Why can", "")) == (
        True,
        True,
        False,
    )
    assert ("data-sync" in page, Assignment.objects.count(), Exposure.objects.count()) == (False, 0, 0)


def last_import():
    return Import.objects.latest("pk").pk


def test_setting_aside_an_addition_to_a_published_dataset_touches_only_the_addition(
    study, desk, admin, load, aside, project
):
    study(2)
    desk("ann").grade_all()
    publish(admin)
    load([rows.conversation(9)])
    aside("--import", last_import())
    assert (len(counted(project)), versions.newest(project, "main").entries.count()) == (6, 2)


def test_verdicts_that_are_set_aside_leave_the_score_that_they_gave(load, aside, command):
    load([rows.answered(1), rows.answered(2)], "--run", "run")
    load(rows.verdicts(1, True, True, False), "--grader", "g")
    load(rows.verdicts(2, False, False, False), "--grader", "g")
    aside("--import", last_import())
    said = " ".join(command("scores", "--project", "p").split())
    assert all(part in said for part in ("run scores 1.000", "(3 verdicts)", "run would score 0.500 by g"))


def test_a_graded_run_that_is_set_aside_is_on_the_empty_leaderboard_and_returns_with_its_grader(bring, aside, admin):
    first = bring(allresults([graded(rows.answered(1), True, True, False)]), "--run", "mine", "--grader", "g")
    aside("--import", first)
    assert "mine (set aside) would score 1.000" in admin.get("/projects/p/runs/").text
    bring(allresults([graded(rows.answered(1, "Right."), True, False, False)]), "--run", "right", "--grader", "h")
    assert opening.open_study(Project.objects.get(), opening.StudyPlan()).cases.count() == 1
    aside("--import", first, "--undo")
    assert Project.objects.get().grader.name == "g"


def test_a_carried_copy_goes_with_its_run(load, aside, admin, project):
    load([rows.answered(1)], "--run", "wrong")
    wrong = last_import()
    Editor(admin, "q1").save(points0="6")
    carrying.carry(project.runs.get(), project.datasets.latest("pk"))
    aside("--import", wrong)
    assert not project.runs.listed().exists()


def test_of_two_imports_that_cover_a_run_the_one_that_stays_keeps_it_aside(load, aside, project):
    load([rows.conversation(1)])
    conversations = last_import()
    load([{"prompt_id": "q1", "completion": "Rest."}], "--run", "mine")
    aside("--import", conversations)
    aside("--import", last_import())
    with pytest.raises(CommandError, match="when its import was set aside"):
        load([rows.conversation(1)])
    aside("--import", conversations, "--undo")
    assert not project.runs.listed().exists()


def test_a_sheet_that_repeats_labels_that_are_set_aside_must_replace_them(load, bring, aside, project):
    load([rows.answered(1)], "--run", "run")
    first = bring(f"{HEADER}r1,Criterion 1.0,ann,yes\n")
    aside("--import", first)
    longer = f"{HEADER}r1,Criterion 1.0,ann,yes\nr1,Criterion 1.1,ann,no\n"
    with pytest.raises(CommandError, match=r"set aside.*--replace"):
        bring(longer)
    bring(longer, "--replace", first)
    assert counted(project) == "yn"


def test_a_closed_study_that_has_lost_labels_is_on_the_overview(spoiled, aside, admin):
    ending.set_open(spoiled[0], is_open=False, actor=admin.member.user)
    aside("--physician", "rusher@example.test")
    assert "Labels on 2 responses were set aside" in admin.get("/projects/p/").text
