"""Responses that no present physician can be given, why, and the ways to free them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet, Sum

from reviews.core import bulk
from reviews.core.display import counted
from reviews.models import Assignment, Case, Exposure, Membership, Project, Response, Study, StudyQuestion, User
from reviews.people import audit
from reviews.people.staffing import Cause, Stall, lacking
from reviews.studies import rounds, routing
from reviews.studies.candidates import Candidate
from reviews.studies.pools import Pool

State = Assignment.State
CASE_FIELDS = "pk", "response", "language", "specialty", "slots"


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
    wanted = list(routing.with_room(study).values_list("pk", "open_slots", "language", "specialty"))
    left = Counter({pk: slots for pk, slots, *_ in wanted})
    audiences = {pk: (language, specialty) for pk, _, language, specialty in wanted}
    physicians = _physicians(study) if left else []
    lapsed = Assignment.objects.filter(state=State.LAPSED, rater__in=[member.rater_id for member in physicians])
    left -= Counter(lapsed.filter(case__study=study).values_list("case", flat=True))
    for member in physicians:
        if not (study.physician_id or any(member.covers(*one) for one in {audiences[pk] for pk in left})):
            continue
        suiting = routing.suiting(member, study, Case.objects.filter(pk__among=left))
        left -= Counter(suiting.values_list("pk", flat=True))
    return left


def of(study: Study) -> list[Stall]:
    # These may well be settled without them, while a score needs its sample to be unbroken.
    can_do_without = study.question in (StudyQuestion.TRUST, StudyQuestion.BETTER)
    if not study.is_open or (can_do_without and _has_work_for_anyone(study)):
        return []
    missing = unfilled(study)
    if not missing or (can_do_without and missing.total() < _open_slots(study)):
        return []
    cases, physicians = Case.objects.filter(pk__among=missing), _physicians(study)
    raters = [member.rater_id for member in physicians]
    skipped = bulk.ids_of(_skips(study).filter(rater__in=raters), "case")
    spoiled = Counter[int]() if study.selection == Study.Selection.DISPUTES else _spoiled(cases, raters)
    groups = defaultdict(list)
    for pk, response, language, specialty, slots in cases.order_by("position").values_list(*CASE_FIELDS):
        lack = None if study.physician_id else lacking(physicians, language, specialty, slots)
        if lack:
            groups[lack].append(pk)
        elif pk in skipped:
            groups[Cause.SKIPPED, ""].append(pk)
        else:
            groups[Cause.SEEN if spoiled[response] >= missing[pk] else Cause.TOO_FEW, ""].append(pk)
    return [Stall(*key, ids) for key, ids in groups.items()]


def unreached(study: Study) -> list[tuple[Cause, str]]:
    """The languages and specialties of which no response has been completed, and for which physicians are lacking."""
    groups = study.cases.filter(slots__gt=0).values_list("language", "specialty").annotate(least=Min("open_slots"))
    untouched = sorted((language, specialty) for language, specialty, least in groups if least)
    physicians = _physicians(study)
    lacks = (lacking(physicians, language, specialty, study.per_response) for language, specialty in untouched)
    return list(dict.fromkeys(filter(None, lacks)))


def _has_work_for_anyone(study: Study) -> bool:
    return any(routing.open_to(member, study).exists() for member in _physicians(study))


def _open_slots(study: Study) -> int:
    return int(routing.with_room(study).aggregate(n=Sum("open_slots", default=0))["n"])


def coverable(project: Project, pool: Pool, wanted: int) -> Pool:
    """Those whose language and specialty so many of the present physicians cover. No other has so many `takers`."""
    physicians = list(able(project))
    audiences = {(one.language, one.specialty) for one in pool.subjects}
    covered = {one for one in audiences if sum(member.covers(*one) for member in physicians) >= wanted}
    return pool.where(lambda one: (one.language, one.specialty) in covered)


def takers(project: Project, pool: Iterable[Candidate]) -> Counter[int]:
    """By response id, how many of the present physicians could be given it by a study that is not open yet."""
    physicians = {member.rater_id: member for member in able(project)}
    audiences = {one.response_id: (one.language, one.specialty) for one in pool}
    fitting = {
        audience: {pk for pk, member in physicians.items() if member.covers(*audience)}
        for audience in set(audiences.values())
    }
    written = Response.objects.filter(author__among=physicians).values_list("pk", "author")
    known = {(response, author) for response, author in written if response in audiences}
    for model in Assignment, Exposure:
        known.update(
            model.objects.filter(response__among=audiences, rater__among=physicians).values_list("response", "rater")
        )
    spoiled = Counter(response for response, rater in known if rater in fitting[audiences[response]])
    return Counter({response: len(fitting[audience]) - spoiled[response] for response, audience in audiences.items()})


def _skips(study: Study) -> QuerySet[Assignment]:
    return Assignment.objects.filter(case__study=study, state=State.SKIPPED, was_skipped=True)


def _spoiled(cases: QuerySet[Case], rater_ids: list[int]) -> Counter[int]:
    """By response id, how many of these physicians never had it, and have seen judgments on it."""
    had_it = Exists(Assignment.objects.filter(rater=OuterRef("rater"), response=OuterRef("response")))
    seen = Exposure.objects.filter(~had_it, rater__in=rater_ids, response__in=cases.values("response"))
    return Counter(seen.values_list("response", flat=True))


def reopenable(project: Project) -> QuerySet[Any]:
    """Closed studies whose responses have lost a physician to a setting aside, each with their number as `waiting`."""
    has_lost = Q(
        cases__open_slots__gt=0, cases__assignments__state=State.SET_ASIDE, cases__response__run__set_aside=None
    )
    closed = project.studies.listed().filter(has_lost, is_open=False)
    return closed.annotate(waiting=Count("cases", distinct=True)).order_by("pk")


@transaction.atomic
def offer_again(study: Study, *, actor: User) -> int:
    """Those who skipped a response that nobody else can take get it once more."""
    study.project.bump_revision()
    skipped = _skips(study).filter(case__among=unfilled(study))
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
