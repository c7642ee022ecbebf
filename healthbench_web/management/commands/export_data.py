from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from grading import exports
from healthbench_web.data_folder import written_whole
from healthbench_web.management.base import ProjectCommand
from reviews.datasets import names


class Command(ProjectCommand):
    help = "Write a project's data in a format that import_data reads."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--kind", required=True, choices=exports.KINDS)
        for name in ("dataset", "run", "grader"):
            parser.add_argument(f"--{name}", metavar="NAME")
        parser.add_argument("--output", metavar="FILE", type=Path, help="default: standard output")

    def handle(self, *args: Any, **options: Any) -> None:
        export = exports.export(
            names.project(options["project"]),
            options["kind"],
            dataset=options["dataset"],
            run=options["run"],
            grader=options["grader"],
        )
        if options["output"]:
            with written_whole(options["output"]) as file:
                file.writelines(export.chunks)
        else:
            for chunk in export.chunks:
                self.stdout.write_file(chunk.decode())
