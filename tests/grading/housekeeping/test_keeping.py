import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import connection

from grading import demo
from grading.graders import definitions
from grading.housekeeping.kinds import KEEPERS
from grading.trials import protocols
from healthbench_web.accounts import links
from reviews.curation import library
from reviews.datasets import rubrics
from reviews.models import Project
from reviews.studies import opening
from tests.support import rows
from tests.support.curation import CONFIRMED, do, newest_entry, pressed
from tests.support.desk import Desk, counted

P = "/projects/p/"
PLACES = {
    "run": "runs",
    "rater": "graders",
    "dataset": "rubrics/datasets",
    "study": "studies",
    "frozenreport": "agreement/frozen",
    "consensuscriterion": "rubrics/library",
    "trial": "trials",
    "project": "settings",
}
LISTS = PLACES | {"dataset": "export"}


def url_of(kind, thing):
    return f"{P}{PLACES[kind]}/{thing.pk}/manage/"


@pytest.fixture
def things(project, load, admin):
    """One of each kind, on which nothing rests."""
    load([rows.answered(1)], "--run", "base")
    load(rows.verdicts(1, True, True, True), "--grader", "first")
    load([{"prompt_id": "q1", "completion": "Rest."}], "--run", "Spare-run")
    load([rows.conversation(2)], "--dataset", "Spare-dataset")
    model = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}
    criterion = project.criteria.first()
    return {
        "run": project.runs.get(name="Spare-run"),
        "rater": definitions.define(project, "Spare-grader", model, by_operator=True).rater,
        "dataset": project.datasets.get(name="Spare-dataset"),
        "study": opening.open_study(project, opening.StudyPlan(name="Spare-study", run="base")),
        "frozenreport": project.frozen_reports.create(author=admin.member.user, name="Spare-report", outputs={}),
        "consensuscriterion": project.library.create(
            theme="hedging", category="a", name="Spareone", criterion=criterion
        ),
        "trial": protocols.create(project, "Spare-trial", {"outcomes": [{"name": "died"}]}).trial,
    }


@pytest.mark.parametrize("kind", sorted(KEEPERS.keys() - {"project"}))
def test_each_kind_is_renamed_archived_restored_and_deleted(things, admin, kind):
    url = url_of(kind, things[kind])

    def is_listed():
        return "Renamed" in admin.get(f"{P}{LISTS[kind]}/").text

    admin.post(url, {"rename": "", "name": "Renamed"}, follow=True)
    assert is_listed()
    admin.post(url, {"archive": ""}, follow=True)
    assert (is_listed(), "Renamed" in admin.get(f"{P}archive/").text) == (False, True)
    assert f'href="{url}">Undo' in admin.get(P).text
    admin.post(url, {"restore": ""}, follow=True)
    assert "cannot be undone" in admin.post(url, {"delete": ""}).text
    assert is_listed()
    assert "Deleted the" in admin.post(url, {"delete": ""} | CONFIRMED, follow=True).text
    connection.check_constraints()
    assert (is_listed(), admin.get(url).status_code) == (False, 404)


def test_what_something_rests_on_is_not_deleted(things, project, admin, join):
    Desk(join("ann")).grade()
    resting = {
        ("run", project.runs.get(name="base")): "3 verdicts; 3 labels; the study “Spare-study”",
        ("rater", project.raters.get(name="first")): "3 verdicts",
        ("dataset", project.datasets.get(name="main")): "the run “base”",
        ("study", things["study"]): "1 submission or draft by a physician",
        ("project", project): "1 submission or draft by a physician",
    }
    for which, said in resting.items():
        assert 'name="delete"' not in admin.get(url_of(*which)).text
        assert said in admin.post(url_of(*which), {"delete": ""} | CONFIRMED).text
    assert counted(project) == "yyy"
    run = project.runs.get(name="base")
    assert f'href="{P}import/{run.source_id}/"' in admin.get(url_of("run", run)).text


def test_a_name_that_is_taken_or_nearly_so_is_refused(things, admin):
    for name in "base", "Base", "a@b":
        assert admin.post(url_of("run", things["run"]), {"rename": "", "name": name}).status_code == 200
    things["run"].refresh_from_db()
    assert things["run"].name == "Spare-run"


def test_an_archived_run_is_not_served_graded_or_added_to(things, project, admin, join, load, command, model_server):
    admin.post(url_of("run", project.runs.get(name="base")), {"archive": ""})
    assert Desk(join("ann")).take() is None
    command("grade", "--project", "p", "--grader", "g", "--model", "m")
    assert ["Rest." in received.text for received in model_server.received] == [True] * 3
    with pytest.raises(CommandError, match="“base” is archived"):
        load([rows.answered(3)], "--run", "base")


def test_archiving_a_grader_never_changes_whose_figures_the_project_shows(things, project, admin, load):
    url = url_of("rater", project.raters.get(name="first"))
    admin.post(url, {"archive": ""})
    admin.post(url, {"restore": ""})
    load(rows.verdicts(1, False), "--grader", "second")
    assert "Make another the project" in admin.post(url, {"archive": ""}, follow=True).text
    assert Project.objects.get().grader.name == "first"


def test_a_renamed_dataset_keeps_its_penalty_its_variants_and_its_saved_links(project, load, admin, figures, join):
    load([rows.answered(1, canary=rows.CANARY)], "--dataset", "hard", "--run", "run")
    load(rows.verdicts(1, True, True, False))
    load([{"variant_of": "q1", "kind": "reworded", "prompt": "Put 1"}])
    page = admin.get(f"{P}runs/")
    saved = admin.post(f"{P}runs/", pressed(page, "save") | {"name": "Saved"}).url
    for kind, thing in {"dataset": project.datasets.get(), "rater": project.raters.graders().get()}.items():
        admin.post(url_of(kind, thing), {"rename": "", "name": "new"})
    do(join("vetter"), "vet-variant", decision="accept")
    assert figures("scores")["length_adjusted"]["penalty"] == 0.0392
    assert sorted(project.datasets.values_list("name", flat=True)) == ["new", "new variants"]
    assert "grader=new%401" in admin.get(saved).text
    assert admin.get(f"{P}runs/?{project.frozen_reports.get().query}").status_code == 200


def test_a_renamed_consensus_criterion_is_renamed_in_its_rubrics(project, load, admin):
    load([rows.conversation(1)])
    library.fill_from_rubrics(project)
    admin.post(url_of("consensuscriterion", project.library.get()), {"rename": "", "name": "is right"})
    assert "cluster:hedging_no-uncertainty_is_right" in rubrics.lines_of(newest_entry("q1").rubric_id)[0].tags


def test_an_archived_project_gives_no_work_and_is_folded_away(things, project, admin, join):
    admin.post(url_of("project", project), {"archive": ""})
    assert Desk(join("ann")).take() is None
    assert "Archived projects" in admin.get("/").text


def test_deleting_the_demo_leaves_no_row_of_it(client, db):
    project = demo.load(links.site_owner())
    client.force_login(links.site_owner())
    client.post(f"/projects/demo/settings/{project.pk}/manage/", {"delete": ""} | CONFIRMED)
    connection.check_constraints()
    ours = [model for app in ("reviews", "grading", "trials") for model in apps.get_app_config(app).get_models()]
    assert {model.__name__: model.objects.count() for model in ours if model.objects.exists()} == {"AuditEvent": 1}
