"""Once a blind study has ended, a physician may go through where its grader differed from them."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from reviews import judgments
from reviews.core import bulk, scales
from reviews.core.errors import UserError
from reviews.datasets import responses, withholding
from reviews.judgments import exposure, graders
from reviews.models import IS_DECIDED, Assignment, Judgment, Membership, Mode, Rater, SecondLook, Study
from reviews.people import audit
from reviews.studies import participation

ROUTE = "second look"


@dataclass(frozen=True)
class Difference:
    label: Judgment
    verdict: Judgment
    look: SecondLook | None


def is_offered(member: Membership, study: Study) -> bool:
    return participation.is_over(member, study) and (has_begun(member, study) or has_unseen(member, study))


def has_unseen(member: Membership, study: Study) -> bool:
    """Whether `begin` would compare anything. That tells nothing of which way the grader went."""
    return _unseen(member, study, _grader(study)).exists()


def has_begun(member: Membership, study: Study) -> bool:
    return _submitted(member, study).exclude(grader_shown=None).exists()


@transaction.atomic
def begin(member: Membership, study: Study) -> None:
    """Every response that is compared is an exposure: where no difference is listed, the grader is seen to agree."""
    Rater.lock(member.rater_id)
    study.refresh_from_db()
    if not participation.is_over(member, study):
        raise UserError(_("This study is under way, so nothing was shown. Come back when it has ended."))
    grader = _grader(study)
    unseen = Assignment.objects.filter(pk__among=bulk.ids_of(_unseen(member, study, grader)))
    if grader and unseen.update(grader_shown=grader):
        exposure.fetch(member.rater_id, _verdicts_on(unseen, grader), route=ROUTE)
        Rater.bump_revision([member.rater_id])  # reports say how many physicians have been shown the grader
        described = f"Began a second look at the study “{study}”"
        audit.record(member.project, member.user, described, subject=audit.ACCESS)


def differences(member: Membership, study: Study) -> list[Difference]:
    """On the responses that `begin` has compared, in the order in which they were graded."""
    shown = _submitted(member, study).exclude(grader_shown=None)
    verdicts: dict[int, Judgment] = {}
    for grader in bulk.ids_of(shown, "grader_shown"):
        given = _verdicts_on(shown.filter(grader_shown=grader), grader)
        verdicts |= {verdict.item_id: verdict for verdict in exposure.fetch(member.rater_id, given, route=ROUTE)}
    looks = {look.item_id: look for look in SecondLook.objects.filter(assignment__in=shown)}
    labels = judgments.final_answers(shown).filter(IS_DECIDED).select_related("item__criterion")
    return [
        Difference(label, verdict, looks.get(label.item_id))
        for label in labels.order_by("assignment__submitted", "item")
        if (verdict := verdicts.get(label.item_id))
        and scales.parse(label.item.criterion.scale).disagree(label.outcome, verdict.outcome)
    ]


@transaction.atomic
def record(member: Membership, study: Study, item_id: int, *, who_was_right: str, reason: str) -> None:
    """It takes the place of what they said of this item before. A study that has just been reopened still takes it."""
    Rater.lock(member.rater_id)
    difference = next((one for one in differences(member, study) if one.label.item_id == item_id), None)
    if difference is None:
        raise UserError(_("This item is no longer among those to look at, so nothing was saved."))
    shown = {"label": difference.label.outcome, "verdict": difference.verdict.outcome}
    SecondLook.objects.update_or_create(
        assignment=difference.label.assignment,
        item_id=item_id,
        defaults=shown | {"who_was_right": who_was_right, "reason": reason},
    )


def _grader(study: Study) -> Rater | None:
    """Never one that is archived, nor the baseline, which is fitted to other physicians' labels."""
    grader = study.grader or graders.meant(study.project)
    return None if grader is None or grader.is_baseline or grader.is_archived else grader


def _submitted(member: Membership, study: Study) -> QuerySet[Assignment]:
    own = judgments.submitted(member.project).filter(rater=member.rater_id)
    return own.filter(case__study=study, case__study__mode=Mode.BLIND).exclude(withholding.OF_ASSIGNMENT)


def _unseen(member: Membership, study: Study, grader: Rater | None) -> QuerySet[Assignment]:
    """Less those that they still have open, as a repeat or as a copy in another study, which seeing would spoil."""
    if grader is None:
        return Assignment.objects.none()
    has_verdict = Exists(judgments.verdicts(grader).filter(item__response=OuterRef("response")))
    at_work = responses.with_copies(bulk.ids_of(participation.in_hand(member), "response"))
    return _submitted(member, study).filter(has_verdict, grader_shown=None).exclude(response__among=at_work)


def _verdicts_on(assignments: QuerySet[Assignment], grader: Rater | int) -> QuerySet[Judgment]:
    return judgments.verdicts(grader).filter(item__response__in=assignments.values("response"))
