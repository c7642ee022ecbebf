"""What a physician does to an assignment. The browser may send any action twice, or hours late."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from reviews.core import scales
from reviews.datasets import withholding
from reviews.exchange.files.fields import StorableText
from reviews.judgments import exposure
from reviews.models import (
    Assignment,
    Case,
    Flag,
    Item,
    Judgment,
    Membership,
    Outcome,
    Purpose,
    Rater,
    ReadingTime,
    Reason,
)
from reviews.studies import adjudication, leases, screen, setting_aside

State = Assignment.State
MAX_NOTE = 5000
# The browser leaves out idle time. This bounds what one action can claim, whatever a browser says.
MAX_ACTIVE_SECONDS = 30 * 60

Id = Annotated[int, Field(ge=0, lt=2**63)]
Note = Annotated[StorableText, Field(max_length=MAX_NOTE)]


class Answer(BaseModel):
    item: Id
    # A level of its scale, or an `Outcome`.
    outcome: Annotated[int, Field(ge=0, le=Outcome.UNANSWERED)]
    reason: Reason | Literal[""] = ""
    note: Note = ""
    evidence: Note = ""


class _Timed(BaseModel):
    id: Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0


class InstructionTime(_Timed):
    """Time spent on a study's instructions."""

    study: Id


class Action(_Timed):
    assignment: Id
    # "revise" is a change of mind after the comparison. "time" only brings seconds, and renews no lease.
    kind: Literal["answer", "submit", "revise", "skip", "flag", "touch", "time"]
    # A submission repeats every answer, so that what is stored is what was on the screen.
    answers: list[Answer] = []
    # Sent from a screen that knows of the earlier submission, and means to change it.
    is_correction: bool = False
    item: int | None = None
    note: Note = ""
    # For a flag: the conversation holds a patient's details.
    is_about_patient: bool = False


@dataclass
class ActionResult:
    state: str = ""
    # Set if the action was not applied and never will be.
    error: str = ""
    # It brought answers that cannot count, since the response had gone to someone else.
    is_late: bool = False
    # It is a submission from a second screen, and the first one stands.
    is_stale: bool = False
    is_compared: bool = False
    # The response is now one of those that the physician has done in its study.
    is_counted: bool = False
    # Its conversation is withheld or erased, so the screen must stop showing it.
    is_gone: bool = False
    feedback: screen.Feedback | None = None


class _Rejected(Exception):
    pass


# Built once, since every save starts with it.
_LOCKED = (
    Assignment.objects.select_for_update(no_key=True, of=["self"])
    .select_related("case__study")
    .annotate(is_withheld=withholding.OF_ASSIGNMENT)
)


def apply(member: Membership, action: Action, *, compare: bool) -> ActionResult:
    """`compare` says that the screen is waiting to show the comparison. Sending one is an exposure."""
    with transaction.atomic():
        Rater.lock(member.rater_id)
        assignment: Any = next(iter(_LOCKED.filter(pk=action.assignment, rater=member.rater_id)), None)
        if assignment is None:
            return ActionResult(error=_("This response is not assigned to you."), is_gone=True)
        is_new = action.id not in assignment.applied
        is_stale = is_new and action.kind == "submit" and bool(assignment.submitted) and not action.is_correction
        try:
            if is_new:
                _apply(assignment, action)
            if is_new and assignment.is_withheld:
                withholding.take_remarks({assignment.response.conversation_id})
            if is_new and action.kind == "submit" and assignment.state == State.SUBMITTED:
                setting_aside.cover(assignment, member.project)
        except _Rejected as rejection:
            transaction.set_rollback(True)
            return ActionResult(error=str(rejection))
        is_late = bool(action.answers) and assignment.state in (State.LAPSED, State.SURPLUS)
        result = ActionResult(assignment.state, is_late=is_late, is_stale=is_stale, is_gone=assignment.is_withheld)
        result.is_counted = assignment.state == State.SUBMITTED and assignment.purpose in leases.TAKES_A_SLOT
        result.is_compared = compare and bool(assignment.submitted) and not result.is_gone
        if result.is_compared and not is_stale:
            result.feedback = screen.feedback(assignment, screen.questions_of(assignment))
    # These need the project's row, which comes before the physician's.
    if action.kind == "flag" and action.is_about_patient:
        withholding.withhold(assignment.response.conversation, member.rater_id, action.note, actor=member.user)
        result.is_gone = True
    if action.kind == "submit" and action.is_correction:
        adjudication.drop_settled(member.project, assignment.response_id)
    if action.kind == "submit" and assignment.case.study.adjudicates and _is_complete(assignment.case):
        adjudication.send_response(member.project, assignment.response_id)
    return result


