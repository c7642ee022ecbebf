"""What the worker does for studies while nobody is looking: it stops them, and sends their mail."""

from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from grading import stopping
from grading.jobs.chores import Routine
from grading.rendering import links
from healthbench_web import address, letters, reminders
from healthbench_web.letters import Letter
from reviews.models import Role, Study
from reviews.studies import ending, progress

LOOK_EVERY, REST_FACTOR = 3.0, 30


def routine() -> Routine:
    return Routine(
        {"stop studies": stopping.check_all, "tell of endings": tell_of_endings, "send reminders": reminders.send_due},
        LOOK_EVERY,
        REST_FACTOR,
    )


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
