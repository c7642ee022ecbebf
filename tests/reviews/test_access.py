"""Every route, as every kind of visitor. A route added to the site is walked without being named here."""

import re

import pytest
from django.apps import apps
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from grading.engine import graders
from healthbench_web.accounts import links
from reviews import access, members
from reviews.access import Right
from reviews.models import Assignment, Project, Role
from reviews.studies import opening, queue
from tests.support.rows import answered, labelled, verdicts

IN_PROJECT = "projects/<slug:slug>/"
RIGHTS = {
    "physician": {Right.ENTER, Right.GRADE},
    "researcher": {Right.ENTER, Right.RESEARCH, Right.INVESTIGATE},
    "admin": {Right.ENTER, Right.RESEARCH, Right.INVESTIGATE, Right.ADMINISTER},
}
# What may be less than a researcher's, and what must be an admin's. Anything else needs a researcher or more.
FOR_PHYSICIANS = ("review/",)
FOR_ADMINS = ("members/", "settings/", "graders/new/")
SECRET = "Only in the other project"


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern), pattern.callback


def project_routes():
    return [(route, view) for route, view in routes() if route.startswith(IN_PROJECT)]


def address(route, slug="p", number=1):
    return "/" + re.sub(r"<[^>]+>", str(number), route.replace("<slug:slug>", slug))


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
    grader = graders.define(project, f"{SECRET} too", {"model": "m", "base_url": model_server.url})
    project.jobs.create(kind="grade", title=SECRET, grader=grader.rater, state="paused")
    opening.open_study(project, opening.Plan(name=SECRET))
    queue.take(join("outsider", to=project).member)
    Assignment.objects.update(state=Assignment.State.SUBMITTED)
    return project


def test_every_project_route_has_a_rule():
    assert len(project_routes()) > 30
    assert [route for route, view in project_routes() if not hasattr(view, "right")] == []


def test_no_other_route_names_a_project():
    assert [route for route, view in routes() if "<slug" in route and not hasattr(view, "right")] == []


def test_physicians_have_only_their_own_screens_and_only_admins_manage():
    rights = {route.removeprefix(IN_PROJECT): view.right for route, view in project_routes()}
    open_to_physicians = {route for route, right in rights.items() if right in RIGHTS["physician"]}
    assert {route for route in open_to_physicians if not route.startswith(FOR_PHYSICIANS)} == {""}
    assert {right for route, right in rights.items() if route.startswith(FOR_ADMINS)} == {Right.ADMINISTER}


@pytest.mark.parametrize("role", RIGHTS)
def test_a_member_is_refused_exactly_where_their_role_lacks_the_right(join, role):
    client = join("member", role)
    for route, view in project_routes():
        found = statuses(client, address(route))
        assert (403 not in found) if view.right in RIGHTS[role] else (found == {403}), route


def test_a_visitor_who_is_signed_out_is_sent_to_sign_in(project):
    for route in ["", *dict(project_routes())]:
        for method in Client().get, Client().post:
            assert method(address(route)).url.startswith("/accounts/login/"), route


def test_outsiders_and_former_members_cannot_tell_that_a_project_exists(join, other):
    former = join("former", "admin")
    members.remove(former.member)
    for client in join("stranger", "admin", to=other), former:
        for route, _ in project_routes():
            assert statuses(client, address(route)) == {404}, route
        assert "/projects/p/" not in client.get("/", follow=True).text


def test_nothing_of_another_project_is_reached_through_ones_own(admin, other):
    members.describe(admin.member, role=Role.ADMIN, grades=True, specialties=[], spoken=[])
    numbers = {
        pk
        for app in ("reviews", "grading")
        for model in apps.get_app_config(app).get_models()
        for pk in model.objects.values_list("pk", flat=True)
    }
    own = {f"/projects/p/members/{admin.member.pk}/"}
    for route, _ in project_routes():
        for path in {address(route, number=number) for number in numbers} - own:
            response = admin.get(path, follow=True)
            assert SECRET.encode() not in response.getvalue(), path
            if "<int:" in route:
                assert statuses(admin, path) <= {404, 405} or "instructions" in path, path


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
