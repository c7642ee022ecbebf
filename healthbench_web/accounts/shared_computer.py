"""On a computer that others use, a session ends when its person has been idle for a while, or closes the browser."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from healthbench_web.middleware import View

IDLE_MINUTES = 15
# Only a shared computer's session has it.
ACTIVE_AT = "shared_computer_active_at"


def is_shared(request: HttpRequest) -> bool:
    return ACTIVE_AT in getattr(request, "session", ())


def seconds_left(request: HttpRequest) -> float:
    return float(request.session[ACTIVE_AT]) + IDLE_MINUTES * 60 - time.time()


def note_activity(request: HttpRequest) -> None:
    request.session[ACTIVE_AT] = time.time()
    request.session.set_expiry(0)


def offered(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """For a view whose form has the box. The choice waits in the session through a second factor or a provider."""

    @wraps(view)
    def choosing(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        was_signed_out = not request.user.is_authenticated
        response = view(request, **kwargs)
        if request.method != "POST":
            return response
        if request.POST.get("shared"):
            note_activity(request)
        elif was_signed_out and is_shared(request):
            del request.session[ACTIVE_AT]
            request.session.set_expiry(None)
        return response

    return choosing


def signs_out_idle(get_response: View) -> View:
    """Opening a page is activity. What scripts send is not, since they also poll: `idle.js` reports keys and clicks."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if is_shared(request):
            if request.user.is_authenticated and seconds_left(request) <= 0:
                _sign_out(request)
            elif not _is_from_script(request):
                note_activity(request)
        return get_response(request)

    return middleware


def _sign_out(request: HttpRequest) -> None:
    logout(request)
    note_activity(request)  # so that the next person finds the box ticked
    notice = _("You were signed out after %(minutes)d minutes without activity. Your answers are kept.")
    messages.info(request, notice % {"minutes": IDLE_MINUTES})


def _is_from_script(request: HttpRequest) -> bool:
    is_json = "application/json" in (request.headers.get("Accept"), request.content_type)
    return is_json or "HX-Request" in request.headers
