"""Which response a physician gets next."""

import random
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from reviews.datasets import responses
from reviews.judgments import exposure
from reviews.models import Assignment, Case, Enrolment, Exposure, Membership, Purpose, Rater, Study
from reviews.studies import adjudication, leases, rounds, routing, shares

State = Assignment.State
# How many of the cases first in line are weighed for whom they would pair a physician with.
SHORTLIST = 12
# A deliberate repeat comes after this many other responses, unless there are no others.
REPEAT_AFTER = 10


@dataclass(frozen=True)
class Instructions:
    study: Study


def take(member: Membership, holding: Collection[int] = ()) -> Assignment | Instructions | None:
    """The physician's next work, other than the assignments that their browser already holds."""
    leases.release_expired()
    with transaction.atomic():
        Rater.lock(member.rater_id)
        if assignment := _unfinished(member, holding):
            return assignment
        for study in _in_turn(member):
            if work := _from_study(member, study):
                return work
        return None if holding else _repeat(member, after=0)


def waiting_for(member: Membership) -> int:
    """How many responses they hold, or could be given before colleagues take them."""
    held = Assignment.objects.filter(rater=member.rater_id, state=State.OPEN, case__study__is_open=True)
    waiting = set(held.exclude(responses.is_retired()).values_list("response", flat=True))
    turned_away = Enrolment.objects.filter(rater=member.rater_id, has_passed=False).values("study")
    for study in routing.studies_for(member).exclude(pk__in=turned_away):
        if study.selection != Study.Selection.DISPUTES or rounds.may_adjudicate(member):
            waiting.update(routing.open_to(member, study).values_list("response", flat=True))
    return len(waiting)


def _in_turn(member: Membership) -> list[Study]:
    """Work meant for this physician alone, then disputes, which are both short. Then what they owe, by its date."""

    def urgency(study: Study) -> tuple[bool, bool, bool, date, int]:
        share = shares.recent(member, study)
        is_shared, is_grading = study.physician_id is None, study.selection != Study.Selection.DISPUTES
        return is_shared, is_grading, not share.left, share.due or date.max, study.pk

    studies = list(routing.studies_for(member))
    return sorted(studies, key=urgency) if len(studies) > 1 else studies


def _unfinished(member: Membership, holding: Collection[int]) -> Assignment | None:
    """What they hold or, if its slot is still free, what they let lapse. Closing a study strands nothing begun."""
    resumable = Q(case__open_slots__gt=0) | ~Q(purpose__in=leases.TAKES_A_SLOT)
    unfinished = Assignment.objects.filter(
        Q(state=State.OPEN) | resumable,
        Q(case__study__is_open=True) | Q(leases.IS_BEGUN),
        rater=member.rater_id,
        state__in=[State.OPEN, State.LAPSED],
    ).exclude(pk__in=holding)
    for assignment in unfinished.select_for_update(of=["self"], no_key=True).order_by("-state", "pk"):
        if _is_spoiled(assignment):
            leases.release(assignment, State.SKIPPED)
        elif not _is_wanted(member, assignment):
            leases.release(assignment)
        elif assignment.state == State.OPEN or leases.resume(assignment, wait=False):
            assignment.expires = leases.expiry()
            assignment.save(update_fields=["state", "expires"])
            return assignment
    return None


def _is_wanted(member: Membership, assignment: Assignment) -> bool:
    own = Assignment.objects.filter(pk=assignment.pk).exclude(responses.is_retired())
    if not own.exclude(rater__in=routing.barring().values("physician")).exists():
        return False
    return assignment.purpose != Purpose.ADJUDICATION or adjudication.is_still_disputed(assignment.case)


def _is_spoiled(assignment: Assignment) -> bool:
    """They have since seen others' judgments on it elsewhere, before giving any answer of their own."""
    return (
        assignment.purpose in (Purpose.GRADING, Purpose.REPEAT)
        and assignment.grader_shown_id is None
        and exposure.is_exposed(assignment.rater_id, assignment.response_id)
        and not assignment.judgments.filter(is_independent=True).exists()
    )


