"""Every route, as every kind of visitor, against the rules that are written out here."""

import re

import pytest
from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models.functions import Now
from django.test import Client
from django.urls import URLResolver, get_resolver

from grading.graders import definitions
from healthbench_web.accounts import links
from reviews.models import Assignment, Membership, Project, Role
from reviews.people import access, members, tokens
from reviews.studies import opening, queue
from tests.support.rows import answered, labelled, verdicts

IN_PROJECT = "projects/<slug:slug>/"
# A treating clinician here is a researcher who has that mark.
PHYSICIAN, TREATING, RESEARCHER, ADMIN = ROLES = "physician", "treating", "researcher", "admin"
ADMITTED = {
    ROLES: ["", "help/", "review/"],
    (PHYSICIAN,): [
        "review/contribute/",
        "review/contribute/red-team/",
        "review/instructions/N/",
        "review/next/",
        "review/shown/",
        "review/statement/",
        "review/studies/N/",
        "review/studies/N/N/",
        "review/submitted/",
        "review/submitted/N/",
        "review/sync/",
        "review/tasks/",
        "review/tasks/N/",
        "review/tasks/N/draft/",
        "review/tasks/N/help/",
    ],
    (TREATING, RESEARCHER, ADMIN): [
        "agreement/",
        "agreement/blind-spots/",
        "agreement/frozen/",
        "agreement/frozen/N/",
        "agreement/graders/",
        "agreement/items/",
        "agreement/physicians/",
        "agreement/replace/",
        "agreement/replace/carry/N/",
        "adjudication/",
        "studies/",
        "studies/N/",
        "studies/N/admit/",
        "studies/N/hours.csv",
        "studies/N/open/",
        "studies/new/",
        "export/",
        "import/",
        "tokens/",
        "graders/",
        "graders/N/",
        "graders/N/improve/",
        "graders/improvements/N/",
        "graders/baseline/",
        "jobs/",
        "jobs/N/",
        "jobs/N/line/",
        "search/",
        "jobs/N/steer/",
        "responses/N/",
        "rubrics/",
        "rubrics/N/",
        "rubrics/checklist/",
        "rubrics/datasets/N/",
        "runs/N/cases/",
        "import/templates/N.csv",
        "rubrics/datasets/N/carry/N/",
        "rubrics/datasets/N/rubrics.csv",
        "rubrics/rewrites/",
        "rubrics/rewrites/N/ask/",
        "rubrics/work/",
        "runs/",
        "runs/N/",
        "runs/N/corrected/",
        "runs/N/details/",
        "runs/N/failures/",
        "runs/baselines/",
        "runs/breakdown/",
        "runs/charts/",
        "runs/compare/",
        "runs/compare/N/",
        "runs/compare/changes/",
        "runs/hard/",
        "runs/leading/",
        "runs/new/",
        "runs/robustness/",
        "archive/",
        "import/N/",
        "rubrics/N/withhold/",
        "set-aside/",
        "studies/N/edit/",
        "studies/N/free/",
        "studies/N/preview/",
        "studies/N/remarks/",
        "studies/N/remind/",
        "studies/N/remind/weekly/",
        "studies/N/second-looks.csv",
        "tasks/free/",
        "agreement/frozen/N/manage/",
        "runs/N/manage/",
        "studies/N/manage/",
    ],
    (RESEARCHER, ADMIN): [
        "trials/",
        "trials/N/",
        "trials/N/adjudicate/",
        "trials/N/ask-again/",
        "trials/N/data/",
        "trials/N/protocol/N.json",
        "trials/N/report/",
    ],
    (ADMIN,): [
        "agreement/replace/adopt/N/",
        "agreement/replace/models/",
        "flags/",
        "members/",
        "members/N/",
        "settings/",
        "settings/audit/",
        "graders/N/choose/",
        "graders/N/try/",
        "graders/new/",
        "graders/panel/",
        "rubrics/authoring/",
        "rubrics/datasets/N/checklist/",
        "rubrics/datasets/N/patient-data/",
        "rubrics/datasets/N/penalty/",
        "rubrics/datasets/N/write/",
        "rubrics/datasets/N/publish/",
        "rubrics/edit/N/",
        "rubrics/library/",
        "rubrics/revert/N/",
        "rubrics/sheet/",
        "trials/N/administer/",
        "trials/N/log/",
        "trials/N/protocol/",
        "trials/new/",
        "rubrics/N/erase/",
        "rubrics/N/withdraw/",
        "rubrics/changes/N/",
        "rubrics/criterion/",
        "graders/N/manage/",
        "rubrics/datasets/N/manage/",
        "rubrics/library/N/manage/",
        "settings/N/manage/",
        "trials/N/manage/",
    ],
}
ANYONE, SIGNED_IN, TOKEN, TRIAL_TOKEN = "anyone", "anyone signed in", "a researcher's token", "the trial's token"
RULES = {
    ANYONE: [
        "health/",
        "api/v1/",
        "api/v1/openapi.json",
        "accounts/login/",
        "accounts/logout/",
        "accounts/inactive/",
        "accounts/signup/",
        "accounts/link/",
        "accounts/link/<str:token>/",
        "accounts/oidc/<slug:provider_id>/login/",
        "accounts/oidc/<slug:provider_id>/login/callback/",
        "accounts/password/reset/",
        "accounts/password/reset/done/",
        "accounts/password/reset/key/done/",
        "accounts/^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        "accounts/2fa/authenticate/",
    ],
    SIGNED_IN: [
        "",
        "accounts/confirm/",
        "accounts/idle/",
        "accounts/password/change/",
        "accounts/password/set/",
        "accounts/reauthenticate/",
        "accounts/2fa/",
        "accounts/2fa/reauthenticate/",
        "accounts/2fa/totp/activate/",
        "accounts/2fa/totp/deactivate/",
        "accounts/2fa/recovery-codes/",
        "accounts/2fa/recovery-codes/generate/",
        "accounts/2fa/recovery-codes/download/",
    ],
    TOKEN: [
        "api/v1/imports",
        "api/v1/imports/<int:import_id>/undo",
        "api/v1/set-aside",
        "api/v1/jobs",
        "api/v1/jobs/grade",
        "api/v1/jobs/improve",
        "api/v1/improvements/<int:job_id>",
        "api/v1/jobs/respond",
        "api/v1/jobs/<int:job_id>",
        "api/v1/jobs/<int:job_id>/<action>",
        "api/v1/runs",
        "api/v1/graders",
        "api/v1/labels",
        "api/v1/verdicts",
        "api/v1/scores",
        "api/v1/agreement",
        "api/v1/compare",
    ],
    TRIAL_TOKEN: ["trials/<int:trial_id>/intake/"],
}
SECRET = "Only in the other project"


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def project_routes():
    return [route for route in routes() if route.startswith(IN_PROJECT)]


