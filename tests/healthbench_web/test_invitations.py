"""An admin may keep a link that was meant for someone else. That must never lead them into another project."""

from unittest.mock import Mock
from urllib.parse import urlencode

import pytest
from django.core.mail.backends.locmem import EmailBackend
from django.test import Client

from healthbench_web.accounts import holds, invitations, links
from healthbench_web.accounts.single_sign_on import InvitedAndVerified
from reviews.core import deleting
from reviews.core.errors import UserError
from reviews.models import Project, Role
from reviews.people import members, tokens
from tests.healthbench_web.test_members import links_in
from tests.healthbench_web.test_signing_in import ASK, EMAIL, PASSWORD, by_password, turn_on
from tests.support.authenticator import code

CONFIRM = "/accounts/confirm/"


@pytest.fixture
def other(db):
    return Project.objects.create(slug="other", name="Other")


def invite(project, by=None, role=Role.PHYSICIAN):
    return invitations.invite(project, EMAIL, role, actor=by and by.member.user)


def opened(invitation):
    client = Client()
    client.post(invitation.way_in.link)
    return client


def with_password(client):
    client.post("/accounts/password/set/", {"password1": PASSWORD, "password2": PASSWORD})
    return client


def reaches(client, slug):
    return client.get(f"/projects/{slug}/help/").status_code == 200


@pytest.mark.parametrize("operator_was_first", [False, True])
@pytest.mark.parametrize("inviter", ["operator", "admin of both"])
def test_a_kept_link_does_not_follow_its_person_into_another_project(
    project, other, admin, join, inviter, operator_was_first
):
    if operator_was_first:
        invite(project)
    session, spare = with_password(opened(invite(project, admin))), invite(project, admin)
    second = None if inviter == "operator" else join("second", "admin", to=other)
    if second:
        members.add_member(project, second.member.user, Role.ADMIN)
    new = invite(other, second)
    assert not invite(project, admin).way_in.signs_in

    def is_followed():
        kept = session, by_password(), opened(spare)
        for client in kept:
            client.post(CONFIRM, {"password": PASSWORD})
        return any(reaches(client, "other") for client in kept)

    assert not is_followed()
    doctor = opened(new)
    assert doctor.post(CONFIRM, {"forgotten": ""}).url.startswith("/accounts/password/set/")
    assert (reaches(doctor, "other"), is_followed()) == (True, False)


def test_a_held_admin_gets_no_link_for_themselves_or_a_colleague(project, other, admin, join):
    session = opened(invite(project, admin, Role.ADMIN))
    members.add_member(other, join("colleague").member.user, Role.PHYSICIAN)
    invite(other, role=Role.ADMIN)
    page = session.post("/projects/p/members/", {"emails": f"{EMAIL} colleague@example.test", "role": "admin"})
    assert (page.status_code, links_in(page.text)) == (201, [])


def test_joining_a_second_project_takes_nothing_away(project, other, admin):
    first = invite(project, admin)
    laptop = with_password(opened(first))
    laptop.post("/accounts/reauthenticate/", {"password": PASSWORD})
    key, secret = turn_on(laptop), tokens.issue(first.member, "notebook")
    new = invite(other)
    assert "your other projects go on as before" in new.letter().body
    assert "Open your invitation first" in laptop.get("/projects/other/", follow=True).text
    assert reaches(laptop, "p")

    phone = opened(new)
    page = phone.post(ASK, {"code": code(key, 1)}, follow=True)
    assert "signs you out on other devices" in page.text
    confirm = page.redirect_chain[-1][0]
    assert "Incorrect password" in phone.post(confirm, {"password": "wrong"}).text
    assert phone.post(confirm, {"password": PASSWORD}).url == "/projects/other/"
    assert (reaches(phone, "other"), reaches(laptop, "p")) == (True, False)
    assert (by_password().reply.url, tokens.holder(secret)) == (ASK, first.member)


def test_single_sign_on_is_offered_to_confirm_an_account(project, other, admin, monkeypatch):
    session = opened(invite(project, admin))
    invite(other)
    provider = Mock(uses_apps=False, get_login_url=lambda request, **query: f"/sso/?{urlencode(query)}")
    provider.name = "the hospital"
    monkeypatch.setattr(InvitedAndVerified, "list_providers", lambda self, request: [provider])
    page = session.get("/projects/other/", follow=True).text
    assert ("Confirm with the hospital" in page, "/sso/?next=%2Fprojects%2Fother%2F" in page) == (True, True)


def test_deleting_the_second_project_does_not_clear_the_doubt(project, other, admin):
    opened(invite(project, admin))
    invite(other)
    deleting.purge(Project.objects.filter(pk=other.pk))
    assert holds.is_in_doubt(links.account(EMAIL))


def test_another_projects_admin_can_add_them_only_by_mail(project, other, admin, join, settings, mailoutbox):
    session, second = opened(invite(project, admin)), join("second", "admin", to=other)
    with pytest.raises(UserError, match="Only the site's owner can add"):
        invite(other, second)
    pasted = {"emails": f"first@example.test\n{EMAIL}", "role": "physician"}
    assert "Nobody was invited" in second.post("/projects/other/members/", pasted).text
    assert other.members.count() == 1
    invite(project, admin)
    settings.SENDS_MAIL = True
    form = {"emails": EMAIL, "role": "physician", "by_mail": "on"}
    with pytest.MonkeyPatch.context() as broken:
        broken.setattr(EmailBackend, "send_messages", Mock(side_effect=ConnectionError))
        page = second.post("/projects/other/members/", form).text
    assert (links_in(page), "has ended their link to another project" in page) == ([], True)
    assert "has yet to confirm" in second.post("/projects/other/members/", form).text
    doctor = Client()
    doctor.post(links_in(mailoutbox[0].body)[0])
    doctor.post(CONFIRM)
    assert (reaches(doctor, "other"), reaches(session, "other")) == (True, False)


@pytest.mark.parametrize("way", ["operator", "mail"])
def test_someone_whose_link_no_admin_saw_joins_another_project_and_stays_signed_in(project, other, admin, join, way):
    actor = admin.member.user if way == "mail" else None
    doctor = opened(invitations.invite(project, EMAIL, Role.PHYSICIAN, actor=actor, by_mail=way == "mail"))
    assert not invite(other, join("second", "admin", to=other)).way_in.signs_in
    assert reaches(doctor, "other")
