"""From the operator's variables to a real mail server, over STARTTLS, implicit TLS and a plain relay."""

import runpy
import socket
from urllib.parse import quote

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from healthbench_web import mail, mail_settings
from reviews.core.errors import UserError
from tests.healthbench_web.test_members import invite, links_in
from tests.support import mail_server
from tests.support.certificates import Authority
from tests.support.mail_server import PASSWORD, UNKNOWN, USER

SIGNED = f"{quote(USER)}:{quote(PASSWORD, safe='')}@"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def configure(settings, monkeypatch, authority):
    """Take the mail settings that the real settings module gives for this address."""

    def run(start, port, **variables):
        usual = {"HEALTHBENCH_URL": "https://grading.example.test", "SSL_CERT_FILE": str(authority.path)}
        for name, value in (usual | variables | {"HEALTHBENCH_SMTP_URL": f"{start}127.0.0.1:{port}"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(mail_settings, "THIS_MACHINE", ())  # so that it is treated as a server elsewhere
        for name, value in runpy.run_path(settings.PACKAGE / "settings.py").items():
            if name.startswith("EMAIL_") or name in ("SENDS_MAIL", "DEFAULT_FROM_EMAIL"):
                setattr(settings, name, value)
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"

    return run


@pytest.mark.parametrize(("scheme", "user"), [("smtp", SIGNED), ("smtps", SIGNED), ("smtp+plain", "")])
def test_an_invitation_arrives_and_one_that_is_refused_gives_the_cause(admin, configure, authority, scheme, user):
    with mail_server.serving(scheme, authority.server_context()) as mailbox:
        configure(f"{scheme}://{user}", mailbox.port)
        mail.check()
        page = invite(admin, f"{UNKNOWN} ann@example.test", message="Danke schön", by_mail="on")
    (letter,) = mailbox.letters
    assert (letter["From"], letter["To"]) == ("healthbench-web@grading.example.test", "ann@example.test")
    assert mailbox.encrypted == [scheme != "smtp+plain"]
    assert "Danke schön" in letter.get_content()
    assert Client().post(links_in(letter.get_content())[0]).url == "/projects/p/"
    assert ("refused the recipient" in page, "no such user" in page, len(links_in(page))) == (True, True, 1)


@pytest.mark.parametrize(
    ("server", "start", "variables", "cause"),
    [
        ("smtp", f"smtp://{SIGNED}", {"SSL_CERT_FILE": ""}, "certificate that is not trusted"),
        ("smtps", f"smtps://{SIGNED}", {"SSL_CERT_FILE": ""}, "certificate that is not trusted"),
        ("smtp", "smtp://site:wrong@", {}, "refused the user and password"),
        ("smtp", "smtp://", {}, "wants encryption or a password"),
        ("smtp", "smtp+plain://", {}, "wants encryption or a password"),
        ("smtp", f"smtps://{SIGNED}", {}, "did not begin with TLS"),
        ("smtp+plain", "smtp://", {}, "offers no encryption"),
        ("smtp+plain", "smtp+plain://", {"HEALTHBENCH_MAIL_FROM": "Us <us@other.test>"}, "refused the sender"),
    ],
)
def test_a_wrong_setting_is_named_and_nothing_is_sent(configure, authority, server, start, variables, cause):
    with mail_server.serving(server, authority.server_context()) as mailbox:
        configure(start, mailbox.port, **variables)
        for to in "", "ann@example.test":
            with pytest.raises(UserError, match=cause):
                mail.check(to)
    assert mailbox.letters == []


def test_a_server_that_is_down_or_silent_is_told_apart(configure, settings):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        configure("smtp://", server.getsockname()[1])
        with pytest.raises(UserError, match="refused the connection"):
            mail.check()
        server.listen()
        settings.EMAIL_TIMEOUT = 0.05
        with pytest.raises(UserError, match="did not answer"):
            mail.check()


@pytest.mark.parametrize(
    "url",
    [
        "relay.test:25",
        "smtp://relay..test",
        "http://relay.test",
        "smtp://me:se/cret@relay.test",
        "smtp+plain://me:secret@relay.test",
    ],
)
def test_an_address_that_cannot_work_or_would_bare_its_password_is_refused(url):
    with pytest.raises(ImproperlyConfigured, match="HEALTHBENCH_SMTP_URL"):
        mail_settings.read({"HEALTHBENCH_SMTP_URL": url})


def test_a_sender_that_no_mail_could_carry_is_refused_at_the_start():
    server = {"HEALTHBENCH_SMTP_URL": "smtp://relay.test"}
    with pytest.raises(ImproperlyConfigured, match="HEALTHBENCH_MAIL_FROM"):
        mail_settings.read(server | {"HEALTHBENCH_MAIL_FROM": "Research: grading <it@example.test>"})
    quoted = '"Research: grading" <it@example.test>'
    assert mail_settings.read(server | {"HEALTHBENCH_MAIL_FROM": quoted}).sender == quoted


@pytest.mark.parametrize("site", ["", "https://[::1]", "https://192.0.2.1"])
@pytest.mark.parametrize(("user", "sender"), [(SIGNED, USER), ("", "healthbench-web@machine.test")])
def test_the_sender_is_never_at_a_network_address(monkeypatch, site, user, sender):
    monkeypatch.setattr(socket, "getfqdn", lambda: "machine.test")
    assert (
        mail_settings.read({"HEALTHBENCH_SMTP_URL": f"smtp://{user}relay.test", "HEALTHBENCH_URL": site}).sender
        == sender
    )
