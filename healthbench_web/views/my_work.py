"""A physician's own pages, apart from the grading screen."""

from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from healthbench_web.forms import task_kinds
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to, paginate
from reviews.curation import tasks
from reviews.datasets import withholding
from reviews.models import Assignment, Enrolment, Membership, Purpose
from reviews.studies import leases, progress, queue, routing

CORRECTABLE = [Purpose.GRADING, Purpose.REPEAT, Purpose.ADJUDICATION]


def home(request: ProjectRequest) -> HttpResponse:
    member = request.member
    work = Assignment.objects.filter(rater=member.rater_id).aggregate(
        submitted=Count("pk", filter=Q(state__in=[Assignment.State.SUBMITTED, Assignment.State.SET_ASIDE])),
        seconds=Sum("active_seconds", default=0),
    )
    waiting = {"responses": queue.waiting_for(member), "tasks": tasks.open_to(member).count()}
    return render(request, "overview/physician.html", work | waiting)


def done(request: ProjectRequest) -> HttpResponse:
    """In place of the grading screen, when nothing is left."""
    member = request.member
    enrolments = Enrolment.objects.filter(rater=member.rater_id, study__is_open=True)
    context = {
        "submitted": correctable(member).count(),
        "late": _late(member).exclude(submitted=None).count(),
        "is_barred": routing.barring().filter(physician=member.rater_id).exists(),
        "spoiled": routing.spoiled_for(member),
        "failed": enrolments.filter(has_passed=False),
    }
    return render(request, "review/done.html", context)


def submissions(request: ProjectRequest) -> HttpResponse:
    member = request.member
    if request.method == "POST":
        leases.release_all(member.rater_id)
        tasks.release_unbegun(member)
        freed = _("Your unfinished responses are back in the pool. Your answers are kept.")
        return go_to(request, "submissions", say=freed)
    done = correctable(member).select_related("response__conversation").order_by("-submitted")
    page = paginate(request, done, 30)
    instructed = routing.studies_for(member).exclude(instructions="").order_by("pk")
    late = _late(member).select_related("response__conversation").order_by("-expires")[:30]
    own = [
        *tasks.waiting(request.project).filter(holder=member.rater_id),
        *tasks.done_by(member).select_related("conversation")[:100],
    ]
    context = {"page": page, "instructed": instructed, "late": late}
    return render(
        request,
        "review/submissions.html",
        context | {"tasks": [(task_kinds.KINDS[task.kind].title, task) for task in own]},
    )


def _late(member: Membership) -> QuerySet[Assignment]:
    return progress.late().filter(rater=member.rater_id)


def correctable(member: Membership) -> QuerySet[Assignment]:
    own = Assignment.objects.filter(rater=member.rater_id, state=Assignment.State.SUBMITTED, purpose__in=CORRECTABLE)
    return own.exclude(withholding.OF_ASSIGNMENT)
