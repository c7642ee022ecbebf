from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.utils import timezone

from healthbench_web.accounts import links, proof
from healthbench_web.accounts.models import SignInLink, User

PASSWORD = "a long and unusual phrase"


@pytest.fixture
def link(command, project):
    return command("add_member", "Doctor@Example.test", "--project", "p", "--role", "physician").splitlines()[-1]


def is_signed_in(client):
    return client.get("/projects/p/review/").status_code == 200


def test_a_link_signs_in_once_and_only_by_its_button(link, client):
    for look in client.get, client.head:
        assert look(link).status_code == 200
    assert not is_signed_in(client)
    assert client.post(link).url == "/projects/p/"
    assert is_signed_in(client)
    second = Client()
    assert second.post(link).status_code == 410
    assert not is_signed_in(second)


def test_a_spent_link_takes_someone_who_is_signed_in_home_and_says_who_they_are(link, client):
    client.post(link)
    for send in client.get, client.post:
        page = send(link, follow=True)
        assert page.redirect_chain == [("/projects/p/", 302)]
        assert "already signed in as doctor@example.test" in page.text


def test_another_site_cannot_press_the_button(link):
    assert Client(enforce_csrf_checks=True).post(link).status_code == 403


def test_a_link_expires(link, client):
    SignInLink.objects.update(expires=timezone.now())
    assert "has been used or has expired" in client.post(link).content.decode()


def test_the_database_holds_no_usable_link_or_password(link):
    assert link.split("/")[-2] not in str(list(SignInLink.objects.values()))
    assert not links.site_owner().has_usable_password()
    assert not User.objects.get(email="doctor@example.test").has_usable_password()


def test_a_member_may_set_a_password_and_sign_in_with_it(link, client):
    client.post(link)
    client.post("/accounts/password/set/", {"password1": PASSWORD, "password2": PASSWORD})
    for password in "wrong", PASSWORD:
        elsewhere = Client()
        elsewhere.post("/accounts/login/", {"login": "DOCTOR@example.test", "password": password})
        assert is_signed_in(elsewhere) == (password == PASSWORD)
    client.post("/accounts/logout/")
    assert not is_signed_in(client)


def test_nobody_can_sign_up_or_take_another_address(link, client):
    client.post("/accounts/signup/", {"email": "new@example.test", "password1": PASSWORD})
    assert User.objects.count() == 1
    client.post(link)
    assert client.post("/accounts/email/", {"email": "other@example.test", "action_add": ""}).status_code == 404


def test_without_mail_a_forgotten_password_is_replaced_as_the_page_advises(admin, join, client, monkeypatch):
    member = join("doctor").member
    member.user.set_password("forgotten")
    member.user.save()
    assert "ask your project's admin" in client.get("/accounts/password/reset/").text
    link = admin.post(f"/projects/p/members/{member.pk}/", {"renew": ""}).context["invitation"].way_in.link
    assert "Choose a new password" in client.get(link).text
    form = client.post(link, {"forgotten": ""}).url
    assert client.post(form, {"password1": PASSWORD, "password2": PASSWORD}).url.startswith("/projects/p/")

    elsewhere = Client()
    elsewhere.post("/accounts/login/", {"login": "doctor@example.test", "password": PASSWORD})
    assert is_signed_in(elsewhere)
    monkeypatch.setattr(proof, "FRESH_MINUTES", 0)
    assert "oldpassword" in client.get(form).text
    monkeypatch.undo()
    assert "oldpassword" in elsewhere.get(form).text


def test_a_stale_tab_says_who_is_signed_in_and_leads_on(link):
    browser = Client(enforce_csrf_checks=True)
    stale = {"csrfmiddlewaretoken": str(browser.get(link).context["csrf_token"]), "next": "/projects/p/help/"}
    assert f'href="{urlsplit(link).path}">Open the page again' in browser.post(link).text
    browser.post(link, stale)
    for page in "/accounts/login/", link:
        reply = browser.post(page, stale | {"tab": "second"})
        assert (reply.status_code, "already signed in" in reply.text) == (403, True)
        assert 'href="/projects/p/help/">Continue' in reply.text


def test_pages_are_not_cached_and_load_nothing_from_other_hosts(admin):
    headers = admin.get("/projects/p/").headers
    assert headers["Cache-Control"] == "no-store"
    assert headers["Content-Security-Policy"].startswith("default-src 'self'")
