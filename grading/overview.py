"""A project's first page: how far along the main job it is, and what to do next."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from reviews import access, judgments, names
from reviews.access import Right
from reviews.models import Flag, Membership, Response


@access.requires(Right.ENTER)
def overview(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    if not access.allows(member, Right.RESEARCH):
        return redirect("review", project.slug)
    context = {
        "conversations": project.conversations.exclude(messages=[]).count(),
        "responses": Response.objects.filter(run__project=project).count(),
        "physicians": project.members.filter(grades=True, is_active=True).count(),
        "studies": project.studies.filter(is_open=True).count(),
        "labels": sum(labels.count() for labels in judgments.counting_labels(project)),
        "graders": names.graders_with_verdicts(project),
        "flags": Flag.objects.filter(rater__project=project, is_resolved=False).count(),
    }
    return render(request, "projects/overview.html", context)