@transaction.atomic
def credit_reading(member: Membership, reading: InstructionTime) -> ActionResult:
    Rater.lock(member.rater_id)
    if member.project.studies.filter(pk=reading.study).exclude(instructions="").exists():
        seconds = min(reading.seconds, MAX_ACTIVE_SECONDS)
        ReadingTime.objects.get_or_create(
            study_id=reading.study, rater_id=member.rater_id, action_id=reading.id, defaults={"seconds": seconds}
        )
    return ActionResult()


def _apply(assignment: Assignment, action: Action) -> None:
    is_submission = action.kind == "submit" and (action.is_correction or not assignment.submitted)
    is_draft = action.kind == "answer" and not assignment.submitted
    if assignment.state == State.LAPSED and action.kind not in ("skip", "time"):
        leases.resume(assignment)
    if is_submission:
        _submit(assignment, action)
    elif is_draft or (action.kind == "revise" and assignment.submitted and _is_exposed(assignment)):
        _answer(assignment, action.answers)
    elif action.kind == "flag" and not action.is_about_patient:
        _flag(assignment, action)
    elif action.kind == "skip" and assignment.submitted is None:
        assignment.was_skipped = True
        leases.release(assignment, State.SKIPPED)
    if action.kind != "time":
        assignment.expires = leases.expiry()
    assignment.applied.append(action.id)
    assignment.active_seconds += min(action.seconds, MAX_ACTIVE_SECONDS)
    assignment.save(update_fields=["state", "submitted", "was_skipped", "applied", "active_seconds", "expires"])
    if assignment.state == State.SUBMITTED and action.kind in ("submit", "revise"):
        Rater.bump_revision([assignment.rater_id])


def _is_exposed(assignment: Assignment) -> bool:
    return exposure.is_exposed(assignment.rater_id, assignment.response_id)


def _answer(assignment: Assignment, answers: list[Answer]) -> None:
    if not answers:
        return
    asked = dict(assignment.case.items().values_list("pk", "criterion__scale"))
    if strays := [answer.item for answer in answers if answer.item not in asked]:
        if Item.objects.filter(pk__in=strays).exists():
            raise _Rejected(_("That criterion is not part of this response."))
        answers = [answer for answer in answers if answer.item in asked]  # the rest have left the checklist
    if any(scales.parse(asked[answer.item]).size <= answer.outcome < Outcome.CANNOT_JUDGE for answer in answers):
        raise _Rejected(_("That answer is not on the criterion's scale. Reload the page, and give it again."))
    if assignment.submitted:
        if assignment.purpose == Purpose.QUALIFYING:
            raise _Rejected(_("Qualifying answers cannot be changed once submitted."))
        # Undoing a change of mind must not blank the answer.
        answers = [answer for answer in answers if answer.outcome != Outcome.UNANSWERED]
    given = {"assignment": assignment, "rater_id": assignment.rater_id, "is_independent": not _is_exposed(assignment)}
    Judgment.objects.bulk_create(
        Judgment(item_id=answer.item, **answer.model_dump(exclude={"item"}), **given) for answer in answers
    )


def _submit(assignment: Assignment, action: Action) -> None:
    stored = {q.item_id: (q.outcome, q.reason, q.note, q.evidence) for q in screen.questions_of(assignment)}
    sent = {a.item: (a.outcome, a.reason, a.note, a.evidence) for a in action.answers}
    final = (stored | sent).values()
    if any(outcome == Outcome.UNANSWERED for outcome, *_rest in final):
        if stored.keys() - sent.keys() and sent.keys() - stored.keys():
            raise _Rejected(_("The checklist has changed. Reload the page to get it."))
        raise _Rejected(_("Every criterion needs an answer before you submit."))
    if assignment.purpose == Purpose.ADJUDICATION and not all(note.strip() for _o, _r, note, _e in final):
        raise _Rejected(_("Give a reason for each decision before you submit."))
    _answer(assignment, [answer for answer in action.answers if sent[answer.item] != stored.get(answer.item)])
    if assignment.submitted:
        return
    assignment.submitted = timezone.now()
    if assignment.state == State.SKIPPED:
        leases.resume(assignment)
    assignment.state = State.SUBMITTED if assignment.state == State.OPEN else State.SURPLUS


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
    return done.count() >= case.slots
