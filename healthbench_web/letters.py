"""Mail to a project's members."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage, get_connection

from healthbench_web import mail
from healthbench_web.accounts import links
from reviews.core.display import visible
from reviews.models import Membership, User
from reviews.people import access


@dataclass(frozen=True)
class Letter:
    member: Membership
    subject: str
    body: str


@dataclass
class Delivery:
    # Those whose letters the mail server took.
    reached: list[Membership] = field(default_factory=list)
    # All the others.
    failures: dict[Membership, mail.Failure] = field(default_factory=dict)
    # The server could not be reached or broke off, as opposed to refusing some letters.
    is_cut_short: bool = False


def send(letters: Sequence[Letter], *, reply_to: User | None = None) -> Delivery:
    """Over one connection, so that a dead server is waited for once."""
    if not (settings.SENDS_MAIL and letters):
        return Delivery(failures={letter.member: mail.NO_SERVER for letter in letters})
    delivery, untried = Delivery(), list(letters)
    try:
        with get_connection() as connection:
            for letter in letters:
                try:
                    connection.send_messages([_as_mail(letter, reply_to)])
                    delivery.reached.append(letter.member)
                except (SMTPRecipientsRefused, SMTPDataError) as error:
                    delivery.failures[letter.member] = mail.log_failure(error)
                untried.remove(letter)
    except OSError as error:
        if untried:  # otherwise only the goodbye failed
            delivery.is_cut_short = True
            delivery.failures |= dict.fromkeys([letter.member for letter in untried], mail.log_failure(error))
    return delivery


def _as_mail(letter: Letter, reply_to: User | None) -> EmailMessage:
    subject = visible(" ".join(letter.subject.split()))
    user = letter.member.user
    return EmailMessage(subject, letter.body, to=[user.email], reply_to=_reply_addresses(user, reply_to))


def _reply_addresses(user: User, sender: User | None) -> list[str]:
    """A reply may quote a sign-in link, so it goes only to someone who could have been given that link."""
    if sender and sender.email != links.OWNER_EMAIL and access.may_sign_in_as(sender, user):
        return [sender.email]
    return []
