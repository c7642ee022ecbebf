from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any, TypeVar

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST
from pydantic import BaseModel, Field, ValidationError

from grading.rendering import links
from healthbench_web.forms.filters import PageOptions
from healthbench_web.routing import ProjectRequest
from healthbench_web.views import my_work
from healthbench_web.views.shortcuts import go_to, paginate
from reviews.curation import tasks
from reviews.datasets import responses, withholding
from reviews.models import Assignment, Membership, Purpose, Reason
from reviews.people import access
from reviews.people.access import Right
from reviews.studies import actions, already_read, leases, queue, rounds, screen, share_line

# Short enough for one row on a phone.
REASONS = {
    Reason.EXPERTISE: gettext_lazy("Not my field"),
    Reason.UNCLEAR: gettext_lazy("Unclear"),
    Reason.INFORMATION: gettext_lazy("Too little info"),
    Reason.OTHER: gettext_lazy("Other"),
}
STOPPED = gettext_lazy("That study has stopped, so the response that you had not begun is no longer needed.")


class _Message(BaseModel):
    # Whom the page was drawn for.
    member: int


class _Unreadable(BaseModel):
    """It gets an error of its own, or it would hold up every action behind it for good."""

    id: str


class _Sync(_Message):
    actions: Annotated[
        list[Annotated[actions.Action | actions.InstructionTime | _Unreadable, Field(union_mode="left_to_right")]],
        Field(max_length=100),
    ]
    # The assignment whose comparison the screen is waiting to show.
    comparing: int | None = None


class _Next(_Message):
    holding: Annotated[list[actions.Id], Field(max_length=100)]
    # Those of them that the screen adds to the count itself, since they may be submitted at any moment.
    uncounted: Annotated[list[actions.Id], Field(max_length=100)] = []


class _Shown(_Message):
    holding: Annotated[list[actions.Id], Field(max_length=100)]
    # Those of them with an answer or a note that may not have arrived yet.
    begun: Annotated[list[actions.Id], Field(max_length=100)] = []


M = TypeVar("M", bound=_Message)


def _receives(
    shape: type[M],
) -> Callable[[Callable[[Membership, M], dict[str, Any]]], Callable[[ProjectRequest], HttpResponse]]:
    """Make a view of a function from the screen's message to its reply."""

    def decorate(reply: Callable[[Membership, M], dict[str, Any]]) -> Callable[[ProjectRequest], HttpResponse]:
        @require_POST
        @wraps(reply)
        def view(request: ProjectRequest) -> HttpResponse:
            member = request.member
            try:
                message = shape.model_validate_json(request.body if request.content_type == "application/json" else "")
            except ValidationError:
                return JsonResponse({"error": "malformed request"}, status=400)
            if message.member != member.pk:
                # A colleague has since signed in on this computer. The browser keeps the answers for their owner.
                return HttpResponse(status=401)
            return JsonResponse(reply(member, message))

        return view

    return decorate


@ensure_csrf_cookie
def review(request: ProjectRequest) -> HttpResponse:
    member = request.member
    if not access.allows(member, Right.GRADE):
        return render(request, "review/not_grading.html")
    work = queue.take(member)
    if not isinstance(work, Assignment) and PageOptions.of(request)["from_"] == "stopped":
        messages.info(request, STOPPED)  # the screen had no next response over which to say it
    if isinstance(work, queue.Instructions):
        return render(request, "review/instructions.html", {"study": work.study})
    if work is None and tasks.open_to(member).exists():
        return go_to(request, "next-task")
    if work is None:
        return my_work.done(request)
    return render(request, "review/review.html", _case(member, work))


@ensure_csrf_cookie
def reopen(request: ProjectRequest, assignment_id: int) -> HttpResponse:
    assignment = get_object_or_404(my_work.correctable(request.member), pk=assignment_id)
    return render(request, "review/review.html", _case(request.member, assignment))


