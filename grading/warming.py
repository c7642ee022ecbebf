"""Work that is done while nobody waits, so that the first reader of a leaderboard or a work list finds it done."""

from dataclasses import dataclass, field

from grading.analysis import caching, disputes, eligible, loading, scored, usage, workload
from grading.jobs.chores import Routine
from grading.models import Job
from grading.replacing import settling
from grading.reports.agreement import answer, blind_spots, physicians, replacing, side_by_side, summary
from grading.reports.agreement.query import AgreementQuery
from grading.reports.runs import board, leaderboard, reliability
from reviews.core import disk
from reviews.curation import duplicates
from reviews.datasets import conversations
from reviews.judgments import graders
from reviews.models import Project, Role
from reviews.people import access

LOOK_EVERY = 3.0
MANY_RUNS = 10


def routine() -> Routine:
    """Pages do all this on demand, so a failure here costs only time."""
    return Routine({"prepare reports": Warmer().warm_changed}, LOOK_EVERY)


@dataclass
class Warmer:
    """Remembers each project's revisions from one look to the next."""

    content: dict[int, object] = field(default_factory=dict)
    labels: dict[int, object] = field(default_factory=dict)
    at_rest: dict[int, object] = field(default_factory=dict)

    def warm_changed(self) -> None:
        """A project with a job at work is left until it rests, and so is the answer while physicians work."""
        if disk.spare() <= 0:  # nothing would be cached
            return
        for project in Project.objects.listed().exclude(jobs__state__in=Job.ACTIVE):
            if _has_changed(self.content, project, caching.of_content(project)):
                warm(project)
            if not _has_changed(self.labels, project, caching.of_labels(project)):
                answer.alone(project, graders.meant(project))
                if _has_changed(self.at_rest, project, self.content[project.pk]):
                    warm_agreement(project)
                    warm_further(project)


def _has_changed(seen: dict[int, object], project: Project, revisions: object) -> bool:
    earlier, seen[project.pk] = seen.get(project.pk), revisions
    return earlier != revisions


def warm(project: Project) -> None:
    for run in project.runs.scored():
        usage.of(run)
        for grader in scored.graders_of(run):
            scored.prepare(run, grader)
    if usual := board.usual(project):
        scored.scorers_on(project, usual.runs)
        usual.report(leaderboard.ranking)
    for run in project.runs.listed():
        workload.prepare(run)
    conversations.detect_languages(project)
    duplicates.look_for_missing(project)


def warm_agreement(project: Project) -> None:
    """Each report as its page first shows it. With many labels, they take up to a second each."""
    query = AgreementQuery(project, graders.meant(project))
    query.report(summary.build, False)
    query.report(blind_spots.build)
    for viewer in None, project.members.filter(role=Role.ADMIN, is_active=True).first():
        query.on_both_halves().report(physicians.build, access.physician_names(viewer, project))
    every = list(project.raters.with_verdicts().without_repeats())
    query.report(side_by_side.build, every[-side_by_side.MAX_SIDE_BY_SIDE :])
    if tried := replacing.tried_for(project, project.grader):
        AgreementQuery(project, None).report(replacing.build, project.grader, tried, False)
        for grader in tried:
            settling.why_unsettled(AgreementQuery(project, grader))


def warm_further(project: Project) -> None:
    """What takes seconds once a project has many runs, and is read less often."""
    loading.kinds_of_criteria(project)
    disputes.count_by_kind(project)
    for grader in project.raters.graders().listed().without_repeats():
        workload.verdict_count(grader)
    usual = board.usual(project)
    if usual and len(usual.runs) >= MANY_RUNS:
        for by in "", *leaderboard.BREAKDOWNS:
            usual.report(leaderboard.breakdown, by)
        usual.report(reliability.charts)
    eligible.prepare(project)
