from typing import Any

from django.core.management import CommandParser

from grading.rendering import formats
from grading.trials import report
from healthbench_web.management.base import ProjectCommand
from reviews.datasets import names


class Command(ProjectCommand):
    help = "Report whether a silent trial's discordance is associated with its outcomes."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--trial", metavar="NAME")
        parser.add_argument("--format", choices=["table", *formats.CONTENT_TYPES], default="table")
        for name in ("covariate", "subgroup"):
            parser.add_argument(
                f"--{name}", nargs="*", metavar="NAME", help="in place of the protocol's, which is exploratory"
            )

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        trials = list(project.trials.order_by("pk"))
        trial = names.only([t for t in trials if options["trial"] in (None, t.name)], "trial", options["trial"], trials)
        document = report.read(trial, actor=None, covariates=options["covariate"], subgroups=options["subgroup"])
        self.stdout.write_file(formats.render(document, options["format"], project))
