"""Trying the mail server, and saying why a mail failed."""

import logging
import smtplib
import socket
import ssl
from dataclasses import dataclass
from email.utils import parseaddr

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend

from reviews.core.display import cut_to
from reviews.core.errors import UserError

logger = logging.getLogger(__name__)
SIGN_IN_FIRST = 530


@dataclass(frozen=True)
class Failure:
    cause: str
    # The server's own words. They may name the recipient, so they are for admins and the operator.
    reply: str = ""

    def __str__(self) -> str:
        return f"{self.cause} It said: “{self.reply}”" if self.reply else self.cause


NO_SERVER = Failure("This site sends no mail, since HEALTHBENCH_SMTP_URL is not set.")


def check(to: str = "") -> None:
    """Connect, sign in and offer the sender. Only with `to` is a mail sent."""
    if not settings.SENDS_MAIL:
        raise UserError(str(NO_SERVER))
    try:
        with EmailBackend() as backend:
            if to:
                backend.send_messages([EmailMessage("A test of healthbench-web", "The site can send mail.", to=[to])])
            elif isinstance(backend.connection, smtplib.SMTP):
                _offer_sender(backend.connection)
    except OSError as error:
        raise UserError(str(explain(error))) from None


def _offer_sender(server: smtplib.SMTP) -> None:
    sender = parseaddr(settings.DEFAULT_FROM_EMAIL)[1]
    server.ehlo_or_helo_if_needed()
    code, words = server.mail(sender)
    if code != 250:
        raise smtplib.SMTPSenderRefused(code, words, sender)


def log_failure(error: OSError) -> Failure:
    failure = explain(error)
    logger.warning("Cannot send mail. %s", str(failure))
    return failure


def explain(error: OSError) -> Failure:
    return Failure(f"The mail server at {settings.EMAIL_HOST}:{settings.EMAIL_PORT} {_cause(error)}", _reply(error))


def _cause(error: OSError) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return (
                f"has a certificate that is not trusted: {error.verify_message.rstrip('.')}. HEALTHBENCH_SMTP_URL must "
                "give the name on the certificate, and SSL_CERT_FILE any private authority."
            )
        case ssl.SSLError() if settings.EMAIL_USE_SSL:
            return "did not begin with TLS. If it uses STARTTLS, start HEALTHBENCH_SMTP_URL with smtp://."
        case smtplib.SMTPNotSupportedError() if "STARTTLS" in str(error):
            return (
                "offers no encryption. For a plain relay on your own network, start HEALTHBENCH_SMTP_URL with "
                "smtp+plain://."
            )
        case smtplib.SMTPNotSupportedError():
            return "takes no password on this connection. Leave it out of HEALTHBENCH_SMTP_URL."
        case smtplib.SMTPAuthenticationError():
            return "refused the user and password in HEALTHBENCH_SMTP_URL."
        case smtplib.SMTPResponseException() if error.smtp_code == SIGN_IN_FIRST:
            return "wants encryption or a password first. Give HEALTHBENCH_SMTP_URL as smtp://user:password@host."
        case smtplib.SMTPSenderRefused():
            return f"refused the sender, {error.sender}. Set HEALTHBENCH_MAIL_FROM to an address that it allows."
        case smtplib.SMTPRecipientsRefused():
            return "refused the recipient. The address may be mistyped, or the server may not relay for this site."
        case smtplib.SMTPResponseException():
            return "refused the mail."
        case socket.gaierror():
            return "was not found. Check the host's name in HEALTHBENCH_SMTP_URL."
        case ConnectionRefusedError():
            return "refused the connection. Check that it is running, and the port in HEALTHBENCH_SMTP_URL."
        case TimeoutError() | smtplib.SMTPServerDisconnected():
            return (
                "did not answer, or broke off. Check the firewall, and that HEALTHBENCH_SMTP_URL starts with smtps:// "
                "if the port expects TLS at once."
            )
    return f"could not be used: {error.strerror or error}"


def _reply(error: OSError) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused) and error.recipients:
        return _in_one_line(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException):
        return _in_one_line(error.smtp_code, error.smtp_error)
    return ""


def _in_one_line(code: int, words: bytes | str) -> str:
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    return cut_to("".join(filter(str.isprintable, " ".join([str(code), *text.split()]))), 300)
