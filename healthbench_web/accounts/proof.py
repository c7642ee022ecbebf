"""When a session last showed that its person has the account's address, by a link or by single sign-on."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from allauth.account.signals import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

PROVED_AT = "address_proved_at"
FRESH_MINUTES = 15


def given_at(request: HttpRequest) -> datetime | None:
    seconds = request.session.get(PROVED_AT)
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def is_fresh(request: HttpRequest) -> bool:
    moment = given_at(request)
    return moment is not None and timezone.now() - moment < timedelta(minutes=FRESH_MINUTES)


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, link_opened_at: float | None = None, sociallogin: Any = None, **_: Any) -> None:
    """After any second factor. A link counts from when it was opened, however long the code then took."""
    if link_opened_at or sociallogin:
        request.session[PROVED_AT] = link_opened_at or time.time()
