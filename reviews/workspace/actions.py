"""What a physician does to an assignment. The browser may send any action twice, or hours late."""

from dataclasses import dataclass
from typing import Annotated, Literal

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from reviews import bulk, judgments
from reviews.files.fields import Text
from reviews.models import Assignment, Case, Flag, Item, Judgment, Membership, Outcome, Purpose, Rater, Reason
from reviews.studies import adjudication, leases
from reviews.workspace import screen
from reviews.workspace.ratings import RATINGS

State = Assignment.State
MAX_NOTE = 5000
# The browser leaves out idle time. This bounds what one action can claim, whatever a browser says.
MAX_ACTIVE_SECONDS = 30 * 60

Note = Annotated[Text, Field(max_length=MAX_NOTE)]


class Answer(BaseModel):
    item: int
    outcome: Outcome
    reason: Reason | Literal[""] = ""
    note: Note = ""
    evidence: Note = ""


class Action(BaseModel):
    id: Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
    assignment: Annotated[int, Field(ge=0, lt=2**63)]
    kind: Literal["answer", "submit", "skip", "flag", "touch"]
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    # A submission repeats every answer, so that what is stored is what was on the screen.
    answers: list[Answer] = []
    ratings: dict[str, Annotated[int, Field(ge=1, le=5)]] = {}
    item: int | None = None
    note: Note = ""


@dataclass
class Result:
    state: str = ""
    # Set if the action was not applied and never will be.
    error: str = ""
    notice: str = ""
    feedback: screen.Feedback | None = None


class _Rejected(Exception):
    pass


def apply(member: Membership, action: Action) -> Result:
    try:
        with transaction.atomic():
            Rater.lock(member.rater_id)
            own = Assignment.objects.select_for_update(no_key=True, of=["self"]).select_related("case__study")
            assignment = own.get(pk=action.assignment, rater=member.rater_id)
            result = _apply(assignment, action)
    except Assignment.DoesNotExist:
        return Result(error=_("This response is not assigned to you."))
    except _Rejected as rejection:
        return Result(error=str(rejection))
    if action.kind == "submit" and assignment.case.study.adjudicates and _is_complete(assignment.case):
        adjudication.send(member.project, adjudication.Dispute, response_id=assignment.response_id)
    return result


def _apply(assignment: Assignment, action: Action) -> Result:
    result = Result()
    if action.id not in assignment.applied:
        if assignment.state == State.LAPSED and action.kind != "skip":
            leases.resume(assignment)
        if action.kind == "submit":
            result.notice = _submit(assignment, action)
        elif action.kind == "answer":
            _answer(assignment, action.answers)
        elif action.kind == "flag":
            _flag(assignment, action)
        elif action.kind == "skip" and assignment.submitted is None:
            leases.release(assignment, State.SKIPPED)
        assignment.ratings |= {aspect: n for aspect, n in action.ratings.items() if aspect in RATINGS}
        assignment.applied.append(action.id)
        assignment.active_seconds += min(action.seconds, MAX_ACTIVE_SECONDS)
        assignment.expires = leases.expiry()
        assignment.save(update_fields=["state", "submitted", "ratings", "applied", "active_seconds", "expires"])
        if assignment.state == State.SUBMITTED and action.kind in ("submit", "answer"):
            Rater.touch([assignment.rater_id])
    if action.kind == "submit":
        result.feedback = screen.feedback(assignment, screen.questions_of(assignment))
    result.state = assignment.state
    return result


def _answer(assignment: Assignment, answers: list[Answer]) -> None:
    if not answers:
        return
    asked = set(screen.items_of(assignment).values_list("pk", flat=True))
    if any(answer.item not in asked for answer in answers):
        raise _Rejected(_("That criterion is not part of this response."))
    if assignment.submitted:
        if assignment.purpose == Purpose.QUALIFYING:
            raise _Rejected(_("Qualifying answers cannot be changed once submitted."))
        # A second tab that never saw the answer must not blank it.
        answers = [answer for answer in answers if answer.outcome != Outcome.UNANSWERED]
    is_independent = not judgments.is_exposed(assignment.rater_id, assignment.response_id)
    bulk.insert(
        Judgment,
        ["assignment_id", "rater_id", "is_independent", "item_id", "outcome", "reason", "note", "evidence"],
        (
            (
                assignment.pk,
                assignment.rater_id,
                is_independent,
                a.item,
                int(a.outcome),
                str(a.reason),
                a.note,
                a.evidence,
            )
            for a in answers
        ),
    )


def _submit(assignment: Assignment, action: Action) -> str:
    stored = {q.item_id: (q.outcome, q.reason, q.note, q.evidence) for q in screen.questions_of(assignment)}
    sent = {a.item: (a.outcome, a.reason, a.note, a.evidence) for a in action.answers}
    final = (stored | sent).values()
    if any(outcome == Outcome.UNANSWERED for outcome, *_rest in final):
        raise _Rejected(_("Every criterion needs an answer before you submit."))
    if assignment.purpose == Purpose.ADJUDICATION and not all(note.strip() for _o, _r, note, _e in final):
        raise _Rejected(_("Give a reason for each decision before you submit."))
    _answer(assignment, [answer for answer in action.answers if sent[answer.item] != stored.get(answer.item)])
    if assignment.submitted:
        return ""
    assignment.submitted = timezone.now()
    if assignment.state == State.SKIPPED:
        leases.resume(assignment)
    if assignment.state == State.OPEN:
        assignment.state = State.SUBMITTED
        return ""
    assignment.state = State.SURPLUS
    return _("While you were away that response went to another physician. Your answers are kept on record.")


def _flag(assignment: Assignment, action: Action) -> None:
    criteria = dict(Item.objects.filter(response=assignment.response_id).values_list("pk", "criterion"))
    if action.item is not None and action.item not in criteria:
        raise _Rejected(_("That criterion is not part of this response."))
    Flag.objects.create(
        rater_id=assignment.rater_id,
        conversation_id=assignment.response.conversation_id,
        criterion_id=criteria.get(action.item or 0),
        note=action.note,
    )


def _is_complete(case: Case) -> bool:
    done = case.assignments.filter(purpose=Purpose.GRADING, state=State.SUBMITTED)
    return done.count() >= case.study.per_response
