"""Inviting people to a project."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from smtplib import SMTPRecipientsRefused

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage, get_connection
from django.core.validators import validate_email
from django.db import transaction
from django.template.loader import render_to_string

from healthbench_web import address
from healthbench_web.accounts import links
from healthbench_web.accounts.models import User
from reviews.core.errors import UserError
from reviews.models import Membership, Project, Role
from reviews.people import access, audit, members


@dataclass(frozen=True)
class Invitation:
    member: Membership
    link: str
    # False if the link only leads to the project, and the person signs in as they already do.
    signs_in: bool


@transaction.atomic
def invite(project: Project, email: str, role: Role, *, actor: User | None = None) -> Invitation:
    """Add a member, or change their role. No `actor` means the operator, at the command line."""
    email = email.strip()
    try:
        validate_email(email)
        User._meta.get_field("email").run_validators(email)
    except ValidationError:
        raise UserError(f"“{email}” is not an email address.") from None
    user = links.account(email)
    signs_in = actor is None or access.may_sign_in_as(actor, user)
    is_trusted = actor is None or actor.is_owner
    if not user.is_verified and not user.memberships.filter(project=project).exists():
        if not signs_in:
            raise UserError(f"Only the site's owner can add {user.email} to this project. Ask them to.")
        # An admin of another project may have kept a link, and with it set a password.
        links.reclaim(user)
        user.is_verified = is_trusted
    if signs_in and not is_trusted and actor != user:
        user.is_verified = False
    user.save()
    member = members.add_member(project, user, role)
    audit.record(project, actor, f"Invited {user.email} as {role.value}{', with a sign-in link' if signs_in else ''}")
    destination = f"/projects/{project.slug}/"
    link = links.issue(user, destination) if signs_in else address.absolute(destination)
    return Invitation(member, link, signs_in)


@transaction.atomic
def readdress(member: Membership, email: str, *, actor: User) -> Invitation:
    """The place moves to the other account, since whoever has the wrong address may have used its link."""
    project, before = member.project, member.name
    if project.members.filter(user__email=email.strip().lower()).exists():
        raise UserError(f"{email} is, or was, a member of this project already.", about="email")
    # As for any newcomer, whose empty place then gives way.
    invitation = invite(project, email, Role(member.role), actor=actor)
    members.hand_over(member, invitation.member)
    audit.record(project, actor, f"Corrected the address of {before} to {member.name}")
    return replace(invitation, member=member)


@transaction.atomic
def invite_all(project: Project, emails: list[str], role: Role, *, actor: User) -> list[Invitation]:
    """All or none. Inviting a member again gives them a new link and leaves their role alone."""
    roles = dict(project.members.filter(is_active=True).values_list("user__email", "role"))
    try:
        return [invite(project, email, Role(roles.get(email, role)), actor=actor) for email in emails]
    except UserError as error:
        raise UserError(f"{error} Nobody was invited.", about="emails") from None


def mail(invitations: Sequence[Invitation]) -> list[Invitation]:
    """Send invitations over one connection, so that a dead server is waited for once. Return those it took."""
    taken = []
    if settings.SENDS_MAIL:
        with suppress(OSError), get_connection() as connection:
            for invitation in invitations:
                with suppress(SMTPRecipientsRefused):
                    connection.send_messages([_letter(invitation)])
                    taken.append(invitation)
    return taken


def _letter(invitation: Invitation) -> EmailMessage:
    project = invitation.member.project
    subject = " ".join(f"You are invited to {project}".split())
    body = render_to_string("members/invitation.txt", {"invitation": invitation, "project": project})
    return EmailMessage(subject, body, to=[invitation.member.user.email])
