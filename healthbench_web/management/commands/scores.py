from typing import Any

from django.core.management import CommandParser

from grading.analysis import scored
from grading.rendering import formats
from grading.rendering.document import Text
from grading.reports.runs import scores
from healthbench_web.management.base import ProjectCommand, fail_under
from reviews.datasets import facets, names
from reviews.judgments import graders


class Command(ProjectCommand):
    help = "Print a run's scores, and its results on the checklist."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--run", metavar="NAME")
        parser.add_argument("--grader", metavar="NAME", help="a grader, or `physicians` for their own labels")
        parser.add_argument("--tag", metavar="KEY:VALUE", help="only this subgroup")
        parser.add_argument("--format", choices=["table", *formats.CONTENT_TYPES, "simple-evals"], default="table")
        parser.add_argument(
            "--fail-under", type=float, metavar="SCORE", help="exit with 3 if the score is or may be lower"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        run = names.run(project, options["run"], scored=True)
        grader = graders.scorer_by_script(project, options["grader"], scored.graders_of(run))
        subgroup = facets.known_tag(project, options["tag"])
        document = scores.report(run, grader, None, subgroup)
        if options["format"] != "simple-evals":
            self.stdout.write_file(formats.render(document, options["format"], project))
        else:
            # The reference's shape has no place to say that responses are incomplete.
            for block in document.blocks:
                if isinstance(block, Text) and block.tone == "notice":
                    self.say(block.text)
            self.stdout.write_file(formats.as_json(scores.simple_evals(run, grader, subgroup)))
        bounds = document.data["bounds"]
        fail_under("The score, with any missing verdicts at their worst,", bounds and bounds[0], options["fail_under"])
