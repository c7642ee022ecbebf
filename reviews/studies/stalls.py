"""Responses that no present physician can be given, why, and the ways to free them."""

from collections import Counter

from django.db import transaction
from django.db.models import QuerySet

from reviews.core import bulk
from reviews.core.display import counted
from reviews.models import Assignment, Case, Exposure, Membership, Project, Study, User
from reviews.people import audit
from reviews.people.staffing import Cause, Stall, lacking
from reviews.studies import rounds, routing

State = Assignment.State


def able(project: Project) -> QuerySet[Membership]:
    """The physicians who are given responses."""
    physicians = project.members.filter(grades=True, is_active=True)
    return physicians.exclude(rater__in=routing.barring().values("physician"))


def _physicians(study: Study) -> list[Membership]:
    physicians = able(study.project).exclude(rater__in=study.enrolments.filter(has_passed=False).values("rater"))
    if study.selection == Study.Selection.DISPUTES:
        return list(filter(rounds.may_adjudicate, physicians))
    return list(physicians.filter(rater=study.physician_id) if study.physician_id else physicians)


def unfilled(study: Study) -> Counter[int]:
    """By case id, the slots that none of the present physicians may take."""
    left = Counter(dict(routing.with_room(study).values_list("pk", "open_slots")))
    physicians = _physicians(study) if left else []
    lapsed = Assignment.objects.filter(state=State.LAPSED, rater__in=[member.rater_id for member in physicians])
    left -= Counter(lapsed.filter(case__study=study).values_list("case", flat=True))
    for member in physicians:
        if not left:
            break
        left -= Counter(routing.open_to(member, study).filter(pk__among=left).values_list("pk", flat=True))
    return left


def of(study: Study) -> list[Stall]:
    cases = Case.objects.filter(pk__among=unfilled(study) if study.is_open else [])
    rows = list(cases.order_by("position").values_list("pk", "response", "language", "specialty", "slots"))
    physicians = _physicians(study) if rows else []
    raters = [member.rater_id for member in physicians]
    skipped = bulk.ids_of(Assignment.objects.filter(case__in=cases, state=State.SKIPPED, rater__in=raters), "case")
    elsewhere = Exposure.objects.filter(rater__in=raters, response__in=cases.values("response"))
    had = set(Assignment.objects.filter(case__in=cases).values_list("rater", "response"))
    seen = {response for rater, response in elsewhere.values_list("rater", "response") if (rater, response) not in had}
    groups: dict[tuple[Cause, str], list[int]] = {}
    for pk, response, language, specialty, slots in rows:
        lack = None if study.physician_id else lacking(physicians, language, specialty, slots)
        if lack:
            key = lack
        elif pk in skipped:
            key = Cause.SKIPPED, ""
        elif response in seen and study.selection != Study.Selection.DISPUTES:
            key = Cause.SEEN, ""
        else:
            key = Cause.TOO_FEW, ""
        groups.setdefault(key, []).append(pk)
    return [Stall(*key, ids) for key, ids in groups.items()]


@transaction.atomic
def offer_again(study: Study, *, actor: User) -> int:
    """Those who skipped a response that nobody else can take get it once more."""
    study.project.bump_revision()
    skipped = Assignment.objects.filter(case__among=unfilled(study), state=State.SKIPPED)
    count = len(bulk.ids_of(skipped, "case"))
    skipped.update(state=State.LAPSED)
    audit.record(study.project, actor, f"Offered {counted(count, 'skipped response')} of “{study}” again")
    return count


@transaction.atomic
def give_to_any_specialty(study: Study, specialty: str, *, actor: User) -> int:
    study.project.bump_revision()
    count = study.cases.filter(specialty=specialty).update(specialty="")
    audit.record(study.project, actor, f"Let any physician grade the responses of “{study}” in {specialty}")
    return count
