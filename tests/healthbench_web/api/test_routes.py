import errno
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.test import Client

from grading.jobs import worker
from healthbench_web.accounts import invitations
from reviews.exchange import uploads
from reviews.models import Exposure, Project, Role, Token
from reviews.people import members, tokens
from tests.support import misreading
from tests.support.files import json_lines
from tests.support.rows import answered, conversation, labelled, verdicts


class Notebook:
    def __init__(self, secret):
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})

    def get(self, path, **query):
        return self.client.get(f"/api/v1/{path}", query)

    def post(self, path, **body):
        return self.client.post(f"/api/v1/{path}", body, "application/json")

    def upload(self, content, **fields):
        return self.client.post("/api/v1/imports", {"files": SimpleUploadedFile("a.jsonl", content), **fields})

    def finish(self, started):
        assert started.status_code == 202, started.text
        worker.work(started.json()["id"])
        return self.get(f"jobs/{started.json()['id']}").json()

    def pages(self, path, **query):
        found = [self.get(path, **query).json()]
        while found[-1]["next"]:
            found.append(self.get(path, after=found[-1]["next"], **query).json())
        return [page["items"] for page in found]


@pytest.fixture
def api(admin):
    return Notebook(tokens.issue(admin.member, "notebook"))


@pytest.fixture
def judged(project, load):
    load([answered(n) for n in range(3)], "--run", "run")
    load([v for n in range(3) for v in verdicts(n, True, False, False)], "--grader", "g")
    load([labelled(n, {"a": 1, "b": n % 2}) for n in range(3)])


def test_a_token_is_shown_once_stored_as_a_hash_and_revocable(admin):
    secret = re.search(r"hbw_[\w-]+", admin.post("/projects/p/tokens/", {"name": "notebook"}).text)[0]
    assert secret not in admin.get("/projects/p/tokens/").text + str(list(Token.objects.values()))
    assert Notebook(secret).get("runs").json() == []
    admin.post("/projects/p/tokens/", {"revoke": Token.objects.get().pk})
    assert Notebook(secret).get("runs").status_code == 401


def test_a_researcher_neither_sees_nor_revokes_the_tokens_of_others(api, join):
    researcher = join("researcher", "researcher")
    assert "notebook" not in researcher.get("/projects/p/tokens/").text
    researcher.post("/projects/p/tokens/", {"revoke": Token.objects.get().pk})
    assert api.get("runs").status_code == 200


def test_a_token_ends_with_the_membership_and_an_invitation_does_not_revive_it(api, admin, project):
    members.remove(admin.member)
    assert api.get("runs").status_code == 401
    invitations.invite(project, admin.member.user.email, Role.ADMIN)
    assert api.get("runs").status_code == 401


def test_a_token_opens_one_project_though_its_maker_is_in_two(judged, join, project):
    job = project.jobs.create(kind="grade", title="Ours")
    join("both", "admin")
    api = Notebook(tokens.issue(join("both", "admin", to=Project.objects.create(slug="other")).member, "other"))
    assert [api.get("runs").json(), api.get("graders").json(), *api.pages("labels"), *api.pages("jobs")] == [[]] * 4
    assert api.get(f"jobs/{job.pk}").status_code == api.post(f"jobs/{job.pk}/cancel").status_code == 404
    assert api.get("verdicts", grader="g").status_code == api.get("scores", run="run").status_code == 400


def test_an_upload_is_imported_by_a_job_and_a_bad_one_not_at_all(api):
    failed = api.finish(api.upload(json_lines([answered(1)]) + b"{oops", run="mine"))
    assert (failed["state"], api.get("runs").json()) == ("failed", [])
    assert "a.jsonl" in failed["message"]
    assert api.finish(api.upload(json_lines([answered(1)]), run="mine"))["state"] == "done"
    assert api.get("runs").json() == [{"name": "mine", "dataset": "main", "responses": 1}]
    assert [[job["state"] for job in page] for page in api.pages("jobs", limit=1)] == [["failed"], ["done"]]
    assert "healthbench-hard" in api.client.post("/api/v1/imports", {"published": "other"}).json()["detail"]


@pytest.mark.django_db(transaction=True)
def test_a_model_answers_and_is_then_graded_and_scored(api, load, model_server):
    load([conversation(1), conversation(2)])
    api.finish(api.post("jobs/grade", grader="g", model="m"))
    job = api.finish(api.post("jobs/respond", run="new", model="m", grader="g", input_price=1, output_price=2))
    assert (job["state"], job["done"], job["cost"] > 0) == ("done", 2, True)
    worker.work(job["following"])
    assert api.get("scores").json()["score"] == 0.5
    assert api.get("graders").json() == [{"name": "g", "version": 1}]


@pytest.mark.django_db(transaction=True)
def test_a_grader_is_tested_until_settled_and_then_improved(api, load, model_server):
    load([misreading.labelled(number, "ab") for number in range(16)])
    misreading.write_notes()
    model_server.answer = misreading.answer
    tested = api.finish(api.post("jobs/grade", grader="g", model="m", until_settled=True))
    assert (tested["kind"], tested["done"]) == ("settle", 16)
    job = api.finish(api.post("jobs/improve", grader="g", rounds=1))
    assert api.get(f"improvements/{job['id']}").json()["new_version"] == "g@2"


