"""A real SMTP server on loopback."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.sites import free_port

USER, PASSWORD = "site@example.test", "p/ss#word"
UNKNOWN = "nobody@example.test"


class Mailbox:
    """It knows every recipient but `UNKNOWN`, and relays only for senders at example.test."""

    def __init__(self):
        self.port, self.letters, self.encrypted = free_port(), [], []

    async def handle_MAIL(self, server, session, envelope, address, options):
        if not address.endswith("example.test"):
            return "553 5.7.1 Not one of our senders"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address == UNKNOWN:
            return f"550 5.1.1 <{address}>: no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.letters.append(message_from_bytes(envelope.content, policy=policy.default))
        self.encrypted.append(server.transport.get_extra_info("ssl_object") is not None)
        return "250 OK"


def _authenticate(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login.decode(), given.password.decode()) == (USER, PASSWORD), handled=False)


@contextmanager
def serving(scheme: str, tls: ssl.SSLContext) -> Iterator[Mailbox]:
    """The kind of server that this scheme of HEALTHBENCH_SMTP_URL is for."""
    options = {
        "smtp": {"tls_context": tls, "require_starttls": True, "auth_required": True, "authenticator": _authenticate},
        # aiosmtpd counts only STARTTLS as encryption.
        "smtps": {"ssl_context": tls, "auth_require_tls": False, "authenticator": _authenticate},
        "smtp+plain": {},
    }[scheme]
    mailbox = Mailbox()
    controller = Controller(
        mailbox, "127.0.0.1", mailbox.port, ready_timeout=30, server_hostname="localhost", **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
