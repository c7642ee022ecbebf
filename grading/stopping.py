"""A study with a question stops itself. No save waits for this: the worker looks, and so does the study's page."""

from grading.reports.studies import result
from reviews.models import Study
from reviews.studies import ending


def check(study: Study) -> None:
    if not (study.question and study.is_open):
        return
    # Asked first, so that labels which arrive in between still get their chance to settle it.
    lack = ending.what_it_lacks(study)
    if responses := result.settled_on(study):
        ending.stop(study, Study.Ending.SETTLED, responses)
    elif lack:
        ending.stop(study, lack)
    else:
        return
    study.refresh_from_db()


def check_all() -> None:
    running = Study.objects.filter(is_open=True, project__is_archived=False).exclude(question="")
    for pk in running.values_list("pk", flat=True):
        # Read one at a time, since stopping one changes its project's revision.
        if study := running.select_related("project", "grader").filter(pk=pk).first():
            check(study)
