from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from grading import imports
from healthbench_web.management.base import ProjectCommand, positive, progress_bar
from reviews.core import scales
from reviews.exchange import importing
from reviews.exchange.files import encodings, meanings, published
from reviews.exchange.files.meanings import MEANINGS, SheetOptions


class Command(ProjectCommand):
    help = "Import files into a project, which is made if it is new. All of them are imported, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("files", nargs="+", metavar="FILE", help=f"a file, or one of {', '.join(published.FILES)}")
        parser.add_argument("--dataset", metavar="NAME", help="the dataset of the conversations (default: main)")
        parser.add_argument("--run", metavar="NAME", help="the run of the responses (default: the file's name)")
        parser.add_argument("--grader", metavar="NAME", help="who gave the verdicts (default: imported)")
        parser.add_argument(
            "--replace", type=positive, metavar="ID", help="the import whose labels these files correct"
        )
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="TITLE=MEANING",
            help=f"what a column or a JSON key means: {', '.join(MEANINGS)}",
        )
        parser.add_argument("--sheet", action="append", default=[], metavar="NAME", help="a workbook's sheet to read")
        parser.add_argument(
            "--scale", default="", metavar="LEVELS", help="of the labels' criteria: 1-5, or `Low;Mid;High`"
        )
        parser.add_argument(
            "--no-patient-data", action="store_true", help="the conversations hold none, so may go to any model server"
        )
        parser.add_argument(
            "--encoding", metavar="NAME", help="of CSV and TSV files, such as cp1250 (default: detected)"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        columns = meanings.from_pairs(options["column"])
        encoding = encodings.known(options["encoding"]) if options["encoding"] else ""
        said = SheetOptions(columns, encoding, options["sheet"], scales.parse(options["scale"]).text)
        sources = [
            importing.Source(name) if name in published.FILES else importing.Source(Path(name).name, Path(name), said)
            for name in options["files"]
        ]
        target = importing.ImportNames(
            *(options[name] for name in ("dataset", "run", "grader", "replace", "no_patient_data"))
        )
        with progress_bar() as progress:
            summaries = imports.import_files(options["project"], sources, target, progress)
        for summary in summaries:
            self.stdout.write(summary)
