from dataclasses import fields
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from healthbench_web.management.base import ProjectCommand, positive, read_text
from reviews.core.display import counted
from reviews.core.records import storable
from reviews.datasets import names
from reviews.models import Mode
from reviews.studies import opening, progress


class Command(ProjectCommand):
    help = "Put responses in the physicians' queue."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        for name in ("run", "dataset", "theme", "language"):
            add(f"--{name}", metavar="NAME", help=f"only the responses of this {name}")
        add("--response", action="append", metavar="ID", help="a completion_id, picked by hand; may be repeated")
        add("--sample", type=positive, metavar="N", help="a random sample, in proportion by theme")
        add("--by-question", action="store_true", help="draw conversations, each with all its responses")
        add("--tag", metavar="KEY:VALUE", help="only this subgroup")
        add("--seed", type=int, metavar="N", help="of the sample and the order (default: drawn, and recorded)")
        add("--per-response", type=positive, metavar="N", help="physicians per response (default: 2)")
        add("--mode", choices=Mode.values, help="default: blind")
        add(
            "--consensus-only",
            dest="criteria",
            action="store_const",
            const="consensus",
            help="ask only the consensus criteria",
        )
        add("--name", help="default: made from the choice of responses")
        add("--grader", metavar="NAME", help="whose verdicts to show (default: the project's grader)")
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
        options["picked"] = opening.pick(project, options["response"] or [])
        if path := options["instructions"]:
            options["instructions"] = storable(read_text(path))
        given = {f.name: options[f.name] for f in fields(opening.StudyPlan) if options.get(f.name) is not None}
        study = opening.open_study(project, opening.StudyPlan(**given))
        self.stdout.write(
            f"“{study}” is open: {counted(progress.of_study(study).responses, 'response')}, "
            f"{counted(study.per_response, 'physician')} each, {study.mode} mode, seed {study.plan['seed']}."
        )
