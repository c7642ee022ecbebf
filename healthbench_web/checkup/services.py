"""The site's own address, and the servers that it leans on, other than models'."""

import ssl
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse
from kombu import Connection
from kombu.exceptions import OperationalError

from healthbench_web import mail
from healthbench_web.accounts import single_sign_on
from healthbench_web.checkup.findings import Finding, Level
from reviews.core.errors import UserError

TIMEOUT = 10


def check_address() -> Iterator[Finding]:
    """Ask for the sign-in page as a visitor would, through the proxy."""
    url = settings.PUBLIC_URL
    if not url:
        yield Finding(Level.NOTE, "HEALTHBENCH_URL is not set, so the site is for this machine alone.")
        return
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "localhost", "::1"):
        raise UserError(
            f"{url} would send passwords and conversations unencrypted. Give it TLS, and an https:// address."
        )
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    try:
        with closing(connect(parts.netloc, timeout=TIMEOUT)) as visit:
            visit.request("GET", reverse(settings.LOGIN_URL))
            reply = visit.getresponse()
    except ssl.SSLCertVerificationError as error:
        raise UserError(
            f"The certificate of {url} is not trusted: {error.verify_message.rstrip('.')}. The proxy must send its "
            "whole chain, and this machine must trust any private authority."
        ) from None
    except (OSError, HTTPException) as error:
        raise UserError(f"{url} does not answer: {error}. Check HEALTHBENCH_URL, and that its proxy runs.") from None
    if reply.status != 200:
        raise UserError(f"{url} gave HTTP {reply.status} for the sign-in page. {_remedy_for(reply.status)}")
    if settings.CSRF_COOKIE_NAME not in reply.getheader("Set-Cookie", ""):
        raise UserError(f"{url} gave a page that is not this site's. Have the proxy pass requests on to `serve`.")
    yield Finding(Level.OK, f"{url} gives the sign-in page.")


def _remedy_for(status: int) -> str:
    return {
        301: "Have the proxy set X-Forwarded-Proto: https.",
        400: "Restart `serve` with this HEALTHBENCH_URL, and have the proxy pass on the Host header.",
        502: "Start `serve`, on the port that the proxy passes requests to.",
    }.get(status, "See the logs of the proxy and of `serve`.")


def check_mail(to: str) -> Iterator[Finding]:
    if not (settings.SENDS_MAIL or to):
        yield Finding(Level.NOTE, "HEALTHBENCH_SMTP_URL is not set, so sign-in links are passed on by hand.")
        return
    mail.check(to)
    done = f"took a mail for {to}" if to else "takes mail"
    yield Finding(Level.OK, f"{settings.EMAIL_HOST} {done} from {settings.DEFAULT_FROM_EMAIL}.")


def check_single_sign_on() -> Iterator[Finding]:
    if settings.OIDC_URL:
        single_sign_on.check()
        yield Finding(Level.OK, f"{settings.OIDC_URL} answers. Only a sign-in can try the client's id and secret.")


def check_broker() -> Iterator[Finding]:
    if not settings.CELERY_BROKER_URL:
        return
    try:
        with Connection(settings.CELERY_BROKER_URL, connect_timeout=TIMEOUT) as broker:
            broker.ensure_connection(max_retries=0)
    except (OperationalError, KeyError, ValueError) as error:  # the last two for an address that it cannot read
        cause = str(error).rstrip(".")
        raise UserError(f"It cannot be reached, so jobs wait: {cause}. Check CELERY_BROKER_URL.") from None
    yield Finding(Level.OK, "It answers. Jobs also need a Celery worker.")
