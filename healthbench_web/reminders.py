"""Reminding physicians of their share of a study: by mail, or by a text to pass on."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from healthbench_web import address, letters
from healthbench_web.accounts import links
from healthbench_web.letters import Letter
from healthbench_web.mail import Failure
from reviews.core.display import counted
from reviews.models import Membership, Study, User
from reviews.people import access, audit, hours
from reviews.studies import briefs, reminding
from reviews.studies.roster import Place


@dataclass(frozen=True)
class Reminder:
    place: Place
    way_in: links.WayIn

    def letter(self) -> Letter:
        member, share = self.place.member, self.place.share
        context = {
            "way_in": self.way_in,
            "name": member.full_name,
            "project": share.study.project,
            "purpose": briefs.purpose(share.study),
            "share": share,
            "time": hours.roughly(share.seconds_left),
        }
        subject = _("A reminder: responses wait for you in %(project)s") % {"project": share.study.project}
        return Letter(member, subject, render_to_string("members/reminder.txt", context).strip())


@dataclass(frozen=True)
class Mailing:
    sent: list[Place]
    # Those who had been mailed too recently to be mailed again.
    spared: list[Place]
    failed: list[Place]
    # Why, with each cause once.
    failures: list[Failure]
    is_cut_short: bool


def mail(study: Study, places: Sequence[Place], *, actor: User | None, pause: timedelta = reminding.PAUSE) -> Mailing:
    """No `actor` means the weekly sending."""
    claimed = [place for place in places if reminding.claim(place.member, pause=pause)]
    written = [Reminder(place, links.to_mail(place.member)).letter() for place in claimed]
    delivery = letters.send(written, reply_to=_answerable(study, actor or study.lead))
    sent = [place for place in claimed if place.member in delivery.reached]
    failed = [place for place in claimed if place.member not in delivery.reached]
    reminding.give_back(place.member for place in failed)
    for place in sent:
        links.end_earlier(place.member.user)
    if sent:
        # A researcher reads their own entries, so this names nobody.
        what = f"{'a' if actor else 'the weekly'} reminder of the study “{study}”"
        audit.record(study.project, actor, f"Mailed {counted(len(sent), 'physician')} {what}")
    spared = [place for place in places if place not in claimed]
    failures = list({failure.cause: failure for failure in delivery.failures.values()}.values())
    return Mailing(sent, spared, failed, failures, delivery.is_cut_short)


def send_due() -> None:
    """Mail the weekly reminders whose time has come. Any number of processes may call it, as often as they like."""
    if not settings.SENDS_MAIL:
        return
    for study in reminding.claim_weekly():
        places = list(filter(reminding.has_work, reminding.for_weekly(study)))
        if not mail(study, places, actor=None, pause=reminding.LATELY).is_cut_short:
            reminding.rest_for_a_week(study)


def to_pass_on(places: Sequence[Place], *, by: Membership, mail_failed: bool) -> list[Letter]:
    """A text has a sign-in link only if `by` may sign in as that person. It names them, so `by` must be an admin."""
    written = []
    for place in places:
        with transaction.atomic():
            way_in = links.to_pass_on(place.member, by.user, mail_failed=mail_failed)
            if way_in.signs_in:
                taken = f"Took a sign-in link for {place.member.rater}"
                audit.record(by.project, by.user, taken, subject=audit.ACCESS)
        written.append(Reminder(place, way_in).letter())
    return written


def for_anyone(sender: Membership) -> str:
    text = _("Responses wait for you in “%(project)s”. Your home page has your share, and when it is due:")
    return f"{text % {'project': sender.project}}\n\n{address.absolute(links.home_of(sender))}"


def _answerable(study: Study, sender: User | None) -> User | None:
    """A reply would tell a researcher who is behind a pseudonym."""
    member = sender and access.membership(sender, study.project.slug)
    return sender if member and access.allows(member, access.Right.ADMINISTER) else None
