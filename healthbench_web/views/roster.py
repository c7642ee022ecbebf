"""Who works on a study, and reminding them."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.reports import set_aside, study_tables
from healthbench_web import reminders
from healthbench_web.forms.base import posted
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to
from reviews.core.display import counted
from reviews.models import Study
from reviews.people import access
from reviews.studies import reminding, roster, rounds
from reviews.studies.roster import Place

# What a button carries in place of one physician's id.
ALL_BEHIND = "behind"


def context(request: ProjectRequest, study: Study) -> dict[str, Any]:
    """For `studies/physicians.html`, which is part of the study's page."""
    names = access.physician_names(request.member, request.project)
    places = sorted(roster.of(study), key=lambda one: (one.standing.rank, names[one.member.rater_id].casefold()))
    return {
        "set_aside": set_aside.statement(request.project),
        "roster": [(names[place.member.rater_id], place) for place in places],
        "behind": sum(place.is_behind for place in places),
        "is_short_handed": roster.is_short_handed(study, places),
        "sends_mail": settings.SENDS_MAIL,
        "physicians": study_tables.each_physician(study, names),
        "marks": [(names[enrolment.rater_id], enrolment) for enrolment in rounds.marked(study)],
    }


@require_POST
def remind(request: ProjectRequest, study_id: int) -> HttpResponse:
    """The button is named `mail` or `copy`, and carries whom it is for."""
    study = get_object_or_404(request.project.studies, pk=study_id)
    by_mail = settings.SENDS_MAIL and bool(posted(request, "mail"))
    chosen = _chosen(study, posted(request, "mail") or posted(request, "copy"))
    places = list(filter(reminding.has_work, chosen))
    if not chosen:
        messages.info(request, "Nobody was reminded: the study has closed, or they have no more to do in it.")
    if idle := len(chosen) - len(places):
        messages.info(request, f"Not reminded: {counted(idle, 'physician')} for whom no response is left.")
    to_pass_on = _mail(request, study, places) if by_mail else places
    if not to_pass_on:
        return go_to(request, "study", study.pk)
    if not access.allows(request.member, access.Right.ADMINISTER):
        return render(
            request, "studies/reminders.html", {"study": study, "general": reminders.for_anyone(request.member)}
        )
    names = access.physician_names(request.member, request.project)
    written = reminders.to_pass_on(to_pass_on, by=request.member, mail_failed=by_mail)
    letters = [(names[letter.member.rater_id], letter) for letter in written]
    shown = {"study": study, "letters": letters, "mail_failed": by_mail}
    return render(request, "studies/reminders.html", shown, status=201)


@require_POST
def remind_weekly(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    is_wanted = posted(request, "weekly") == "yes"
    reminding.set_weekly(study, is_wanted=is_wanted, actor=request.user)
    return go_to(request, "study", study.pk, say=f"Weekly reminders are {'on' if is_wanted else 'off'}.")


def _chosen(study: Study, whom: str) -> list[Place]:
    if whom == ALL_BEHIND:
        return [place for place in roster.of(study) if place.is_behind]
    return [place for place in roster.of(study) if place.may_be_reminded and str(place.member.rater_id) == whom]


def _mail(request: ProjectRequest, study: Study, places: list[Place]) -> list[Place]:
    """Says what came of it, and returns those whom the mail did not reach."""
    mailing = reminders.mail(study, places, actor=request.user)
    if mailing.sent:
        messages.success(request, f"Mailed a reminder to {counted(len(mailing.sent), 'physician')}.")
    if mailing.spared:
        spared = counted(len(mailing.spared), "physician")
        messages.info(request, f"Not mailed again: {spared} who had a reminder within the last hour.")
    if mailing.failed:
        failed = counted(len(mailing.failed), "reminder")
        messages.error(request, f"The mail server did not take {failed}. Pass on what is shown, or try again later.")
    may_see_names = access.allows(request.member, access.Right.ADMINISTER)
    for failure in mailing.failures:
        messages.error(request, str(failure) if may_see_names else failure.cause)
    return mailing.failed
