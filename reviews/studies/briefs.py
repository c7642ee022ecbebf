"""What a physician is told of the work that they are asked to do."""

from collections.abc import Callable
from dataclasses import replace

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from reviews.models import Assignment, Membership, Study, StudyQuestion
from reviews.people.members import Brief
from reviews.studies import routing, shares
from reviews.studies.shares import Division

# A study's own name may name the responding model, so physicians get these words and never that.
PURPOSES = {
    StudyQuestion.TRUST.value: _("To find out whether a model can grade AI answers about health as physicians do."),
    StudyQuestion.BETTER.value: _("To find out which of two AI models gives the better answers about health."),
    StudyQuestion.SCORE.value: _("To find out what score physicians give to an AI model's answers about health."),
    "": _("To have physicians judge AI answers about health against written criteria."),
}


def purpose(study: Study | None) -> str:
    return str(PURPOSES[study.question if study else ""])


def open_studies(member: Membership) -> QuerySet[Study]:
    """Those in which they have a share, in the order in which they were opened."""
    turned_away = Study.objects.filter(enrolments__rater=member.rater_id, enrolments__has_passed=False)
    studies = routing.studies_for(member).exclude(selection=Study.Selection.DISPUTES)
    return studies.exclude(pk__in=turned_away).order_by("pk")


def as_given(member: Membership) -> Brief:
    return Brief(member.message, member.purpose, member.expected_hours, member.due)


def of(member: Membership, divide: Callable[[Study], Division] = Division) -> Brief:
    """As their invitation has it. What that left out comes from the open studies, as those now stand."""
    given = as_given(member)
    if not member.grades:
        return given
    every = [shares.of(member, study, divide) for study in open_studies(member)]
    unfinished = [share for share in every if share.left]
    dates = [share.due for share in unfinished if share.due and not share.is_overdue]
    return replace(
        given,
        purpose=given.purpose or purpose(unfinished[0].study if unfinished else None),
        hours=given.hours or sum(share.seconds_left for share in unfinished) / 3600 or None,
        due=min(dates, default=given.due),
    )


def is_news(member: Membership) -> bool:
    """They have had an invitation, and have submitted nothing since."""
    if member.invited is None:
        return False
    return not Assignment.objects.filter(rater=member.rater_id, submitted__gt=member.invited).exists()
