"""A case's slots, and the assignments that hold them. Every change to `Case.open_slots` is here."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, QuerySet, Subquery
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce, Greatest, Now

from reviews.models import Assignment, Case, Judgment, Purpose, Rater, Study, User
from reviews.people import audit

State = Assignment.State
# Without a single action for this long, an assignment goes back to the pool.
LEASE = timedelta(minutes=60)
# Repeats, practice and qualifying are outside a study's quota.
TAKES_A_SLOT = (Purpose.GRADING, Purpose.ADJUDICATION)
# Of an assignment: it has an answer.
IS_BEGUN = Exists(Judgment.objects.filter(assignment=OuterRef("pk")))


def expiry() -> Combinable:
    """On the database's clock, which every web server shares."""
    return Now() + LEASE


def take_slot(case_id: int, *, wait: bool = True) -> bool:
    """Without `wait`, a case that another transaction is taking counts as full, which rules out deadlock."""
    case = Case.objects.filter(pk=case_id, open_slots__gt=0)
    if not wait and not case.select_for_update(skip_locked=True, no_key=True).values_list("pk"):
        return False
    return bool(case.update(open_slots=F("open_slots") - 1))


@transaction.atomic
def ask_another(study: Study, response_id: int, *, actor: User) -> None:
    """Make room for one more physician on a case that is full, as when the others could not judge it."""
    study.project.bump_revision()
    if study.cases.filter(response=response_id, purpose=Purpose.GRADING, slots__gt=0, open_slots=0).update(
        slots=_taken() + 1, open_slots=1
    ):
        Study.objects.filter(pk=study.pk).update(is_open=True, has_grown=True)
        audit.record(study.project, actor, f"Asked another physician about a response of the study “{study}”")


def release(assignment: Assignment, state: str = State.LAPSED) -> None:
    """End an open assignment, whose row the caller has locked, and give its slot back."""
    assignment.state = state
    assignment.save(update_fields=["state"])
    recount(Case.objects.filter(pk=assignment.case_id))


def recount(cases: QuerySet[Case]) -> None:
    """Inside a transaction. A case has more physicians than slots when labels that were set aside count again."""
    # Taken first, so that the count sees whoever was taking a slot at this moment.
    ids = list(cases.select_for_update(no_key=True, of=["self"]).order_by("pk").values_list("pk", flat=True))
    Case.objects.filter(pk__among=ids).update(open_slots=Greatest(F("slots") - _taken(), 0))


def _taken() -> Combinable:
    holding = Assignment.objects.filter(
        case=OuterRef("pk"), purpose__in=TAKES_A_SLOT, state__in=[State.OPEN, State.SUBMITTED]
    )
    return Coalesce(Subquery(holding.values("case").annotate(n=Count("pk")).values("n")), 0)


def resume(assignment: Assignment, *, wait: bool = True) -> bool:
    """Open a lapsed assignment again, if its slot is still free. The caller saves it."""
    if assignment.purpose in TAKES_A_SLOT and not take_slot(assignment.case_id, wait=wait):
        return False
    assignment.state, assignment.expires = State.OPEN, expiry()
    return True


def release_all(rater_id: int) -> None:
    _release(Assignment.objects.filter(rater=rater_id, state=State.OPEN))


def release_stopped(rater_id: int, assignment_ids: Collection[int]) -> list[int]:
    """Release those of these that have no answer and whose study has closed, and return their ids.

    They lapse, so an answer that was on its way takes its assignment up again.
    """
    own = Assignment.objects.filter(pk__in=assignment_ids, rater=rater_id, state__in=[State.OPEN, State.LAPSED])
    stopped = own.filter(~IS_BEGUN, case__study__is_open=False)
    if not stopped.exists():
        return []
    with transaction.atomic():
        Rater.lock(rater_id)
        ids = sorted(stopped.values_list("pk", flat=True))
        _release(Assignment.objects.filter(pk__in=ids, state=State.OPEN))
    return ids


def release_expired() -> None:
    expired = Assignment.objects.filter(state=State.OPEN, expires__lt=Now())
    if expired.exists():
        _release(expired)


@transaction.atomic
def _release(assignments: QuerySet[Assignment]) -> None:
    for assignment in assignments.select_for_update(skip_locked=True, no_key=True).order_by("case"):
        release(assignment)