def _from_study(member: Membership, study: Study) -> Assignment | Instructions | None:
    if study.selection == Study.Selection.DISPUTES and not rounds.may_adjudicate(member):
        return None
    if study.instructions or study.has_entry_rounds:
        enrolment, _ = study.enrolments.get_or_create(rater_id=member.rater_id)
        if study.instructions and not enrolment.has_read:
            return Instructions(study)
        if study.has_entry_rounds and enrolment.has_passed is None:
            if case := rounds.next_case(member, study):
                return _assign(member, case, case.purpose)
            if _is_in_round(enrolment):
                return None
            rounds.conclude(enrolment)
        if enrolment.has_passed is False:
            return None
    if study.repeat_share and (repeat := _repeat(member, after=REPEAT_AFTER)):
        return repeat
    while shortlist := _shortlist(member, study):
        for case in _least_paired_first(member, study, shortlist):
            if case.purpose == Purpose.ADJUDICATION and not adjudication.is_still_disputed(case):
                continue
            if leases.take_slot(case.pk, wait=False):
                awaits_repeat = random.random() < study.repeat_share
                return _assign(member, case, case.purpose, awaits_repeat=awaits_repeat)
        time.sleep(0.002)  # others are taking all of these this very moment
    return None


def _is_in_round(enrolment: Enrolment) -> bool:
    return (
        Assignment.objects.filter(
            rater=enrolment.rater_id, case__study=enrolment.study_id, state__in=[State.OPEN, State.LAPSED]
        )
        .exclude(responses.is_retired())
        .exists()
    )


def _assign(member: Membership, case: Case, purpose: str, *, awaits_repeat: bool = False) -> Assignment:
    return Assignment.objects.create(
        case=case,
        rater_id=member.rater_id,
        response_id=case.response_id,
        purpose=purpose,
        expires=leases.expiry(),
        awaits_repeat=awaits_repeat,
    )


def _shortlist(member: Membership, study: Study) -> list[Case]:
    """Those nearest to finished come first. Each query reads the front of an index, whatever the study's size."""
    cases = routing.open_to(member, study).order_by("open_slots", "position")
    if member.languages and study.physician_id is None:
        found = [c for language in ["", *member.languages] for c in cases.filter(language=language)[:SHORTLIST]]
    else:
        found = list(cases[:SHORTLIST])
    return sorted(found, key=lambda case: (case.open_slots, case.position))[:SHORTLIST]


def _least_paired_first(member: Membership, study: Study, cases: list[Case]) -> list[Case]:
    started = [case.pk for case in cases if case.open_slots < study.per_response]
    if len(started) < 2:
        return cases
    mine = Assignment.objects.filter(rater=member.rater_id, state=State.SUBMITTED).order_by("-submitted")
    recent = list(mine.values_list("case", flat=True)[:50])
    pairs = Assignment.objects.filter(case__in=started + recent).values_list("case", "rater", "state")
    others = [(case, rater) for case, rater, state in pairs if state in (State.OPEN, State.SUBMITTED)]
    met = Counter(rater for case, rater in others if case in recent)
    familiar: Counter[int] = Counter()
    for case_id, rater in others:
        familiar[case_id] += met[rater]
    return sorted(cases, key=lambda case: (case.open_slots, familiar[case.pk], case.position))


def _repeat(member: Membership, *, after: int) -> Assignment | None:
    done = Assignment.objects.filter(rater=member.rater_id, state=State.SUBMITTED)
    exposed = Exposure.objects.filter(rater=member.rater_id, response=OuterRef("response"))
    waiting = done.filter(~Exists(exposed), awaits_repeat=True)
    waiting = waiting.filter(case__study__in=routing.studies_for(member)).exclude(responses.is_retired())
    first = waiting.select_related("case").order_by("submitted").first()
    if first is None or done.filter(submitted__gt=first.submitted)[:after].count() < after:
        return None
    first.awaits_repeat = False
    first.save(update_fields=["awaits_repeat"])
    return _assign(member, first.case, Purpose.REPEAT)
