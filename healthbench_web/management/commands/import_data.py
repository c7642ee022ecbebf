from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from grading import imports
from healthbench_web.management.base import ProjectCommand, positive, progress_bar
from reviews.exchange import importing
from reviews.exchange.files import encodings, published
from reviews.exchange.files.sheet_rows import SheetOptions


class Command(ProjectCommand):
    help = "Import files into a project, which is made if it is new. All of them are imported, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("files", nargs="+", metavar="FILE", help=f"a file, or one of {', '.join(published.FILES)}")
        parser.add_argument("--dataset", metavar="NAME", help="the dataset of the rubrics (default: main)")
        parser.add_argument("--run", metavar="NAME", help="the run of the responses (default: the file's name)")
        parser.add_argument("--grader", metavar="NAME", help="who gave the verdicts (default: imported)")
        parser.add_argument(
            "--replace", type=positive, metavar="ID", help="the import whose labels these files correct"
        )
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="TITLE=COLUMN",
            help="what a sheet's column means: `label` for one physician's, `ignore` for none",
        )
        parser.add_argument(
            "--encoding", metavar="NAME", help="of CSV and TSV files, such as cp1250 (default: detected)"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        columns = dict(pair.rpartition("=")[::2] for pair in options["column"])
        said = SheetOptions(columns, encodings.known(options["encoding"]) if options["encoding"] else "")
        sources = [
            importing.Source(name) if name in published.FILES else importing.Source(Path(name).name, Path(name), said)
            for name in options["files"]
        ]
        target = importing.ImportNames(options["dataset"], options["run"], options["grader"], options["replace"])
        with progress_bar() as progress:
            summaries = imports.import_files(options["project"], sources, target, progress)
        for summary in summaries:
            self.stdout.write(summary)
