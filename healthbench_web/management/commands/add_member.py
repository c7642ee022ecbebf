from argparse import BooleanOptionalAction
from datetime import date
from typing import Any

from django.core.management import CommandParser
from django.db import transaction

from healthbench_web.accounts import invitations
from healthbench_web.management.base import ProjectCommand
from reviews.datasets import names
from reviews.models import Role
from reviews.people import members
from reviews.people.members import Brief


def day(text: str) -> date:
    """An argument type; argparse reports a failure as "invalid day value"."""
    return date.fromisoformat(text)


class Command(ProjectCommand):
    help = "Add someone to a project, or change their role, and print a single-use link that signs them in."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("email", metavar="EMAIL")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--name", help="only they and admins see it")
        parser.add_argument("--specialty", action="append", metavar="NAME", help="may be repeated")
        parser.add_argument("--language", action="append", metavar="CODE", help="may be repeated")
        parser.add_argument("--treating", action=BooleanOptionalAction, help="treats patients of a silent trial")
        parser.add_argument("--message", default="", metavar="TEXT", help="yours, for the invitation")
        parser.add_argument("--purpose", default="", metavar="TEXT", help="default: from the open study's question")
        parser.add_argument("--hours", type=float, metavar="N", help="default: their share of the open studies")
        parser.add_argument("--due", type=day, metavar="YYYY-MM-DD", help="default: the open study's")
        parser.add_argument("--mail", action="store_true", help="also send the invitation by mail")

    def handle(self, *args: Any, **options: Any) -> None:
        project, role = names.project(options["project"]), Role(options["role"])
        brief = Brief(options["message"], options["purpose"], options["hours"], options["due"])
        with transaction.atomic():
            invitation = invitations.invite(project, options["email"], role, brief)
            member = invitation.member
            if options["name"] is not None:
                members.set_name(member, options["name"])
            members.update(
                member,
                role=role,
                grades=member.grades,
                is_treating=member.is_treating if options["treating"] is None else options["treating"],
                specialties=options["specialty"] or member.specialties,
                languages=options["language"] or member.languages,
            )
        if options["mail"] and not invitations.mail([invitation]):
            self.say("The mail was not sent. Check HEALTHBENCH_SMTP_URL, or pass the invitation on yourself.")
        self.say(f"{member.user.email} is now in {project} as {role.value}. This is their invitation:\n")
        # It ends with the link, which is the result and goes to standard output.
        self.say(invitation.letter().body.removesuffix(invitation.link).rstrip())
        self.stdout.write(invitation.link)
