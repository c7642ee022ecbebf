"""Choosing a project, and its settings."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError, InterfaceError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from healthbench_web.accounts import links
from healthbench_web.forms.base import posted, posted_id, pressed
from healthbench_web.forms.projects import ProjectForm, SettingsForm, TokenForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to, paginate
from reviews.core import disk
from reviews.people import access, audit, projects, tokens
from reviews.people.access import Right


def health(request: HttpRequest) -> HttpResponse:
    """For a load balancer or a container engine. It says nothing of any project."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")
    except (DatabaseError, InterfaceError):
        return JsonResponse({"status": "the database cannot be reached"}, status=503)
    if disk.free() < disk.LEAST:
        return JsonResponse({"status": "the disk is full"}, status=503)
    return JsonResponse({"status": "ok" if disk.spare() > 0 else "the disk is nearly full"})


@login_required
def home(request: Any) -> HttpResponse:
    own = access.projects_of(request.user)
    listed = list(own.filter(is_archived=False))
    context: dict[str, Any] = {"projects": listed, "archived": own.filter(is_archived=True)}
    if not access.may_create_projects(request.user):
        if request.method == "POST":
            raise PermissionDenied("Only the site's owner can make projects.")
        if len(listed) == 1 and not context["archived"]:
            return redirect(links.landing(request.user, reverse("project", args=[listed[0].slug])))
        return render(request, "projects/home.html", context)
    form = ProjectForm(request)
    if form.is_valid():
        with form.catching_errors():
            return redirect("project", projects.create(form.cleaned_data["name"], actor=request.user).slug)
    return render(request, "projects/home.html", context | {"form": form})


def project_settings(request: ProjectRequest) -> HttpResponse:
    form = SettingsForm(request, initial={"name": request.project.name, "margin": request.project.margin})
    if form.is_valid():
        projects.update(request.project, **form.cleaned_data, actor=request.user)
        return go_to(request, "settings", say="Settings saved.")
    return render(request, "projects/settings.html", {"form": form})


def audit_log(request: ProjectRequest) -> HttpResponse:
    return render(request, "projects/audit.html", {"page": paginate(request, audit.of(request.project), 100)})


def token_list(request: ProjectRequest) -> HttpResponse:
    listed = request.project.tokens.select_related("user").order_by("-pk")
    if not access.allows(request.member, Right.ADMINISTER):
        listed = listed.filter(user=request.user)
    if pressed(request, "revoke"):
        for token in listed.filter(pk=posted_id(request, "revoke")):
            tokens.revoke(token, actor=request.member)
        return go_to(request, "tokens")
    if name := posted(request, "new_name").strip():
        for token in listed.filter(pk=posted_id(request, "token")):
            tokens.rename(token, name[:100], actor=request.member)
        return go_to(request, "tokens")
    form = TokenForm(request)
    if form.is_valid():
        secret = tokens.issue(request.member, form.cleaned_data["name"])
        return render(request, "projects/tokens.html", {"tokens": listed, "secret": secret}, status=201)
    return render(request, "projects/tokens.html", {"tokens": listed, "form": form})
