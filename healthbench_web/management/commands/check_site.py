from typing import Any

from django.core.management import CommandParser

from healthbench_web import checkup
from healthbench_web.checkup.findings import Level
from healthbench_web.management.base import SiteCommand
from reviews.core.display import counted
from reviews.core.errors import UserError


class Command(SiteCommand):
    help = "Try the site's settings, data folder, database, address, mail and model servers. It changes no data."
    # A database that cannot be reached is a finding, and must not end the other checks.
    migrates_first = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--mail-to", default="", metavar="EMAIL", help="also send a test mail to this address")

    def handle(self, *args: Any, **options: Any) -> None:
        faults = 0
        for subject, finding in checkup.run(mail_to=options["mail_to"]):
            self.stdout.write(f"{finding.level:<7}{subject}: {finding.text}")
            self.stdout.flush()
            faults += finding.level == Level.WRONG
        if faults:
            raise UserError(f"{counted(faults, 'thing')} to mend.")
