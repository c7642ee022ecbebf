"""What the worker does for studies while nobody is looking: it stops them, and sends their mail."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.core.mail import send_mass_mail
from django.db import connection
from django.template.loader import render_to_string

from grading import stopping
from grading.rendering import links
from healthbench_web import address, reminders
from reviews.models import Role, Study
from reviews.studies import ending

logger = logging.getLogger(__name__)
LOOK_EVERY = 3.0


def keep_tending(stop: threading.Event) -> None:
    chores: list[Callable[[], None]] = [stopping.check_all, tell_leads, reminders.send_due]
    while not stop.wait(LOOK_EVERY):
        for chore in chores:
            try:
                chore()
            except Exception as error:  # the next round tries again
                logger.warning("Could not %s: %s", chore.__name__.replace("_", " "), type(error).__name__)
                connection.close()


def tell_leads() -> None:
    """Each is mailed at most once. The overview tells them too, whether or not the mail arrives."""
    untold = Study.objects.filter(is_ending_untold=True, is_open=False)
    for study in untold.select_related("project", "grader"):
        if untold.filter(pk=study.pk).update(is_ending_untold=False) and settings.SENDS_MAIL:
            _mail(study)


def _mail(study: Study) -> None:
    members = study.project.members.filter(is_active=True, user__isnull=False).exclude(role=Role.PHYSICIAN)
    leads = members.filter(user=study.lead_id) or members.filter(role=Role.ADMIN)
    context = {
        "study": study,
        "cause": ending.CAUSES[Study.Ending(study.ending)],
        "link": address.absolute(links.path(study.project.slug, "study", study.pk)),
    }
    subject = " ".join(f"The study “{study}” has stopped".split())
    body = render_to_string("studies/stopped.txt", context)
    send_mass_mail((subject, body, None, [lead.user.email]) for lead in leads)
