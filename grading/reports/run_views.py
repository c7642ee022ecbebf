from urllib.parse import quote

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from grading.reports import pages, run_scores
from grading.reports.document import Cell, Document, Link, Table, Text, columns
from grading.stats.bootstrap import Estimate
from reviews import access, exporting
from reviews.access import Right
from reviews.models import Membership


@access.requires(Right.RESEARCH)
def run_page(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = get_object_or_404(member.project.runs.exclude(dataset=None), pk=run_id)
    grader, choice = pages.pick_grader(request, member, exporting.graders_of(run))
    return pages.respond(request, member, run_scores.report(run, grader), choices=[choice] if grader else [])


@access.requires(Right.RESEARCH)
def leaderboard_page(request: HttpRequest, member: Membership) -> HttpResponse:
    rows: list[list[Cell]] = []
    for run in member.project.runs.exclude(dataset=None).order_by("dataset", "name"):
        for grader in exporting.graders_of(run) or [None]:  # type: ignore[list-item]
            data = run_scores.report(run, grader).data
            link = Link(
                run.name, f"{reverse('run', args=[member.project.slug, run.pk])}?grader={quote(pages.exact(grader))}"
            )
            rows.append(
                [
                    link,
                    data["dataset"],
                    data["grader"],
                    data["responses"],
                    data["incomplete"],
                    Estimate(data["score"], data["interval"]),
                ]
            )
    heads = columns("Run", "Dataset", "Grader", "Responses|number", "Incomplete|number", "Score|figure")
    empty = Text(
        "There are no runs yet.", "lead", Link("Import responses.", reverse("data", args=[member.project.slug]))
    )
    return pages.respond(request, member, Document("Runs", [Table("runs", "Runs", heads, rows) if rows else empty]))
