from typing import Any

from django.core.management.base import CommandParser

from grading import imports
from healthbench_web.management.base import ProjectCommand, positive
from reviews.datasets import names
from reviews.exchange import undoing


class Command(ProjectCommand):
    help = "Undo an import: delete what it added, and bring back what it changed."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("id", nargs="?", type=positive, metavar="ID", help="default: the last import")
        parser.add_argument("--list", action="store_true", help="only list the imports, with their ids")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        if options["list"]:
            for entry in project.imports.order_by("pk"):
                state = "undone" if entry.undone else "set aside" if entry.is_set_aside else "in use"
                self.stdout.write(f"{entry.pk}\t{entry.created:%Y-%m-%d %H:%M}\t{state}\t{entry}")
            return
        entry = undoing.named(project, options["id"])
        imports.undo(entry)
        self.stdout.write(f"Undid import {entry.pk}, of {entry}.")
