"""Changing a study that is under way."""

from dataclasses import replace
from datetime import date
from functools import partial

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest

from reviews import judgments
from reviews.core import bulk, deleting
from reviews.core.display import counted, physician_time
from reviews.core.errors import UserError
from reviews.datasets.reading_first import after_reading
from reviews.models import Assignment, Case, Purpose, Study, User
from reviews.people import audit
from reviews.studies import drawing, fitting, leases, opening, plans
from reviews.studies.plans import StudyPlan


def size_of(study: Study) -> int:
    """In what its plan draws: responses, or conversations."""
    return int(_cases(study).values(_drawn(study)).distinct().count())


def unit_of(study: Study) -> str:
    return StudyPlan(**study.plan).unit


def _drawn(study: Study) -> str:
    return "response__conversation" if study.plan.get("by_question") else "response"


def is_resizable(study: Study) -> bool:
    return (study.is_open or bool(study.question)) and study.selection != Study.Selection.DISPUTES


@transaction.atomic
def set_due(study: Study, due: date | None, *, actor: User) -> None:
    study.project.bump_revision()
    if Study.objects.filter(pk=study.pk).exclude(due=due).update(due=due):
        audit.record(study.project, actor, f"Set the due date of the study “{study}” to {due or 'none'}")


@transaction.atomic
def set_budget(study: Study, hours: float | None, *, actor: User) -> None:
    plans.check_budget(hours)
    study.project.bump_revision()
    if Study.objects.filter(pk=study.pk).exclude(budget_hours=hours).update(budget_hours=hours):
        budget = physician_time(hours) if hours else "no limit"
        audit.record(study.project, actor, f"Set the budget of the study “{study}” to {budget}")
    study.refresh_from_db()


@transaction.atomic
def set_instructions(study: Study, instructions: str, *, actor: User) -> None:
    """Every physician is shown the new ones before their next response."""
    study.project.bump_revision()
    if Study.objects.filter(pk=study.pk).exclude(instructions=instructions).update(instructions=instructions):
        study.enrolments.update(has_read=False)
        audit.record(study.project, actor, f"Changed the instructions of the study “{study}”")


def resize(study: Study, size: int, per_response: int, *, actor: User) -> None:
    """Once it has results, its size was no longer fixed in advance, and its conclusion allows for that."""
    with after_reading(study.project, partial(_further, study, size, per_response)) as further:
        _resize(study, size, per_response, further, actor)


def _resize(study: Study, size: int, per_response: int, further: opening.Extension | None, actor: User) -> None:
    study.refresh_from_db()
    more_responses, more_physicians = size - size_of(study), per_response - study.per_response
    if not (more_responses or more_physicians):
        return
    if more_physicians and study.physician_id:
        raise UserError("This study is for one physician alone.", about="per_response")
    study.per_response = study.plan["per_response"] = per_response
    _cases(study).update(slots=Greatest(F("slots") + more_physicians, 1))
    if further:
        further.store()
    elif more_responses < 0:
        _shrink(study, -more_responses)
    if more_responses and study.selection != Study.Selection.TARGETED:
        study.selection, study.plan["sample"] = Study.Selection.RANDOM, size
    leases.recount(_cases(study))
    study.has_grown |= judgments.submitted(study.project, with_set_aside=True).filter(case__study=study).exists()
    study.save()
    to = f"{counted(size, unit_of(study))} with {counted(per_response, 'physician')} each"
    audit.record(study.project, actor, f"Changed the size of the study “{study}” to {to}")


def _further(study: Study, size: int, per_response: int) -> opening.Extension | None:
    """What it takes to bring it up to this size, if it is smaller."""
    study.refresh_from_db()
    if (count := size - size_of(study)) <= 0:
        return None
    plan = replace(StudyPlan(**study.plan), sample=count, per_response=per_response)
    taken = bulk.ids_of(study.cases.all(), _drawn(study))
    found = fitting.candidates(study.project, plan)
    pool = found.where(lambda one: one.conversation_id not in taken) if plan.by_question else found.without(taken)
    if count > (left := len(drawing.one_per_unit(pool, plan))):
        message = f"Only {counted(size_of(study) + left, f'{plan.unit} fits,{plan.unit}s fit')} this study."
        raise UserError(message, about="size")
    return opening.extension(study, plan, found if study.question and not plan.by_question else pool)


def _shrink(study: Study, count: int) -> None:
    """From the end of its random order, so that the rest stays a fair sample."""
    own = Assignment.objects.filter(case=OuterRef("pk"))
    is_begun = Exists(own.filter(Q(state=Assignment.State.OPEN) | leases.IS_BEGUN))
    cases, drawn = _cases(study), _drawn(study)
    kept = bulk.ids_of(cases.filter(is_begun), drawn)
    spare = [pk for pk in dict.fromkeys(cases.order_by("-position").values_list(drawn, flat=True)) if pk not in kept]
    if count > len(spare):
        begun = counted(size_of(study) - len(spare), unit_of(study))
        raise UserError(f"Physicians have begun on {begun}, so it cannot have fewer.", about="size")
    deleting.purge(cases.filter(**{f"{drawn}__among": spare[:count]}))


def _cases(study: Study) -> QuerySet[Case]:
    return study.cases.filter(purpose=Purpose.GRADING, slots__gt=0)
