"""One response with everything that anyone has said of it."""

from collections import defaultdict
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from reviews import access, judgments
from reviews.access import Right
from reviews.models import Assignment, Judgment, Membership, Outcome, Purpose, Rater, Response


@dataclass(frozen=True)
class Said:
    judgment: Judgment
    who: str
    circumstance: str


@access.requires(Right.RESEARCH)
def response_page(request: HttpRequest, member: Membership, response_id: int) -> HttpResponse:
    responses = Response.objects.filter(run__project=member.project).select_related("conversation", "run")
    response = get_object_or_404(responses, pk=response_id)
    on_it = {"item__response": response}
    counting = {
        pk for q in judgments.counting_labels(member.project) for pk in q.filter(**on_it).values_list("pk", flat=True)
    }
    finished = Assignment.objects.filter(response=response, submitted__isnull=False)
    latest = judgments.final_answers(finished, independent=False).values("pk")
    everything = Judgment.objects.filter(**on_it).select_related("rater", "assignment").order_by("rater__kind", "pk")
    shown = everything.filter(assignment=None) | everything.filter(pk__in=counting) | everything.filter(pk__in=latest)

    names = access.physician_names(member, member.project)
    said = defaultdict(list)
    for judgment in shown:
        who = names.get(judgment.rater_id, str(judgment.rater))
        said[judgment.item_id].append(Said(judgment, who, _circumstance(judgment, judgment.pk in counting)))
    if any(s.judgment.rater_id != member.rater_id for given in said.values() for s in given):
        judgments.expose(member.rater_id, [response.pk], route="report")
    items = response.items.select_related("criterion", "rubric_item").order_by("pk")
    return render(request, "rubrics/response.html", {"response": response, "items": [(i, said[i.pk]) for i in items]})


def _circumstance(judgment: Judgment, counts: bool) -> str:
    if judgment.rater.kind == Rater.Kind.GRADER:
        return "panel, tied" if judgment.outcome == Outcome.CANNOT_JUDGE else "grader"
    if counts or judgment.assignment is None:
        return "physician"
    if judgment.assignment.purpose != Purpose.GRADING:
        return f"{judgment.assignment.purpose}, not counted"
    return "physician, not counted" if judgment.is_independent else "after seeing other judgments, not counted"
