from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from django.db import transaction

from grading.graders import definitions, grading
from grading.graders.config import GraderConfig
from grading.jobs import control
from grading.models import Grader, Job
from grading.replacing import settling
from grading.replacing.settling import SettleSpec
from grading.reports.agreement import answer
from healthbench_web.management import model_options
from healthbench_web.management.base import ProjectCommand, positive
from healthbench_web.management.model_options import add_switch
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.datasets import names
from reviews.judgments import graders
from reviews.models import Project, Rater

# The settings that no value of their option puts back to the default.
UNSETTABLE = {"prompt": "template", "system": "system"} | {
    option: option.replace("-", "_") for option in ("temperature", "max-tokens", "reasoning-effort", "instructions")
}


class Command(ProjectCommand):
    help = "Grade what a grader has not yet graded. Changing any of its settings makes a new version of it."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--grader", metavar="NAME", help="new or existing; `baseline` is built in")
        add("--run", metavar="NAME", help="default: every item that has text")
        add("--labelled", action="store_true", help="only items that physicians have labelled")
        add(
            "--until-settled", action="store_true", help="labelled conversations at random, until there is a conclusion"
        )
        model_options.add_model_options(parser)
        add("--instructions", type=Path, metavar="FILE", help="replace our instructions, keeping the layout")
        add("--prompt", dest="template", type=Path, metavar="FILE", help="a whole prompt, with placeholders")
        add("--system", type=Path, metavar="FILE", help="a system message to go before that prompt")
        add_switch(parser, "--confidential-prompt", "it may hold patient details, so only approved servers get it")
        add_switch(parser, "--structured", "ask for a JSON schema")
        add_switch(parser, "--cache-key", "send prompt_cache_key (default: to OpenAI only)")
        add_switch(parser, "--one-message", "for servers that refuse several messages in a row")
        add_switch(parser, "--grouped", "all of a response's criteria in one call")
        add_switch(parser, "--batch", "use the Batch API")
        add("--unset", nargs="+", default=[], choices=UNSETTABLE, metavar="SETTING", help="such as temperature")
        add("--panel", nargs="+", metavar="GRADER", help="make this grader a vote over these")
        add("--repeats", type=positive, default=1, metavar="N", help="votes from each member of the panel")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        run = names.run(project, options["run"]) if options["run"] else None
        limits = {name: options[name] for name in ("labelled", "limit", "concurrency", "cap")}
        wanted = grading.GradeOptions(run, **limits)
        spec_for = settling.spec_for if options["until_settled"] else grading.unlimited_spec
        if options["until_settled"]:
            settling.check_labels(project, run)
        with transaction.atomic():  # a refused job leaves no new version behind
            grader = self._grader(project, options)
            spec: grading.GradeSpec = spec_for(grader, wanted)
            control.build_job(project, spec)
        spec = grading.with_limit(spec, wanted.limit)
        if estimate := grading.estimate(project, spec):
            (self.stdout.write if options["estimate"] else self.say)(model_options.describe(estimate))
        if isinstance(spec, SettleSpec):
            self.say("That is for all labelled items. It stops as soon as it has a conclusion.")
        if options["estimate"]:
            return
        job = model_options.follow(control.start(project, spec, is_attended=True))
        self.stdout.write(model_options.outcome(job, "new verdict"))
        model_options.check_done(job)
        if isinstance(spec, SettleSpec):
            self._conclude(spec, job)
        elif left := grading.without_verdict(job):
            ties = " Ties go to adjudication." if grader.rater.method == Rater.Method.PANEL else ""
            raise UserError(
                f"{counted(left, 'item')} left without a verdict. The job's page gives each reason, and the next "
                f"`grade` retries those that failed.{ties}"
            )

    def _conclude(self, spec: SettleSpec, job: Job) -> None:
        finding = spec.finding(job)
        self.stdout.write(finding.text)
        if finding.conclusion not in answer.SETTLED:
            raise UserError("It is not settled. `agreement` says what would settle it.")

    def _grader(self, project: Project, options: dict[str, Any]) -> Grader:
        unset = {UNSETTABLE[option] for option in options["unset"]}
        if "template" in unset:  # a system message goes only with a custom prompt
            unset.add("system")
        changes = {name: GraderConfig.model_fields[name].default for name in unset}
        changes |= model_options.given(options, GraderConfig)
        if options["repeats"] > 1 and not options["panel"]:
            raise UserError("--repeats belongs to a panel: --grader NEW --panel GRADER --repeats N.")
        if not changes and not options["panel"]:
            return grading.runnable(project, options["grader"])
        name = options["grader"] or grading.runnable(project, None).rater.name
        if not options["panel"]:
            return definitions.define(project, name, changes, by_operator="base_url" in changes)
        if changes:
            raise UserError("A panel has no settings of its own. Set them on its members first.")
        voters = [graders.named(project, member) for member in options["panel"]]
        return definitions.define_panel(project, name, voters, options["repeats"])