def test_a_job_is_paused_resumed_under_a_new_cap_and_cancelled(api, project, model_server):
    job = api.post("jobs/grade", grader="g", model="m", input_price=1, output_price=1, cap=1).json()["id"]
    states = [api.post(f"jobs/{job}/{action}").json()["state"] for action in ("pause", "resume?cap=2", "cancel")]
    assert (states, project.jobs.get().cap) == (["paused", "queued", "cancelled"], 2)


def test_an_import_can_be_cancelled_but_not_paused(api):
    job = api.upload(json_lines([answered(1)])).json()["id"]
    assert api.post(f"jobs/{job}/pause").json() == {"detail": "An import can only be cancelled."}
    assert api.post(f"jobs/{job}/cancel").json()["state"] == "cancelled"


def test_only_an_admins_token_makes_a_grader(api, join, model_server):
    researcher = Notebook(tokens.issue(join("researcher", "researcher").member, "theirs"))
    assert researcher.post("jobs/grade", grader="g", model="m").status_code == 403
    api.post("jobs/grade", grader="g", model="m")
    assert researcher.post("jobs/grade", grader="g").status_code == 202


def test_a_refused_order_says_why_and_leaves_nothing(api, load, project, model_server):
    load([conversation(1)])
    for path, order, status, words in [
        ("grade", {"grader": "g", "base_url": f"{model_server.url}/unlisted"}, 400, "not among"),
        ("grade", {"grader": "g", "run": "absent"}, 400, "no run named"),
        ("grade", {"grader": "g", "cap": 1}, 400, "prices"),
        ("grade", {"grader": "g", "limt": 1}, 422, "limt"),
        ("grade", {"grader": "g\0"}, 422, "grader"),
        ("respond", {"run": "r", "samples": 5000}, 400, "at most 1,000 samples. The field is `samples`."),
        ("respond", {"run": "r", "limit": 0}, 422, "limit"),
    ]:
        reply = api.post(f"jobs/{path}", model="m", **order)
        assert (reply.status_code, words in str(reply.json()["detail"])) == (status, True), order
    assert (api.get("graders").json(), api.get("runs").json(), project.jobs.count()) == ([], [], 0)


def test_pages_hold_each_judgment_once_as_the_schema_describes_it(api, judged):
    pages = api.pages("verdicts", limit=4)
    assert [len(page) for page in pages] == [4, 4, 1]
    given = [verdict for page in pages for verdict in page]
    assert [v["criterion"] for v in given if v["met"] is True] == [f"Criterion {n}.0" for n in range(3)]
    schemas = api.get("openapi.json").json()["components"]["schemas"]
    assert set(given[0]) == set(schemas["JudgmentOut"]["properties"])
    labels = api.pages("labels", limit=3)
    assert [len(page) for page in labels] == [3, 3]
    assert sum(label["met"] for page in labels for label in page) == 4


def test_judgments_that_are_sent_are_an_exposure_and_figures_are_not(api, judged, figures):
    assert api.get("scores").json() == figures("scores")
    assert api.get("agreement", by="axis").json() == figures("agreement", "--by", "axis")
    assert not Exposure.objects.exists()
    (verdict,) = api.get("verdicts", limit=1).json()["items"]
    assert Exposure.objects.get().response_id == verdict["response"]


def test_a_mistyped_filter_gives_no_figure(api, judged):
    for query in {"them": "hedging"}, {"by": "colour"}, {"study": "absent"}, {"grader": "absent"}:
        assert api.get("agreement", **query).status_code == 400, query


def test_a_name_that_could_be_several_things_is_asked_for_as_a_field(api, load):
    for name in "ab":
        load([conversation(1)], "--dataset", name)
    reply = api.post("jobs/respond", model="m", run="r")
    assert reply.json() == {"detail": "Say which dataset: a, b. The field is `dataset`."}


def test_of_several_graders_the_projects_is_meant(api, judged, load):
    load(verdicts(0, True), "--grader", "h")
    assert (
        api.get("verdicts").json() == api.get("verdicts", grader="g").json() != api.get("verdicts", grader="h").json()
    )


def test_a_full_disk_is_an_error_in_json(api, project, monkeypatch):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(uploads, "keep", full)
    reply = api.upload(b"{}")
    assert (reply.status_code, "disk" in reply.json()["detail"], project.jobs.count()) == (507, True, 0)


@pytest.mark.parametrize(("name", "field"), [("scores", "score"), ("agreement", "grader_macro_f1")])
def test_fail_under_passes_at_the_figure_and_exits_with_3_above_it(judged, figures, name, field):
    value = figures(name)[field]
    assert figures(name, "--fail-under", value)[field] == value
    with pytest.raises(CommandError, match="under") as failure:
        figures(name, "--fail-under", value + 0.001)
    assert failure.value.returncode == 3


def test_an_undefined_figure_does_not_pass(project, figures):
    with pytest.raises(CommandError, match="undefined"):
        figures("agreement", "--fail-under", 0)
