import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from reviews import exporting, names
from reviews.errors import Refusal
from reviews.management.base import ProjectCommand


class Command(ProjectCommand):
    help = "Write a project's data in a format that import_data reads."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--kind", required=True, choices=exporting.KINDS)
        for name in ("dataset", "run", "grader"):
            parser.add_argument(f"--{name}", metavar="NAME")
        parser.add_argument("--output", metavar="FILE", type=Path, help="default: standard output")

    def handle(self, *args: Any, **options: Any) -> None:
        export = exporting.export(
            names.project(options["project"]),
            options["kind"],
            dataset=options["dataset"],
            run=options["run"],
            grader=options["grader"],
        )
        if options["output"]:
            _write_whole(options["output"], export.chunks)
        else:
            for chunk in export.chunks:
                self.stdout.write(chunk.decode(), ending="")


def _write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """An export that fails midway leaves the file that was there before."""
    try:
        if path.exists() and not path.is_file():  # such as a pipe, which cannot be replaced
            with path.open("wb") as file:
                file.writelines(chunks)
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as folder:
            partial = Path(folder, target.name)
            with partial.open("wb") as file:
                file.writelines(chunks)
            partial.replace(target)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from None
