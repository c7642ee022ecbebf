"""Reports that keep their figures, seed and grader version, whatever is labelled later."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string

from grading.reports import formats, pages
from grading.reports.agreement import summary, views
from grading.reports.document import Text
from reviews import access
from reviews.access import Right
from reviews.models import Membership


@access.requires(Right.RESEARCH)
def frozen_list(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    if request.method != "POST":
        reports = project.frozen_reports.defer("outputs").order_by("-pk")
        return render(request, "reports/frozen_list.html", {"reports": reports, "query": request.GET.urlencode()})
    question, _ = views.question_of(request, member)
    document = question.report(summary.build)
    outputs = {form: formats.render(document, form, project) for form in formats.CONTENT_TYPES}
    outputs["page"] = render_to_string(
        "reports/blocks.html", {"blocks": formats.for_template(document), "is_file": True}
    )
    report = project.frozen_reports.create(
        author=member.user,
        title=document.title,
        conclusion=next(block.text for block in document.blocks if isinstance(block, Text)),
        query=question.url("agreement", by=question.by).partition("?")[2],
        outputs=outputs,
    )
    return redirect("frozen-report", project.slug, report.pk)


@access.requires(Right.RESEARCH)
def frozen_page(request: HttpRequest, member: Membership, report_id: int) -> HttpResponse:
    report = get_object_or_404(member.project.frozen_reports, pk=report_id)
    if (form := request.GET.get("format", "")) in formats.CONTENT_TYPES:
        return pages.download(report.outputs[form], f"{report.title} {report.created:%Y-%m-%d}", form)
    return render(request, "reports/frozen.html", {"report": report, "query": report.query})
