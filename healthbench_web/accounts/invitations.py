"""Inviting people to a project."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db import transaction
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from healthbench_web import address, letters
from healthbench_web.accounts import links
from healthbench_web.accounts.models import User
from healthbench_web.letters import Letter
from reviews.core.errors import UserError
from reviews.models import Membership, Project, Role
from reviews.people import access, audit, members, pasting, specialties
from reviews.people.members import Brief
from reviews.people.pasting import Person
from reviews.studies import briefs

NO_BRIEF = Brief()


@dataclass(frozen=True)
class Invitation:
    member: Membership
    link: str
    # False if the link only leads to the project, and the person signs in as they already do.
    signs_in: bool

    def letter(self) -> Letter:
        """Call it once everyone is invited, since each one's hours depend on how many they are."""
        context = {"invitation": self, "member": self.member, "brief": briefs.of(self.member)}
        subject = _("You are invited to %(project)s") % {"project": self.member.project}
        return Letter(self.member, subject, render_to_string("members/invitation.txt", context).strip())


@transaction.atomic
def invite(
    project: Project, email: str, role: Role, brief: Brief = NO_BRIEF, *, actor: User | None = None
) -> Invitation:
    """Add a member, or change their role. No `actor` means the operator, at the command line."""
    brief.check()
    user = links.account(pasting.checked_address(email))
    signs_in = actor is None or access.may_sign_in_as(actor, user)
    if not user.is_verified and not user.memberships.filter(project=project).exists():
        if not signs_in:
            raise UserError(f"Only the site's owner can add {user.email} to this project. Ask them to.")
        # An admin of another project may have kept a link, and with it set a password.
        links.reclaim(user)
        user.is_verified = actor is None or actor.is_owner
        user.save()
    member = members.add_member(project, user, role)
    members.give_brief(member, brief)
    audit.record(project, actor, f"Invited {user.email} as {role.value}{', with a sign-in link' if signs_in else ''}")
    link = link_to_pass_on(member, actor) if signs_in else address.absolute(links.home_of(member))
    return Invitation(member, link, signs_in)


def link_to_pass_on(member: Membership, actor: User | None) -> str:
    """For an actor who may sign in as this member. Since they could keep it, the account is no longer verified."""
    user = member.user
    if actor and not actor.is_owner and actor != user:
        user.is_verified = False
        user.save(update_fields=["is_verified"])
    return links.issue(user, links.home_of(member))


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
def invite_all(
    project: Project, people: Sequence[Person], role: Role, brief: Brief, *, actor: User
) -> list[Invitation]:
    """All or none. Inviting a member again gives them a new link and leaves their role alone."""
    brief.check()
    roles = dict(project.members.filter(is_active=True).values_list("user__email", "role"))
    in_use = specialties.offered(project)
    invited = []
    try:
        for person in people:
            with pasting.on_line(person.line):
                invitation = invite(project, person.email, Role(roles.get(person.email, role)), brief, actor=actor)
                members.introduce(invitation.member, person, in_use)
            invited.append(invitation)
    except UserError as error:
        raise UserError(f"{error} Nobody was invited.", about="emails") from None
    return invited


def mail(invitations: Sequence[Invitation], *, actor: User | None = None) -> list[Membership]:
    """Returns those whose invitations the mail server took."""
    return letters.send([invitation.letter() for invitation in invitations], reply_to=actor).reached
