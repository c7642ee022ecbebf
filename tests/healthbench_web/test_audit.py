from django.test import Client

from reviews.models import Enrolment, Project, Study
from reviews.people import tokens
from tests.support.curation import Editor, fields_of, publish
from tests.support.rows import answered, conversation


def test_the_log_has_sign_ins_roles_imports_exports_and_edits_newest_first(admin, load, command):
    Client().post("/accounts/login/", {"login": "admin@example.test", "password": "wrong"})
    command("add_member", "new@example.test", "--project", "p", "--role", "researcher")
    load([conversation(1)])
    Editor(admin, "q1").save(text0="Asks about fever.")
    publish(admin)
    command("export_data", "--project", "p", "--kind", "eval")
    entries = [(who, what) for _, who, what in admin.get("/projects/p/settings/audit/").context["page"]]
    assert [(who, what.split()[0]) for who, what in reversed(entries)] == [
        ("admin@example.test", "Signed"),
        ("admin@example.test", "Someone"),
        (None, "Invited"),
        (None, "Imported"),
        ("admin@example.test", "Changed"),
        ("admin@example.test", "Published"),
        (None, "Asked"),
    ]
    assert entries[2][1] == "Changed the rubric of “q1” in main: Clearer"


def test_a_report_is_logged_when_it_is_downloaded_and_not_when_it_is_read(admin, project):
    for path in "/projects/p/agreement/", "/projects/p/agreement/?format=csv":
        admin.get(path)
    assert project.audit_events.get(description__contains="agreement").description == f"Downloaded {path}"


def test_the_log_has_nothing_of_another_project(admin, join, load):
    load([conversation(1)], project="other")
    join("stranger", "admin", to=Project.objects.get(slug="other"))
    assert [who for _, who, _ in admin.get("/projects/p/settings/audit/").context["page"]] == ["admin@example.test"]


def logged(admin):
    return [what for _, _, what in admin.get("/projects/p/settings/audit/").context["page"]]


def test_opening_and_closing_a_study_and_admitting_a_physician_are_logged(admin, load, join):
    load([answered(1)], "--run", "run")
    fields = fields_of(admin.get("/projects/p/studies/new/")) | {"name": "S", "confirmed": ""}
    url = admin.post("/projects/p/studies/new/", fields).url
    admin.post(f"{url}open/", {"open": "no"})
    admin.post(f"{url}open/", {"open": "yes"})
    failed = Enrolment.objects.create(study=Study.objects.get(), rater=join("ann").member.rater, has_passed=False)
    admin.post(f"{url}admit/", {"enrolment": failed.pk})
    on_study = [what.split()[0] for what in reversed(logged(admin)) if "“S”" in what]
    assert on_study == ["Opened", "Closed", "Reopened", "Admitted"]


def test_every_read_of_the_api_is_logged_once(admin):
    headers = {"Authorization": f"Bearer {tokens.issue(admin.member, 'Mine')}"}
    paths = [f"/api/v1/{name}" for name in ("jobs", "runs", "graders", "labels", "verdicts", "scores", "agreement")]
    for path in paths * 2:
        Client().get(path, headers=headers)
    assert [what for what in reversed(logged(admin)) if what.startswith("Read")] == [f"Read {path}" for path in paths]


def test_a_removed_members_sign_ins_stay_in_the_log(admin, join):
    member = join("former").member
    admin.post(f"/projects/p/members/{member.pk}/", {"remove": ""})
    entries = admin.get("/projects/p/settings/audit/").context["page"]
    assert [what for _, who, what in entries if who == "former@example.test"] == ["Signed in"]