def preview(request: ProjectRequest, study_id: int) -> HttpResponse:
    """The study's instructions, and then its responses in turn, on a screen that sends nothing."""
    study = get_object_or_404(request.project.studies, pk=study_id)
    if study.instructions and not PageOptions.of(request)["page"]:
        return render(request, "review/preview_instructions.html", {"study": study})
    cases = study.cases.filter(purpose=Purpose.GRADING).exclude(responses.is_retired())
    page = paginate(request, cases.order_by("position"), 1)
    if not page:
        return go_to(request, "study", study.pk, say="This study has no response to show.")
    following = (
        f"?page={page.next_page_number()}" if page.has_next() else links.path(request.project.slug, "study", study.pk)
    )
    context = _context(screen.preview(page[0])) | {"previewed": study, "following": following}
    return render(request, "review/review.html", context)


@_receives(_Next)
def next_case(member: Membership, message: _Next) -> dict[str, Any]:
    """The case after those that the browser holds, fetched ahead so that moving on takes no time."""
    work = queue.take(member, message.holding)
    if not isinstance(work, Assignment):
        return {"html": None}
    return {"html": render_to_string("review/case.html", _case(member, work, message.uncounted))}


@_receives(_Shown)
def still_shown(member: Membership, message: _Shown) -> dict[str, Any]:
    """Which of the cases that the browser holds have been withheld or erased, and which are no longer needed."""
    own = Assignment.objects.filter(pk__in=message.holding, rater=member.rater_id)
    is_study_open = dict(own.exclude(withholding.OF_ASSIGNMENT).values_list("pk", "case__study__is_open"))
    unneeded = [pk for pk, is_open in is_study_open.items() if not is_open and pk not in message.begun]
    return {
        "gone": sorted(set(message.holding) - is_study_open.keys()),
        "stopped": leases.release_stopped(member.rater_id, unneeded) if unneeded else [],
    }


@_receives(_Sync)
def sync(member: Membership, message: _Sync) -> dict[str, Any]:
    """Apply the browser's actions in order. A result means that its action is on disk."""
    return {action.id: _shape(_apply(member, action, message.comparing)) for action in message.actions}


def _apply(
    member: Membership, action: actions.Action | actions.InstructionTime | _Unreadable, comparing: int | None
) -> actions.ActionResult:
    if isinstance(action, _Unreadable):
        return actions.ActionResult(error=_("One change could not be read, and was not saved. Reload the page."))
    if isinstance(action, actions.InstructionTime):
        return actions.credit_reading(member, action)
    return actions.apply(member, action, compare=action.assignment == comparing and action.kind in ("submit", "touch"))


@require_POST
def read_instructions(request: ProjectRequest, study_id: int) -> HttpResponse:
    rounds.mark_instructions_read(request.member, study_id)
    return go_to(request, "review")


def _case(member: Membership, assignment: Assignment, uncounted: Collection[int] = ()) -> dict[str, Any]:
    study = assignment.case.study
    share = {"study_id": study.pk, "share_lines": share_line.coming(member, study, uncounted)}
    return _context(screen.present(assignment)) | share


def _context(shown: screen.Screen) -> dict[str, Any]:
    return {
        "case": shown,
        "reasons": REASONS,
        "stopped": STOPPED,
        "max_note": actions.MAX_NOTE,
        "remembered": already_read.REMEMBERED_RESPONSES,
    }


def _shape(result: actions.ActionResult) -> dict[str, Any]:
    shaped: dict[str, Any] = {
        "state": result.state,
        "error": result.error,
        "late": result.is_late,
        "compared": result.is_compared,
    }
    if result.is_counted:
        shaped["counted"] = True
    if result.is_gone:
        shaped["gone"] = True
    elif result.is_stale:
        shaped["notice"] = _("You had submitted that response in another window, and those answers stand.")
    elif result.feedback and result.feedback.differing:
        shaped["differing"] = {
            question.item_id: render_to_string("review/opinions.html", {"question": question})
            for question in result.feedback.differing
        }
    elif result.feedback:
        shaped["notice"] = ngettext(
            "No difference on the %(count)d criterion compared.",
            "No difference on any of the %(count)d criteria compared.",
            result.feedback.compared,
        ) % {"count": result.feedback.compared}
    return shaped
