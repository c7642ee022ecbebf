import re
import threading
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from healthbench_web.accounts import links, mailed_links
from healthbench_web.accounts.models import SignInLink
from reviews.people import members
from tests.healthbench_web.test_signing_in import ASK, EMAIL, by_link, is_in, turn_on
from tests.support.authenticator import code


@pytest.fixture
def doctor(join, settings):
    settings.SENDS_MAIL = True
    return join("doctor").member


def ask(email=EMAIL, **fields):
    reply = Client().post("/accounts/link/", {"login": email, **fields}, follow=True)
    for thread in threading.enumerate():
        if thread.name == "sign-in-mail":
            thread.join()
    return reply


def link_in(letter):
    return re.search(r"http\S+", letter.body)[0]


def test_a_site_without_mail_offers_no_link(db, client):
    assert "Email me" not in client.get("/accounts/login/").text
    assert ask().status_code == 404


@pytest.mark.parametrize(
    ("wanted", "reached"), [("/projects/p/help/?a=1&b=2",) * 2, ("https://elsewhere.invalid/", "/")]
)
def test_a_mailed_link_is_short_lived_and_leads_where_they_were_going(doctor, client, mailoutbox, wanted, reached):
    assert "Email me a sign-in link" in client.get("/accounts/login/").text
    ask(EMAIL.upper(), next=wanted)
    (letter,) = mailoutbox
    assert letter.to == [EMAIL]
    assert SignInLink.objects.get().expires <= timezone.now() + timedelta(minutes=15)
    assert client.post(link_in(letter)).url == reached
    assert is_in(client)


def test_strangers_former_members_and_the_owner_get_the_same_page_and_no_mail(doctor, join, mailoutbox):
    members.remove(join("former").member)
    owner = join("owner").member.user
    owner.is_owner = True
    owner.save()
    emails = EMAIL, "stranger@example.test", "former@example.test", owner.email
    pages = {re.sub(r'value="\w{64}"', "", ask(email).text.replace(email, "")) for email in emails}
    assert (len(pages), [letter.to for letter in mailoutbox]) == (1, [[EMAIL]])


def test_the_reply_does_not_wait_for_the_mail_server(doctor, client, monkeypatch):
    answered, waits = threading.Event(), []
    monkeypatch.setattr(mailed_links, "_deliver", lambda letter: waits.append(answered.wait(5)))
    client.post("/accounts/link/", {"login": EMAIL})
    assert waits == []
    answered.set()


@pytest.mark.parametrize("email", [EMAIL, "stranger@example.test"])
def test_asking_is_limited_for_any_address(doctor, email):
    assert [ask(email).status_code for _ in range(4)] == [200, 200, 200, 429]


def test_a_mistyped_address_is_kept_with_the_way_back(doctor):
    page = ask("doctor@", next="/projects/p/").text
    assert all(kept in page for kept in ("Enter a valid email", 'value="doctor@"', 'value="/projects/p/"'))


def test_a_mailed_link_needs_the_second_factor_and_ends_with_a_reset(doctor, client, mailoutbox):
    key = turn_on(by_link(doctor))
    ask()
    assert client.post(link_in(mailoutbox[0])).url == ASK
    assert not is_in(client)
    client.post(ASK, {"code": code(key, 1)})
    assert is_in(client)
    ask()
    links.reset(doctor.user)
    assert Client().post(link_in(mailoutbox[1])).status_code == 410


def test_asking_ends_earlier_short_links_at_once_and_an_invitation_only_when_used(doctor, mailoutbox):
    invitation = links.issue(doctor.user)
    ask(), ask()
    first, second = map(link_in, mailoutbox)
    assert [Client().get(link).status_code for link in (invitation, first, second)] == [200, 410, 200]
    Client().post(second)
    assert Client().get(invitation).status_code == 410
