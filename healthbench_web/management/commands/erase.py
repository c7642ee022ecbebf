from typing import Any

from django.core.management.base import CommandParser

from grading.housekeeping import erasing, traces
from healthbench_web.management.base import ProjectCommand
from reviews.core.errors import UserError
from reviews.datasets import names


class Command(ProjectCommand):
    help = "Erase a conversation for good, with its responses and all that was said of them."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--conversation", required=True, metavar="PROMPT_ID")
        parser.add_argument("--yes", action="store_true", help="without it, this only says what would be erased")

    def handle(self, *args: Any, **options: Any) -> None:
        conversation = erasing.named(names.project(options["project"]), options["conversation"])
        goes = "; ".join(erasing.Extent.of(conversation).in_words())
        if not options["yes"]:
            raise UserError(f"Nothing was erased. This would remove for good: {goes}. Say yes to go on.", about="yes")
        erasing.erase(conversation)
        self.stdout.write(f"Erased “{conversation.prompt_id}”: {goes}.")
        self.say("Earlier backups and exports still have it.")
        if put_off := traces.why_put_off():
            self.say(put_off)
