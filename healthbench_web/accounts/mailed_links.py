"""A sign-in link that someone asks for themselves, as on a second device."""

from datetime import timedelta
from threading import Thread

from django.core.mail import EmailMessage
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from healthbench_web import mail
from healthbench_web.accounts import links
from healthbench_web.accounts.models import User

LIFETIME_MINUTES = 15


def send(email: str, destination: str) -> None:
    """Only to a present member. As with single sign-on, never to the site's owner."""
    members = User.objects.filter(is_active=True, is_owner=False, memberships__is_active=True)
    user = members.filter(email=email).first()
    if user is None:
        return
    link = links.issue(user, destination, lifetime=timedelta(minutes=LIFETIME_MINUTES))
    body = render_to_string("account/link_mail.txt", {"link": link, "minutes": LIFETIME_MINUTES})
    letter = EmailMessage(_("Your sign-in link"), body, to=[user.email])
    # Waiting for the mail server would tell a stranger that the address has an account.
    Thread(target=_deliver, args=[letter], name="sign-in-mail").start()


def _deliver(letter: EmailMessage) -> None:
    try:
        letter.send()
    except OSError as error:
        mail.log_failure(error)
