"""The guard in front of every page of a project."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern
from django_htmx.http import HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from healthbench_web.middleware import is_download
from reviews.models import Membership, Project, User
from reviews.people import access, audit
from reviews.people.access import Right

# By a route's name.
RIGHTS: dict[str | None, Right] = {}


class ProjectRequest(HttpRequest):
    """A request that has passed the guard."""

    user: User
    member: Membership
    project: Project
    htmx: HtmxDetails


def requiring(right: Right, *routes: URLPattern) -> tuple[URLPattern, ...]:
    """Their views are called with a `ProjectRequest`, and without the project's slug."""
    for route in routes:
        route.callback = _guarded(route.callback, right)
        RIGHTS[route.name] = right
    return routes


def _guarded(view: Callable[..., HttpResponseBase], right: Right) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def guarded(request: ProjectRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
        if request.htmx and not request.user.is_authenticated:
            return HttpResponseClientRefresh()  # or the sign-in page would be drawn inside this one
        if not request.user.is_authenticated:
            is_script = request.headers.get("Accept") == "application/json"
            return HttpResponse(status=401) if is_script else redirect_to_login(request.get_full_path())
        member = access.membership(request.user, slug)
        if member is None and access.is_held(request.user, slug):
            return redirect_to_login(request.get_full_path(), "confirm-account")
        if member is None:  # so that outsiders cannot tell which projects exist
            raise Http404
        request.member, request.project = member, member.project
        if not access.allows(member, right):
            raise PermissionDenied(f"This page is for the project's {right.value}.")
        response = view(request, **kwargs)
        if is_download(response):
            audit.record(member.project, member.user, f"Downloaded {request.get_full_path()}", subject=audit.ACCESS)
        return response

    return guarded
