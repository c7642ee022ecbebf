"""What every page's reply goes through."""

import logging
from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from reviews.core import disk
from reviews.core.errors import UserError

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]

POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; object-src 'none'; "
    "frame-ancestors 'none'; form-action 'self'"
)


def private_pages(get_response: View) -> View:
    """Pages load nothing from other hosts, and stay out of the cache of a shared hospital computer."""

    # The sign-in form's reply leads on to the provider, whose sign-in page may be on another host than its issuer.
    provider = f" https: {'://'.join(urlsplit(settings.OIDC_URL)[:2])}" if settings.OIDC_URL else ""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault(
            "Content-Security-Policy", POLICY + (provider if request.path.startswith("/accounts/") else "")
        )
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def is_download(response: HttpResponseBase) -> bool:
    return response.get("Content-Disposition", "").startswith("attachment")


class CompressPagesMiddleware(GZipMiddleware):
    """A download is sent as it is, since compressing an export takes longer than making it."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        return response if is_download(response) else super().process_response(request, response)


def came_from(request: HttpRequest) -> str:
    """Empty unless that was a page of this site."""
    page = request.headers.get("Referer", "")
    return page if url_has_allowed_host_and_scheme(page, {request.get_host()}) else ""


class UserErrorMiddleware(MiddlewareMixin):
    """Show an error that no form has caught as a page of its own."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if disk.is_full_error(exception):
            logger.error("%s failed: %s", request.path, exception)
            disk.tend_ballast()
            message, status = disk.NO_ROOM, 507
        elif isinstance(exception, UserError):
            message, status = str(exception), 400
        else:
            return None
        return render(request, "error.html", {"message": message, "back": came_from(request)}, status=status)
