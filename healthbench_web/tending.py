"""What the worker does for studies while nobody is looking: it stops them, and sends their mail."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from grading import stopping
from grading.rendering import links
from healthbench_web import address, letters, reminders
from healthbench_web.letters import Letter
from reviews.core import disk
from reviews.models import Role, Study
from reviews.studies import ending, progress

logger = logging.getLogger(__name__)
LOOK_EVERY = 3.0
# It rests this many times as long as it has computed, which leaves the processor to the physicians' requests.
REST_FACTOR, LONGEST_REST = 30, 60.0


def keep_tending(stop: threading.Event) -> None:
    chores: list[Callable[[], None]] = [disk.tend_ballast, stopping.check_all, tell_of_endings, reminders.send_due]
    rest = LOOK_EVERY
    while not stop.wait(rest):
        start = time.thread_time()
        for chore in chores:
            try:
                chore()
            except Exception as error:  # the next round tries again
                logger.warning("Could not %s: %s", chore.__name__.replace("_", " "), type(error).__name__)
                connection.close()
        rest = min(max(REST_FACTOR * (time.thread_time() - start), LOOK_EVERY), LONGEST_REST)


def tell_of_endings() -> None:
    """Each is mailed at most once. The site tells them too, whether or not the mail arrives."""
    untold = Study.objects.filter(is_ending_untold=True, is_open=False)
    for study in untold.select_related("project", "grader"):
        if untold.filter(pk=study.pk).update(is_ending_untold=False):
            letters.send([*_to_leads(study), *_to_physicians(study)])


def _to_leads(study: Study) -> list[Letter]:
    members = study.project.members.filter(is_active=True, user__isnull=False).exclude(role=Role.PHYSICIAN)
    leads = members.filter(user=study.lead_id) or members.filter(role=Role.ADMIN)
    context = {
        "study": study,
        "cause": ending.CAUSES[Study.Ending(study.ending)],
        "link": address.absolute(links.path(study.project.slug, "study", study.pk)),
    }
    body = render_to_string("studies/stopped.txt", context)
    return [Letter(lead, f"The study “{study}” has stopped", body) for lead in leads]


def _to_physicians(study: Study) -> list[Letter]:
    """The result is not in it, since one of them may have a response to finish first."""
    if not study.has_ended:
        return []
    members = study.project.members.filter(is_active=True, user__is_active=True, role=Role.PHYSICIAN)
    context = {"project": study.project, "link": address.absolute(links.path(study.project.slug, "submissions"))}
    subject, body = _("A study that you graded in has ended"), render_to_string("members/study_ended.txt", context)
    return [
        Letter(member, subject, body) for member in members.filter(rater__in=progress.finished(study).values("rater"))
    ]
