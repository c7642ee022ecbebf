"""A project's first page."""

from django.http import HttpResponse
from django.shortcuts import render

from grading.analysis import scored
from grading.jobs import control
from grading.models import Job
from grading.rendering import html
from grading.reports import next_steps
from grading.reports.agreement import answer
from grading.reports.runs import board, leaderboard
from grading.reports.studies import result
from grading.trials.waiting import in_trial
from healthbench_web import activity
from healthbench_web.routing import ProjectRequest
from healthbench_web.views import my_work
from reviews.judgments import graders
from reviews.people import access, audit
from reviews.people.access import Right
from reviews.studies import progress

LATEST_CHANGES, LATEST_RESULTS = 6, 3


def overview(request: ProjectRequest) -> HttpResponse:
    """A checklist until there is something to report, and then the answers."""
    project, member = request.project, request.member
    if not access.allows(member, Right.RESEARCH):
        return my_work.home(request)
    grader = graders.meant(project)
    agreement = answer.alone(project, grader)
    runs = list(project.runs.scored())
    has_scores = bool(runs and (grader or scored.scorers_on(project, runs)))
    has_answers = has_scores or agreement.data["labels"] > 0 or "set_aside" in agreement.data
    changes = audit.latest_changes(project)
    if not access.allows(member, Right.ADMINISTER):  # the log names physicians, and is for admins
        changes = changes.filter(actor=request.user)
    steps = [] if has_answers else next_steps.checklist(member)
    studies = project.studies.filter(is_open=True).order_by("-pk")
    stopped = project.studies.listed().filter(is_open=False).exclude(ending="").order_by("-pk")
    jobs = control.visible_to(member).filter(state__in=Job.ACTIVE).defer("exchanges").order_by("pk")
    trials = list(project.trials.listed().order_by("-pk")) if access.allows(member, Right.INVESTIGATE) else []
    needs = [*next_steps.needs(member, grader, agreement), *(step for trial in trials for step in in_trial(trial))]
    context = {
        "answers": html.prepare([agreement.answer] if has_answers else [], html.View()),
        "has_scores": has_scores,
        "has_grader": bool(grader),
        "trials": trials,
        "results": [(study, result.in_brief(study).answer) for study in stopped[:LATEST_RESULTS]],
        "steps": steps,
        "needs": [step for step in needs if step not in steps],
        "studies": [(study, progress.of_study(study)) for study in studies],
        "jobs": [job for job in jobs if job.is_moving],
        "changes": activity.with_undo(member, changes[:LATEST_CHANGES]),
    }
    return render(request, "overview/page.html", context)


def leading_runs(request: ProjectRequest) -> HttpResponse:
    """A part of the overview that is fetched after it, since it is slow when a large run has just changed."""
    usual = board.usual(request.project)
    blocks = html.prepare([leaderboard.brief(usual)] if usual else [], html.View())
    return render(request, "reports/blocks.html", {"blocks": blocks, "question": "Which model is best?"})
