from typing import Any

from django.core.management.base import CommandParser

from grading.reports import set_aside
from healthbench_web.management.base import ProjectCommand, positive
from reviews.datasets import names
from reviews.studies import setting_aside


class Command(ProjectCommand):
    help = "Keep a physician's, a study's or an import's labels from counting. Every report then says so."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        whose = parser.add_mutually_exclusive_group(required=True)
        whose.add_argument("--physician", metavar="NAME", help="their name in reports or in a sheet, or their address")
        whose.add_argument("--study", metavar="NAME", help="its name or id")
        whose.add_argument("--import", type=positive, metavar="ID", help="as `undo_import --list` gives it")
        parser.add_argument("--reason", default="", metavar="TEXT", help="which every report quotes")
        parser.add_argument("--keep-grading", action="store_true", help="the physician goes on, and later labels count")
        parser.add_argument("--undo", action="store_true", help="take it back")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        subject = setting_aside.named(project, options["physician"], options["study"], options["import"])
        if options["undo"]:
            for one in setting_aside.take_back_all(subject):
                self.stdout.write(f"Took back the setting aside of {one}.")
            return
        made = setting_aside.put_aside(subject, options["reason"], is_lasting=not options["keep_grading"])
        self.stdout.write(f"Set aside {made}: {set_aside.in_words(set_aside.amounts(made))}.")
