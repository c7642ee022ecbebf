from functools import partial
from typing import Any

from django.conf import settings
from django.http import HttpRequest

from healthbench_web.accounts import shared_computer


def signing_in(request: HttpRequest) -> dict[str, Any]:
    """What templates need to know of the ways to sign in."""
    return {
        "sends_mail": settings.SENDS_MAIL,
        "idle_minutes": shared_computer.IDLE_MINUTES,
        "is_shared_computer": partial(shared_computer.is_shared, request),
    }
