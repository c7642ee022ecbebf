import math
from typing import Any

from django.core.management.base import CommandError, CommandParser

from grading.rendering import formats
from grading.reports.runs import board, comparison
from healthbench_web.management.base import ProjectCommand
from reviews.datasets import names


def margin(text: str) -> float:
    """An argument type."""
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


class Command(ProjectCommand):
    help = "Compare two runs in pairs, on the same conversations."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--run", required=True, metavar="NAME")
        add("--against", required=True, metavar="NAME")
        add("--grader", metavar="NAME", help="a grader, or `physicians` for their own labels")
        add("--tag", metavar="KEY:VALUE", help="only this subgroup")
        add(
            "--margin",
            type=margin,
            metavar="M",
            help="exit with 3 unless the run is shown to be at most this much worse",
        )
        add("--format", choices=["table", *formats.CONTENT_TYPES], default="table")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        pair = board.pair(project, *(options[name] for name in ("run", "against", "grader", "tag")))
        document = pair.report(comparison.report, options["margin"], True)
        self.stdout.write_file(formats.render(document, options["format"], project))
        if document.data["within_margin"] is False:
            first, second = pair.runs
            raise CommandError(f"{first} is not shown to be within {options['margin']:g} of {second}.", returncode=3)
