"""Which studies and cases a physician may be given."""

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from reviews.datasets import responses
from reviews.models import (
    Assignment,
    Case,
    Exposure,
    Membership,
    Outcome,
    Purpose,
    Response,
    SetAside,
    Study,
    StudyQuestion,
)
from reviews.studies import progress

State = Assignment.State
MAX_AHEAD = 50


def studies_for(member: Membership) -> QuerySet[Study]:
    mine = Q(physician=None) | Q(physician=member.rater_id)
    is_barred = Exists(barring().filter(physician=member.rater_id))
    return Study.objects.filter(mine, ~is_barred, project=member.project_id, project__is_archived=False, is_open=True)


def barring() -> QuerySet[SetAside]:
    """Those whose physicians are given no more responses, since their labels would not count."""
    return SetAside.objects.in_force().filter(is_lasting=True, physician__isnull=False)


def with_room(study: Study) -> QuerySet[Case]:
    """Its cases that need a physician now.

    A dispute waits until its response has all its graders, or it would make an adjudicator of one of them.
    """
    cases = study.cases.filter(open_slots__gt=0).exclude(responses.is_retired())
    return cases.exclude(awaits_graders()) if study.selection == Study.Selection.DISPUTES else cases


def awaits_graders() -> Exists:
    grading = Case.objects.filter(purpose=Purpose.GRADING, study__is_open=True, open_slots__gt=0)
    return Exists(grading.filter(response=OuterRef("response")))


def new_to(rater_id: int, cases: QuerySet[Case]) -> QuerySet[Case]:
    """Those whose response this physician did not write, was never given, and has seen no judgment on."""
    own = {"rater": rater_id, "response": OuterRef("response")}
    return _by_others(rater_id, cases).filter(
        ~Exists(Assignment.objects.filter(**own)), ~Exists(Exposure.objects.filter(**own))
    )


def open_to(member: Membership, study: Study) -> QuerySet[Case]:
    """The cases with room that this physician may be given."""
    return suiting(member, study, with_room(study))


def suiting(member: Membership, study: Study, cases: QuerySet[Case]) -> QuerySet[Case]:
    """Of these cases, which have room, those that this physician may be given."""
    is_adjudication = study.selection == Study.Selection.DISPUTES
    cases = _uninvolved(member.rater_id, cases) if is_adjudication else new_to(member.rater_id, cases)
    if is_far_ahead(member, study):
        cases = cases.filter(open_slots__lt=F("slots"))
    return fitting(member, study, cases)


def is_far_ahead(member: Membership, study: Study) -> bool:
    """A label tests a grader only once a second has joined it, so nobody may spend the budget on first labels alone."""
    if study.question != StudyQuestion.TRUST:
        return False
    was_skipped = Exists(Assignment.objects.filter(case=OuterRef("case"), state=State.SKIPPED))
    own = Assignment.objects.filter(rater=member.rater_id, state=State.SUBMITTED, case__study=study)
    unpaired = own.filter(~was_skipped, case__open_slots__gt=0)
    return unpaired.count() >= most_ahead(study)


def most_ahead(study: Study) -> float:
    return min(MAX_AHEAD, max(progress.affordable(study) / 4, 1))


def spoiled_for(member: Membership) -> int:
    """How many responses that studies still need they are not given, having seen judgments on them elsewhere."""
    own = {"rater": member.rater_id, "response": OuterRef("response")}
    cases = Case.objects.filter(study__in=studies_for(member), purpose=Purpose.GRADING, open_slots__gt=0)
    seen = cases.filter(Exists(Exposure.objects.filter(**own)), ~Exists(Assignment.objects.filter(**own)))
    return seen.values("response").distinct().count()


def fitting(member: Membership, study: Study, cases: QuerySet[Case]) -> QuerySet[Case]:
    """Those in this physician's languages and specialties, which a study that was opened for them ignores."""
    if study.physician_id is not None:
        return cases
    if member.specialties:
        cases = cases.filter(specialty__in=["", *member.specialties])
    if member.languages:
        cases = cases.filter(language__in=["", *member.languages])
    return cases


def _by_others(rater_id: int, cases: QuerySet[Case]) -> QuerySet[Case]:
    return cases.filter(~Exists(Response.objects.filter(pk=OuterRef("response"), author=rater_id)))


def _uninvolved(rater_id: int, cases: QuerySet[Case]) -> QuerySet[Case]:
    """An adjudicator sees the others' judgments anyway, but must not be one of those others, nor have had it before."""
    own = Assignment.objects.filter(rater=rater_id, response=OuterRef("response"))
    never_started = Q(state=State.LAPSED, judgments=None)
    could_not_judge = Q(judgments__outcome=Outcome.CANNOT_JUDGE)
    involved = own.filter(Q(case=OuterRef("pk")) | ~Q(purpose=Purpose.ADJUDICATION) | could_not_judge).exclude(
        pk__in=Assignment.objects.filter(never_started, rater=rater_id).exclude(purpose=Purpose.ADJUDICATION)
    )
    return _by_others(rater_id, cases).filter(~Exists(involved))
