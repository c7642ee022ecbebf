"""A study's notes and skips."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from healthbench_web.forms.studies import RemarkFilters
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import paginate
from reviews.datasets import conversations
from reviews.judgments import exposure
from reviews.models import Judgment
from reviews.people import access
from reviews.studies import remarks


def remark_list(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    filters, names = (
        RemarkFilters(request.GET, request.project),
        access.physician_names(request.member, request.project),
    )
    kind, withheld = filters.cleaned_data["kind"], conversations.withheld(request.project)
    if kind == "skips":
        page = paginate(request, remarks.skips(study).select_related("response__conversation"), 50)
    else:
        answers = remarks.answers(study, kind).exclude(item__response__conversation__in=withheld)
        page = paginate(request, answers.select_related("item__criterion", "item__response__conversation"), 50)
        exposure.fetch(
            request.member.rater_id, Judgment.objects.filter(pk__in=[one.pk for one in page]), route="report"
        )
    rows = [(names[one.rater_id], one) for one in page]
    return render(
        request, "studies/remarks.html", {"study": study, "filters": filters, "kind": kind, "page": page, "rows": rows}
    )
