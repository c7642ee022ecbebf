from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from reviews import importing
from reviews.files import published
from reviews.management.base import ProjectCommand, progress_bar


class Command(ProjectCommand):
    help = "Import files into a project, which is made if it is new. All of them are imported, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("files", nargs="+", metavar="FILE", help=f"a file, or one of {', '.join(published.FILES)}")
        parser.add_argument("--dataset", metavar="NAME", help="the dataset of the rubrics (default: main)")
        parser.add_argument("--run", metavar="NAME", help="the run of the responses (default: the file's name)")
        parser.add_argument("--grader", metavar="NAME", help="who gave the verdicts (default: imported)")
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="TITLE=COLUMN",
            help="what a sheet's column means, or `ignore`",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        mapping = dict(pair.rpartition("=")[::2] for pair in options["column"])
        sources = [
            importing.Source(name)
            if name in published.FILES
            else importing.Source(Path(name).name, Path(name), mapping)
            for name in options["files"]
        ]
        target = importing.Target(options["dataset"], options["run"], options["grader"])
        with progress_bar() as progress:
            summaries = importing.import_files(options["project"], sources, target, progress)
        for summary in summaries:
            self.stdout.write(str(summary))
