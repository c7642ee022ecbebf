"""A study's notes, skips and second looks."""

from collections.abc import Iterable

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from healthbench_web.forms.studies import RemarkFilters
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import download, paginate
from reviews.datasets import conversations
from reviews.exchange import second_looks
from reviews.judgments import exposure
from reviews.models import Judgment, SecondLook
from reviews.people import access
from reviews.studies import remarks

PAGE_SIZE = 50
WITH_ITEM = "item__criterion", "item__response__conversation"


def remark_list(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    filters = RemarkFilters(request.GET, request.project)
    kind = filters.cleaned_data["kind"]
    if kind == "skips":
        page = paginate(request, remarks.skips(study).select_related("response__conversation"), PAGE_SIZE)
    elif kind == "second-looks":
        page = paginate(request, remarks.second_looks(study).select_related("assignment", *WITH_ITEM), PAGE_SIZE)
        _record_reading(request, page)
    else:
        withheld = conversations.withheld(request.project)
        answers = remarks.answers(study, kind).exclude(item__response__conversation__in=withheld)
        page = paginate(request, answers.select_related(*WITH_ITEM), PAGE_SIZE)
        shown = Judgment.objects.filter(pk__in=[one.pk for one in page])
        exposure.fetch(request.member.rater_id, shown, route="report")
    names = access.physician_names(request.member, request.project)
    rows = [(names[one.rater_id], one) for one in page]
    context = {"study": study, "filters": filters, "kind": kind, "page": page, "rows": rows}
    return render(request, "studies/remarks.html", context)


def second_looks_file(request: ProjectRequest, study_id: int) -> HttpResponse:
    looks = remarks.second_looks(get_object_or_404(request.project.studies, pk=study_id))
    _record_reading(request, looks.select_related("assignment"), route="export")
    return download(second_looks.as_csv(looks), "second looks", "csv")


def _record_reading(request: ProjectRequest, looks: Iterable[SecondLook], route: str = "report") -> None:
    """Each tells of a label and a verdict."""
    exposure.record(request.member.rater_id, [look.assignment.response_id for look in looks], route=route)
