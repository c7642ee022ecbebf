import pytest
from django.test import Client

from healthbench_web.accounts import links
from healthbench_web.accounts.shared_computer import ACTIVE_AT
from tests.healthbench_web.test_signing_in import ASK, EMAIL, PASSWORD, by_link, give_password, is_in, turn_on
from tests.support.authenticator import code

SCRIPT = {"Accept": "application/json"}


@pytest.fixture
def doctor(join):
    return join("doctor").member


def sign_in(member, way="link", client=None, **box):
    client = client or Client()
    give_password(member)
    address = links.issue(member.user) if way == "link" else "/accounts/login/"
    client.post(address, {"login": EMAIL, "password": PASSWORD, **box})
    return client


def wait(client, minutes):
    session = client.session
    session[ACTIVE_AT] -= minutes * 60
    session.save()


def poll(client, member):
    message = {"member": member.pk, "holding": []}
    return client.post("/projects/p/review/shown/", message, "application/json", headers=SCRIPT).status_code


@pytest.mark.parametrize("way", ["link", "password"])
@pytest.mark.parametrize("has_second_factor", [False, True])
def test_an_idle_person_is_signed_out_however_they_signed_in(doctor, way, has_second_factor):
    key = has_second_factor and turn_on(by_link(doctor))
    client = sign_in(doctor, way, shared="on")
    if key:
        client.post(ASK, {"code": code(key, 1)})
    assert not client.cookies["sessionid"]["max-age"]
    assert "idle.js" in client.get("/projects/p/review/").text
    wait(client, 15)
    page = client.get("/projects/p/review/", follow=True).text
    assert all(part in page for part in ("You were signed out", 'value="/projects/p/review/"', " checked"))
    assert not is_in(client)


def test_polls_are_not_activity(doctor):
    client = sign_in(doctor, shared="on")
    wait(client, 10)
    assert poll(client, doctor) == 200
    client.get("/projects/p/", headers={"HX-Request": "true"})
    assert client.get("/accounts/idle/", headers=SCRIPT).json()["seconds"] == pytest.approx(300, abs=30)
    wait(client, 5)
    assert poll(client, doctor) == 401


def test_a_page_or_a_key_is_activity_until_it_is_too_late(doctor):
    client = sign_in(doctor, shared="on")
    for act in lambda: client.get("/"), lambda: client.post("/accounts/idle/", headers=SCRIPT):
        wait(client, 10)
        act()
    wait(client, 10)
    assert poll(client, doctor) == 200
    wait(client, 5)
    client.post("/accounts/idle/", headers=SCRIPT)
    assert not is_in(client)


@pytest.mark.parametrize("way", ["link", "password"])
def test_without_the_box_a_session_lasts(doctor, way):
    client = Client()
    client.post("/accounts/login/", {"login": EMAIL, "password": "wrong", "shared": "on"})
    sign_in(doctor, way, client)
    assert client.cookies["sessionid"]["max-age"] == 30 * 24 * 3600
    assert "idle.js" not in client.get("/projects/p/review/").text


def test_the_choice_cannot_be_undone_without_signing_in_again(doctor):
    client = sign_in(doctor, shared="on")
    client.post("/accounts/login/")
    wait(client, 15)
    assert not is_in(client)