def address(route, slug="p", number=1):
    return "/" + re.sub(r"\(.+?\)|<.+?>", str(number), re.sub(r"\^|\$", "", route.replace("<slug:slug>", slug)))


def statuses(client, path):
    """For GET and POST, each undone afterwards."""
    found = set()
    for method in client.get, client.post:
        with transaction.atomic():
            found.add(method(path).status_code)
            transaction.set_rollback(True)
    return found


@pytest.fixture
def other(load, join, model_server):
    """A second project with one of everything, while the first has only members."""
    load([answered(1, SECRET, prompt=SECRET)], "--run", SECRET, project="other")
    load([labelled(1, {SECRET: 1, "b": 0}, completion=SECRET, prompt=SECRET)], project="other")
    load(verdicts(1, True, True, True), "--grader", SECRET, project="other")
    project = Project.objects.get(slug="other")
    grader = definitions.define(project, f"{SECRET} too", {"model": "m", "base_url": model_server.url})
    project.jobs.create(kind="grade", title=SECRET, grader=grader.rater, state="paused")
    opening.open_study(project, opening.StudyPlan(name=SECRET))
    queue.take(join("outsider", to=project).member)
    Assignment.objects.update(state=Assignment.State.SUBMITTED, submitted=Now())
    return project


def test_every_route_has_a_rule_and_every_rule_a_route():
    assert set(routes()) - set(project_routes()) == {route for stated in RULES.values() for route in stated}
    in_project = [re.sub("<.+?>", "N", route.removeprefix(IN_PROJECT)) for route in project_routes()]
    assert sorted(in_project) == sorted(route for stated in ADMITTED.values() for route in stated)


