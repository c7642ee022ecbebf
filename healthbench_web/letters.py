"""Mail to a project's members."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage, get_connection

from healthbench_web.accounts import links
from reviews.models import Membership, User


@dataclass(frozen=True)
class Letter:
    member: Membership
    subject: str
    body: str


@dataclass
class Delivery:
    # Those whose letters the mail server took.
    reached: list[Membership] = field(default_factory=list)
    # The server could not be reached or broke off, as opposed to refusing some letters.
    is_cut_short: bool = False


def send(letters: Sequence[Letter], *, reply_to: User | None = None) -> Delivery:
    """Over one connection, so that a dead server is waited for once."""
    delivery = Delivery()
    if not (settings.SENDS_MAIL and letters):
        return delivery
    try:
        with get_connection() as connection:
            for letter in letters:
                with suppress(SMTPRecipientsRefused, SMTPDataError):
                    connection.send_messages([_as_mail(letter, reply_to)])
                    delivery.reached.append(letter.member)
    except OSError:
        delivery.is_cut_short = len(delivery.reached) < len(letters)
    return delivery


def _as_mail(letter: Letter, reply_to: User | None) -> EmailMessage:
    subject = " ".join(letter.subject.split())
    replies = [reply_to.email] if reply_to and reply_to.email != links.OWNER_EMAIL else []
    return EmailMessage(subject, letter.body, to=[letter.member.user.email], reply_to=replies)
