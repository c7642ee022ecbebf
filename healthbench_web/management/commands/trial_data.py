from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from grading.trials import intake
from grading.trials.deliveries import SentFile
from healthbench_web.management.base import ProjectCommand
from reviews.core.errors import UserError
from reviews.datasets import names


class Command(ProjectCommand):
    help = "Send sheets, FHIR bundles or a Bulk Data export to a silent trial. All of it is stored, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("paths", nargs="+", type=Path, metavar="FILE", help="or a folder of FHIR files")
        parser.add_argument("--trial", metavar="NAME")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        trials = list(project.trials.order_by("pk"))
        trial = names.only([t for t in trials if options["trial"] in (None, t.name)], "trial", options["trial"], trials)
        files = [file for path in options["paths"] for file in _files(path)]
        try:
            receipt = intake.receive_together(trial, files, route="command")
        except UserError as error:
            raise UserError(f"{error} Nothing was stored.") from None
        self.stdout.write(str(receipt))


def _files(path: Path) -> Iterator[SentFile]:
    if path.is_file():
        yield SentFile.at(path)
    elif inside := sorted(one for one in path.rglob("[!.]*") if one.is_file()):
        yield from (SentFile.at(one, is_in_folder=True) for one in inside)
    else:
        raise UserError(f"{path} is neither a file nor a folder with files in it.")
