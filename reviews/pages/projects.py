"""Choosing a project, making one, and its settings."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify

from healthbench_web.accounts.models import User
from reviews import access, audit
from reviews.access import Right
from reviews.models import Membership, Project


class ProjectForm(forms.Form):
    name = forms.CharField(label="Name of a new project", max_length=100)

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        self.slug = slugify(name)[:50] or f"project-{Project.objects.count() + 1}"
        if Project.objects.filter(slug=self.slug).exists():
            raise forms.ValidationError("There is already a project of this name.")
        return name


class SettingsForm(forms.Form):
    name = forms.CharField(max_length=100)
    margin = forms.FloatField(
        min_value=0,
        max_value=0.5,
        help_text="How far below the physicians' macro F1 a grader may be and still match them. "
        "Fix it before you look at results: every change is shown on the agreement report.",
    )


@login_required
def home(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    projects = list(access.projects_of(request.user))
    form = ProjectForm(request.POST or None) if access.may_create_projects(request.user) else None
    if form is None and request.method == "POST":
        raise PermissionDenied("Only the site's owner can make projects.")
    if form and form.is_valid():
        return redirect("project", Project.objects.create(slug=form.slug, name=form.cleaned_data["name"]).slug)
    if form is None and len(projects) == 1:
        return redirect("project", projects[0].slug)
    return render(request, "projects/home.html", {"projects": projects, "form": form})


@access.requires(Right.ADMINISTER)
def project_settings(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = SettingsForm(request.POST or None, initial={"name": project.name, "margin": project.margin})
    if form.is_valid():
        with transaction.atomic():
            if (margin := form.cleaned_data["margin"]) != project.margin:
                description = f"The margin was changed from {project.margin:g} to {margin:g}"
                audit.record(project, member.user, "margin", description)
            Project.objects.filter(pk=project.pk).update(**form.cleaned_data)
            project.touch()
        messages.success(request, "Settings saved.")
        return redirect("settings", project.slug)
    return render(request, "projects/settings.html", {"form": form})
