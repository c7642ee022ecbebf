"""A site that requires a second factor and offers single sign-on, in Chromium, under its content security policy."""

import os

import pytest

from tests.support import sites
from tests.support.authenticator import code
from tests.support.files import json_lines
from tests.support.identity_provider import IdentityProvider
from tests.support.model_server import Raw
from tests.support.rows import conversation

EMAIL, PASSWORD = "doctor@example.test", "a long and unusual phrase"


@pytest.fixture(scope="module")
def hospital(migrated):
    with (
        sites.temporary_site(os.environ.get("TEST_DATABASE_URL", ""), like=migrated) as site,
        IdentityProvider() as site.provider,
    ):
        site.env |= site.provider.variables | {"HEALTHBENCH_REQUIRE_2FA": "1"}
        (site.folder / "eval.jsonl").write_bytes(json_lines([conversation(1)]))
        site.run("import_data", "eval.jsonl", "--project", "p")
        site.invite(EMAIL, "p")
        site.serve()
        yield site


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def sign_on(page, site, **claims):
    site.provider.claims = claims
    page.context.clear_cookies()
    page.goto(f"{site.url}/projects/p/review/")
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in with your organisation").click()
    return page.inner_text("main")


def test_an_invited_person_signs_on_then_needs_a_code_and_keeps_their_password(hospital, page):
    claims = {"sub": "1", "email": "Doctor@example.test", "email_verified": True}
    assert "Set up two-factor" in sign_on(page, hospital, **claims)
    key = page.inner_text("#key")
    page.fill("[name=code]", code(key))
    page.get_by_role("button", name="Turn on").click()
    page.get_by_role("button", name="Account").click()
    page.get_by_role("link", name="Password").click()
    for name in "password1", "password2":
        page.fill(f"[name={name}]", PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")

    sign_on(page, hospital, **claims)
    page.fill("[name=code]", code(key, 1))
    page.keyboard.press("Enter")
    page.wait_for_url("**/projects/p/review/")
    assert page.goto(f"{hospital.url}/accounts/password/change/").url.endswith("/change/")
    assert page.locator("[name=oldpassword]").count() == 0  # the provider has just vouched for them


def test_nobody_else_signs_on(hospital, page):
    for claims, words in [
        ({"sub": "2", "email": EMAIL, "email_verified": False}, "not verified"),
        ({"sub": "2", "email": EMAIL}, "not verified"),
        ({"sub": "3", "email": "stranger@example.test", "email_verified": True}, "not been invited"),
        ({"sub": "4", "email": "owner@localhost", "email_verified": True}, "That cannot be done"),
        ({}, "did not sign you in"),
    ]:
        assert words in sign_on(page, hospital, **claims), claims
        assert "/accounts/login/" in page.goto(hospital.url).url


def test_entra_signs_on_by_a_pinned_tenant_or_a_verified_domain(hospital, page, monkeypatch):
    """The provider only calls itself by Microsoft's name: every address in its discovery document is its own."""
    entra = "https://login.microsoftonline.com/{}/v2.0".format
    for tenant, claims, words in [
        ("ours", {}, "authenticator app"),
        ("ours", {"iss": entra("theirs"), "tid": "theirs"}, "did not sign you in"),
        ("{tenantid}", {}, "not verified"),
        ("{tenantid}", {"xms_edov": True}, "authenticator app"),
    ]:
        monkeypatch.setattr(hospital.provider, "issuer", entra(tenant))
        sent = {"sub": "5", "email": EMAIL, "iss": entra("ours"), "tid": "ours"} | claims
        assert words in sign_on(page, hospital, **sent).lower(), sent


def test_a_provider_that_is_down_gives_advice(hospital, page, monkeypatch):
    monkeypatch.setattr(hospital.provider, "answer", lambda received: Raw(503))
    assert "cannot be reached" in sign_on(page, hospital)


def test_the_apis_documentation_works_with_no_other_host(hospital, page):
    asked, complaints = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message.text))
    page.goto(f"{hospital.url}/api/v1/")
    page.get_by_text("List Runs").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    page.get_by_text('"Unauthorized"').wait_for()
    assert [url for url in asked if not url.startswith((hospital.url, "data:"))] == complaints == []
