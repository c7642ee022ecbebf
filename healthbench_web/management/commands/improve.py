from typing import Any

from django.core.management import CommandParser

from grading.analysis.labelled import CRITERIA
from grading.improving import starting
from grading.jobs import control
from grading.llm.config import ModelConfig
from grading.models import Improvement, Job
from grading.rendering import formats
from grading.reports import improvement as report
from healthbench_web.management import model_options
from healthbench_web.management.base import ProjectCommand, positive
from reviews.core.errors import UserError
from reviews.datasets import names
from reviews.judgments import graders
from reviews.models import Project, Rater


class Command(ProjectCommand):
    help = (
        "Have a model propose better instructions for a grader from the tuning half, and test the best on the other. "
        "The model's options are the proposer's, which by default is the grader's own model. --limit is the most "
        "items of each half."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--grader", metavar="NAME", help="default: the only one that calls a model")
        add("--criteria", choices=CRITERIA, default="consensus", help="default: those that `agreement` reports on")
        add("--rounds", type=positive, default=starting.ROUNDS, metavar="N", help="the most proposals to try")
        model_options.add_model_options(parser)
        add("--format", choices=["table", *formats.CONTENT_TYPES], default="table")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        grader = self._grader(project, options["grader"])
        if options["estimate"]:
            self.stdout.write(report.in_words(self._plan(grader, options)))
            return
        improvement = self._resumed(grader, options) or self._started(grader, options)
        assert improvement.job
        job = model_options.follow(improvement.job)
        self.say(model_options.outcome(job, "verdict or proposal,verdicts and proposals"))
        if job.state == Job.State.PAUSED:
            raise UserError(
                f"The job is paused. {job.message} The same command goes on from here, and takes a new --cap."
            )
        model_options.check_done(job)
        improvement.refresh_from_db()
        self.stdout.write_file(formats.render(report.build(improvement), options["format"], project))

    def _grader(self, project: Project, name: str | None) -> Rater:
        models = project.raters.graders().listed().without_repeats().filter(method=Rater.Method.MODEL)
        grader = graders.named(project, name) if name else names.only(names.newest(models), "grader", None, [])
        starting.check_improvable(grader)
        return grader

    def _plan(self, grader: Rater, options: dict[str, Any]) -> starting.Plan:
        changes = model_options.given(options, ModelConfig)
        chosen = {name: options[name] for name in ("criteria", "rounds", "limit", "concurrency", "cap")}
        proposer = starting.proposer_like(grader, changes)
        return starting.plan(grader, starting.ImproveOptions(proposer, "base_url" in changes, **chosen))

    def _resumed(self, grader: Rater, options: dict[str, Any]) -> Improvement | None:
        """One that has made its version goes on to its test, which no option can change any more."""
        earlier = starting.unfinished(grader)
        if not (earlier and earlier.job):
            return None
        has_nothing_to_keep = earlier.job.state == Job.State.FAILED and not earlier.proposals.exists()
        if has_nothing_to_keep or not (
            earlier.new or starting.is_same(earlier, self._plan(grader, options | {"cap": None}))
        ):
            return None
        self.say(f"Going on with the unfinished job “{earlier.job.title}”.")
        control.resume(earlier.job, cap=earlier.job.cap if options["cap"] is None else options["cap"])
        return earlier

    def _started(self, grader: Rater, options: dict[str, Any]) -> Improvement:
        planned = self._plan(grader, options)
        self.say(report.in_words(planned))
        return starting.start(planned, is_attended=True)
