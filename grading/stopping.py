"""A study with a question stops itself. No save waits for this: the worker looks, and so does the study's page."""

import logging

from django.db import InterfaceError, OperationalError

from grading.reports.studies import result
from reviews.models import Study
from reviews.studies import ending, gaps

logger = logging.getLogger(__name__)


def check(study: Study) -> None:
    if not (study.question and study.is_open):
        return
    # Asked first, so that labels which arrive in between still get their chance to settle it.
    lack = ending.what_it_lacks(study)
    if reason := result.reason_to_stop(study):
        ending.stop(study, reason.ending, reason.responses)
    else:
        has_new_work = lack in (None, Study.Ending.EXHAUSTED) and gaps.ask_again(study)
        if lack and not has_new_work:
            ending.stop(study, lack)
    study.refresh_from_db()


def check_all() -> None:
    running = Study.objects.filter(is_open=True, project__is_archived=False).exclude(question="")
    for pk in running.values_list("pk", flat=True):
        try:
            # Read one at a time, since stopping one changes its project's revision.
            if study := running.select_related("project", "grader").filter(pk=pk).first():
                check(study)
        except (OperationalError, InterfaceError):
            raise
        except Exception:  # the others must still stop
            logger.exception("Could not check whether study %s should stop", pk)
