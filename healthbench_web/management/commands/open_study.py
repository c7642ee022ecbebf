from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from grading.rendering import formats
from grading.reports.studies import forecast
from healthbench_web.management.base import ProjectCommand, positive, read_text
from reviews.core.display import counted
from reviews.core.records import storable
from reviews.datasets import names
from reviews.models import Criteria, Mode, StudyQuestion
from reviews.studies import designs, drawing, opening, progress
from reviews.studies.plans import StudyPlan


def iso_date(text: str) -> str:
    """An argument type."""
    return date.fromisoformat(text).isoformat()


class Command(ProjectCommand):
    help = "Put responses in the physicians' queue."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--question", choices=StudyQuestion.values, help="what it is to settle; it then stops itself")
        add(
            "--until-settled", dest="question", action="store_const", const="trust", help="the same as --question trust"
        )
        add("--budget-hours", type=float, metavar="H", help="with a question: stop once physicians have worked so long")
        add("--against", metavar="NAME", help="for `better`: the run that --run is compared with")
        add("--criterion", metavar="NAME", help="for `better`: the checklist's criterion (default: the score)")
        add("--margin", type=float, metavar="M", help="for `better`: the least share of the scale that matters (0.05)")
        add("--width", type=float, metavar="W", help="for `score`: the interval's width that settles it (0.1)")
        add("--due", type=iso_date, metavar="YYYY-MM-DD", help="which physicians see")
        add("--dry-run", action="store_true", help="print what it would cost and settle, and open nothing")
        add("--search", metavar="WORDS", help="only conversations that have all these, or whose rubrics do")
        for name in ("run", "dataset", "theme", "language"):
            add(f"--{name}", metavar="NAME", help=f"only the responses of this {name}")
        add("--response", action="append", metavar="ID", help="a completion_id, picked by hand; may be repeated")
        add("--sample", type=positive, metavar="N", help="a random sample, in proportion by theme")
        add("--by-question", action="store_true", help="draw conversations, each with all its responses")
        add("--tag", metavar="KEY:VALUE", help="only this subgroup")
        add("--seed", type=int, metavar="N", help="of the sample and the order (default: drawn, and recorded)")
        add("--per-response", type=positive, metavar="N", help="physicians per response (default: 2)")
        add("--mode", choices=Mode.values, help="default: blind")
        add("--criteria", choices=Criteria.values, help="which to ask (default: all, or those that the question needs)")
        add(
            "--consensus-only",
            dest="criteria",
            action="store_const",
            const="consensus",
            help="the same as --criteria consensus",
        )
        add("--name", help="default: made from the choice of responses")
        add("--grader", metavar="NAME", help="whom to test, or whose verdicts to show (default: the project's grader)")
        add("--physician", metavar="EMAIL", help="give every response to this physician alone")
        add("--repeat-share", type=float, metavar="SHARE", help="of responses to show again, such as 0.05")
        add("--ratings", dest="asks_ratings", action="store_true", help="ask the five-dimension checklist too")
        add("--adjudicate", dest="adjudicates", action="store_true", help="send disputes on at once")
        add("--instructions", type=Path, metavar="FILE", help="Markdown to show before the first response")
        add("--practice", type=positive, metavar="N", help="practice responses, with feedback")
        add("--qualifying", type=positive, metavar="N", help="responses marked against adjudicated answers")
        add("--pass-mark", type=float, metavar="SHARE", help="default: 0.8")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        options["picked"] = drawing.pick(project, options["response"] or [])
        if path := options["instructions"]:
            options["instructions"] = storable(read_text(path))
        if name := options["criterion"]:
            options["criterion"] = designs.criterion_named(project, name)
        given = {field.name: options[field.name] for field in fields(StudyPlan) if options.get(field.name) is not None}
        plan = designs.plan_for(project, given)
        if options["dry_run"]:
            self.stdout.write(formats.render(forecast.report(project, plan), "table", project), ending="")
            return
        study = opening.open_study(project, plan)
        responses = counted(progress.of_study(study).responses, "response")
        self.stdout.write(
            f"“{study}” is open: {'up to ' if study.question else ''}{responses}, "
            f"{counted(study.per_response, 'physician')} each, {study.mode} mode, seed {study.plan['seed']}."
        )
