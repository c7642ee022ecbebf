"""A physician's own pages, apart from the grading screen."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from grading.reports.studies import result
from healthbench_web import address
from healthbench_web.forms import task_kinds
from healthbench_web.forms.members import NameForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to, paginate
from reviews.curation import tasks
from reviews.datasets import rubrics, withholding
from reviews.models import Assignment, Enrolment, Membership, Purpose, Study
from reviews.people import members
from reviews.studies import briefs, leases, participation, progress, queue, routing, second_looks, share_line, shares
from reviews.studies.participation import Contribution
from reviews.studies.shares import Share

CORRECTABLE = [Purpose.GRADING, Purpose.REPEAT, Purpose.ADJUDICATION]


@dataclass
class StudyLine:
    study: Study
    part: Contribution | None
    # While it is open.
    share: Share | None = None
    is_over: bool = False
    offers_second_look: bool = False
    result: str = ""

    @property
    def count(self) -> str:
        return share_line.line(self.share) if self.share else ""


def home(request: ProjectRequest) -> HttpResponse:
    member = request.member
    context = {
        "brief": briefs.of(member),
        "invitation": briefs.as_given(member),
        "is_new": briefs.is_news(member),
        "has_scales": bool(rubrics.scales_of(request.project)),
        "responses": queue.waiting_for(member),
        "tasks": tasks.open_to(member).count(),
    }
    return render(request, "overview/physician.html", context | _studies(member, ended=1))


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
    return render(request, "review/done.html", context | _studies(member, ended=1))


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
        *tasks.waiting_in_sight_of(member).filter(holder=member.rater_id),
        *tasks.done_by(member).select_related("conversation")[:100],
    ]
    titled = [(task_kinds.KINDS[task.kind].title, task) for task in own]
    context = {"page": page, "instructed": instructed, "late": late, "tasks": titled}
    return render(request, "review/submissions.html", context | _studies(member))


def statement(request: ProjectRequest) -> HttpResponse:
    member = request.member
    form = NameForm(request, initial={"full_name": member.full_name})
    if form.is_valid():
        members.set_name(member, form.cleaned_data["full_name"], actor=request.user)
        return go_to(request, "statement")
    parts = participation.contributions(member)
    whole = participation.in_all(parts)
    rows = [*parts, whole] if len(parts) > 1 else parts
    context = {
        "contribution": whole,
        "parts": [(part, briefs.purpose(part.study)) for part in rows],
        "tasks": tasks.done_by(member).count(),
        "site": address.absolute("/"),
        "form": form,
    }
    return render(request, "review/statement.html", context)


def _studies(member: Membership, ended: int | None = None) -> dict[str, Any]:
    """For `review/studies.html`: the open ones, then so many of the newest that have ended."""
    parts = participation.contributions(member)
    by_study = {part.study: part for part in parts}
    open_shares = [shares.of(member, study) for study in briefs.open_studies(member)]
    lines = [StudyLine(one.study, by_study.get(one.study), one) for one in open_shares if one.target or one.done]
    closed = participation.studies_of(member).filter(is_open=False).order_by("-pk")
    for number, study in enumerate(closed[:ended]):
        line = StudyLine(study, by_study[study], is_over=participation.is_over(member, study))
        line.offers_second_look = second_looks.is_offered(member, study)
        # A result is a whole report, so the older ones are worked out on their own pages.
        line.result = result.in_words(study) if line.is_over and number == 0 else ""
        lines.append(line)
    left = sum(share.left for share in open_shares)
    is_far_ahead = any(routing.is_far_ahead(member, share.study) for share in open_shares)
    return {"studies": lines, "is_far_ahead": is_far_ahead, "left": left, "contribution": participation.in_all(parts)}


def _late(member: Membership) -> QuerySet[Assignment]:
    return progress.late().filter(rater=member.rater_id)


def correctable(member: Membership) -> QuerySet[Assignment]:
    own = Assignment.objects.filter(rater=member.rater_id, state=Assignment.State.SUBMITTED, purpose__in=CORRECTABLE)
    return own.exclude(withholding.OF_ASSIGNMENT)
