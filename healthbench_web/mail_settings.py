"""The mail server and the sender, from the environment. `settings.py` imports this, so it must not read settings."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parseaddr
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured
from django.core.mail.message import sanitize_address

PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}
THIS_MACHINE = ("127.0.0.1", "::1", "localhost")
SHAPE = (
    "HEALTHBENCH_SMTP_URL must look like smtp://user:password@host:587, smtps://user:password@host:465 or "
    "smtp+plain://host:25. In a password, write / as %2F, ? as %3F and # as %23."
)


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    uses_starttls: bool
    uses_implicit_tls: bool
    sender: str


def read(environ: Mapping[str, str]) -> MailServer | None:
    if not (given := environ.get("HEALTHBENCH_SMTP_URL", "").strip()):
        return None
    try:
        url = urlsplit(given)
        usual_port = PORTS[url.scheme]
        port = url.port or usual_port
        (url.hostname or "").encode("idna")  # as connecting will, where its error is no OSError
    except (KeyError, ValueError):
        raise ImproperlyConfigured(SHAPE) from None  # the error may quote the password
    if not url.hostname or "@" in url.path + url.query + url.fragment:
        raise ImproperlyConfigured(SHAPE)
    user, password = unquote(url.username or ""), unquote(url.password or "")
    if not (user + password).isascii():
        raise ImproperlyConfigured("The user and password in HEALTHBENCH_SMTP_URL may have only ASCII characters.")
    is_remote = url.hostname not in THIS_MACHINE
    if url.scheme == "smtp+plain" and password and is_remote:
        raise ImproperlyConfigured(
            "HEALTHBENCH_SMTP_URL would send its password unencrypted. Leave the password out, or use smtp://."
        )
    return MailServer(
        host=url.hostname,
        port=port,
        user=user,
        password=password,
        uses_starttls=url.scheme == "smtp" and is_remote,
        uses_implicit_tls=url.scheme == "smtps",
        sender=_sender(environ, user),
    )


def _sender(environ: Mapping[str, str], user: str) -> str:
    if given := environ.get("HEALTHBENCH_MAIL_FROM", "").strip():
        if not _is_address(given):
            raise ImproperlyConfigured(
                'HEALTHBENCH_MAIL_FROM must look like name@example.org, or "Any name" <name@example.org>'
            )
        return given
    site = urlsplit(environ.get("HEALTHBENCH_URL", "")).hostname or ""
    if _is_domain(site):
        return f"healthbench-web@{site}"
    return user if "@" in user else f"healthbench-web@{socket.getfqdn()}"


def _is_address(given: str) -> bool:
    try:
        sanitize_address(given, "utf-8")  # as sending will
    except ValueError:
        return False
    mailbox, _, domain = parseaddr(given)[1].rpartition("@")
    return bool(mailbox and domain and given.isprintable())


def _is_domain(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return "." in host
    return False
