"""A form acts once. A double click, or a reload of its result, gets the reply that the first sending got.

No form has to ask for this. Django masks the CSRF token afresh on every page that it draws, so two requests with the
same token and the same fields are one press of one button.
"""

import base64
import hashlib
import pickle
import time

from django.conf import settings
from django.core.cache import caches
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import resolve
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from healthbench_web.middleware import View, came_from

# A redirect, or a page that shows what was made. After any other reply nothing was done, so it may be tried again.
ACTED = (201, 302)
WAIT_SECONDS, LONGEST_ACTION = 60, 600
MAX_FAILED_WRITES = 3


def forms_act_once(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        return _once(request, get_response) if _is_form(request) else get_response(request)

    return middleware


def _is_form(request: HttpRequest) -> bool:
    """One that a page of ours drew, and so has a masked token."""
    unmasked = request.COOKIES.get(settings.CSRF_COOKIE_NAME)
    if request.method != "POST" or request.content_type == "application/json" or not unmasked:
        return False
    reads_its_own_body = getattr(resolve(request.path_info).func, "csrf_exempt", False)
    return not reads_its_own_body and request.POST.get("csrfmiddlewaretoken", unmasked) != unmasked


def _once(request: HttpRequest, get_response: View) -> HttpResponse:
    from cryptography.fernet import Fernet

    sent, secret = caches["forms"], _fingerprint(request)
    key = hashlib.sha256(secret).hexdigest()
    # A reply may hold a token or a sign-in link, so it is kept under a key that only the same request gives.
    seal = Fernet(base64.urlsafe_b64encode(secret))
    deadline = time.monotonic() + WAIT_SECONDS
    failed_writes = 0
    while not sent.add(key, b"", LONGEST_ACTION):
        if first := sent.get(key):
            reply: HttpResponse = pickle.loads(seal.decrypt(first))
            return reply
        # Django's cache hides a failed write. It looks the same, once, when a first sending has just been refused.
        failed_writes = failed_writes + 1 if first is None else 0
        if failed_writes == MAX_FAILED_WRITES:
            message = _(
                "The database would not store this, so nothing was done. Its disk may be full. "
                "Try again; if it goes on, tell whoever runs this site."
            )
            return render(request, "error.html", {"message": message, "back": came_from(request)}, status=503)
        if time.monotonic() > deadline:
            message = _("This form was sent before, and that has not finished. Reload this page to see its result.")
            return render(request, "error.html", {"message": message}, status=409)
        time.sleep(0.05)
    response = get_response(request)
    if response.status_code in ACTED:
        sent.set(key, seal.encrypt(pickle.dumps(response)))
    else:
        sent.delete(key)
    return response


def _fingerprint(request: HttpRequest) -> bytes:
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append((name, upload.name, hashlib.file_digest(upload.file, "sha256").hexdigest()))  # type: ignore[call-overload]
            upload.seek(0)
    # With the cookies, so that after signing out the browser's history cannot bring a reply back.
    sender = [request.COOKIES.get(name) for name in (settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME)]
    parts = sender, request.get_full_path(), list(request.POST.lists()), files
    return salted_hmac("once", ascii(parts), algorithm="sha256").digest()