@pytest.mark.parametrize("role", [*Role.values, "outsider", "signed out"])
def test_outside_a_project_no_route_fails_or_takes_a_session_for_a_token(join, role):
    secret = Project.objects.create(slug="secret", name=SECRET)
    trial = secret.trials.create(name=SECRET, token_digest=tokens.digest("the trial's"))
    member = (
        join("member", role) if role in Role.values else join("member", "admin", to=Project.objects.create(slug="o"))
    )
    for rule, stated in RULES.items():
        for path in (address(route, number=trial.pk) for route in stated):
            client = Client()
            if role != "signed out":
                client.force_login(member.member.user)
            assert SECRET not in client.get(path, follow=True).text, path
            found = statuses(client, path)
            assert found - {405} == {401} if rule in (TOKEN, TRIAL_TOKEN) else max(found) < 500, path


@pytest.mark.parametrize("role", Role.values)
def test_a_token_opens_the_api_to_researchers_and_admins_and_nothing_else(join, role):
    client = Client(headers={"Authorization": f"Bearer {tokens.issue(join('member', role).member, 'walk')}"})
    for route in RULES[TOKEN]:
        assert (401 in statuses(client, address(route))) == (role == "physician"), route
    assert client.get("/projects/p/").url.startswith("/accounts/login/")


@pytest.mark.parametrize("role", ROLES)
def test_a_member_is_refused_exactly_where_the_table_says(join, role):
    client = join("member", RESEARCHER if role == TREATING else role)
    Membership.objects.update(is_treating=role == TREATING)
    for admitted, stated in ADMITTED.items():
        for route in stated:
            found = statuses(client, "/projects/p/" + route.replace("N", "1"))
            assert (403 not in found) if role in admitted else (found == {403}), route


def test_a_visitor_who_is_signed_out_is_sent_to_sign_in(project):
    for route in [*RULES[SIGNED_IN], *project_routes()]:
        for method in Client().get, Client().post:
            assert method(address(route)).url.startswith("/accounts/login/"), route


def test_outsiders_and_former_members_cannot_tell_that_a_project_exists(join, other):
    former = join("former", "admin")
    members.remove(former.member)
    for client in join("stranger", "admin", to=other), former:
        for route in project_routes():
            assert statuses(client, address(route)) == {404}, route
        assert "/projects/p/" not in client.get("/", follow=True).text


@pytest.fixture
def low_ids(db):
    """PostgreSQL goes on counting from earlier tests, so that no two tables would share an id."""
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), apps.get_models()):
            cursor.execute(statement)


def test_nothing_of_another_project_is_reached_through_ones_own(low_ids, admin, other):
    members.update(admin.member, role=Role.ADMIN, grades=True, is_treating=False, specialties=[], languages=[])
    numbers = {
        pk
        for app in ("reviews", "grading")
        for model in apps.get_app_config(app).get_models()
        for pk in model.objects.values_list("pk", flat=True)
    }
    own = {f"/projects/p/members/{admin.member.pk}/", f"/projects/p/settings/{admin.member.project_id}/manage/"}
    for route in project_routes():
        for path in {address(route, number=number) for number in numbers} - own:
            response = admin.get(path, follow=True)
            assert SECRET.encode() not in response.getvalue(), path
            if "<int:" in route and "instructions" not in route:
                assert not response.redirect_chain, path
                assert {response.status_code, admin.post(path).status_code} <= {404, 405}, path


def test_the_owner_is_an_admin_everywhere_even_if_invited_as_less(admin, project):
    owner = links.site_owner()
    admin.post("/projects/p/members/", {"emails": owner.email, "role": "physician"})
    assert access.membership(owner, "p").role == Role.ADMIN


def test_an_admin_gets_no_link_that_opens_another_project(admin, join, other):
    join("own")
    may = {
        email: access.may_sign_in_as(admin.member.user, links.account(email))
        for email in ("own@example.test", "outsider@example.test", links.site_owner().email)
    }
    assert [email for email, allowed in may.items() if allowed] == ["own@example.test"]
