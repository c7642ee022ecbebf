from argparse import BooleanOptionalAction
from datetime import date
from typing import Any

from django.core.management import CommandParser
from django.db import transaction

from healthbench_web.accounts import invitations
from healthbench_web.accounts.invitations import Invitation
from healthbench_web.management.base import ProjectCommand
from reviews.datasets import names
from reviews.models import Role
from reviews.people import members, pasting, typos
from reviews.people.members import Brief


def day(text: str) -> date:
    """An argument type; argparse reports a failure as "invalid day value"."""
    return date.fromisoformat(text)


class Command(ProjectCommand):
    help = "Add someone to a project, or change their role, and print a single-use link, which ends their earlier ones."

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
        email = pasting.checked_address(options["email"])
        meant = typos.likely_meant(project, [email]).get(email)
        with transaction.atomic():
            invitation = invitations.invite(project, email, role, brief)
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
        self._say_what_changed(invitation)
        if meant:
            self.say(f"Is {email} a slip for {meant}? If so, correct or remove it under Settings → Members.")
        if options["mail"] and meant:
            self.say("The mail was not sent. If the address is right, run this again.")
        elif options["mail"]:
            (mailed,) = invitations.mail([invitation])
            self.say(f"The mail was not sent. {mailed.failure}" if mailed.failure else "The mail was sent.")
        self.say("This is their invitation:\n")
        # It ends with the link, which is the result and goes to standard output.
        link = invitation.way_in.link
        self.say(invitation.letter().body.removesuffix(link).rstrip())
        self.stdout.write(link)

    def _say_what_changed(self, invitation: Invitation) -> None:
        member = invitation.member
        self.say(f"{member.user.email} is now in {member.project} as {member.role}.")
        if invitation.earlier_role:
            self.say(f"They were in it already, as {invitation.earlier_role}.")
        if invitation.is_held:
            self.say(
                "An admin of another project has held a link to their account, so this project opens once they have "
                "used the new link and confirmed the account. They keep their password, second factor and tokens."
            )
