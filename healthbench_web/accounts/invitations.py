"""Inviting people to a project."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from django.db import transaction
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from healthbench_web import letters
from healthbench_web.accounts import holds, links
from healthbench_web.accounts.links import WayIn
from healthbench_web.accounts.models import User
from healthbench_web.letters import Letter
from healthbench_web.mail import Failure
from reviews.core.errors import UserError
from reviews.core.turns import in_turns
from reviews.models import Membership, Project, Role, Study
from reviews.people import access, audit, members, pasting, specialties
from reviews.people.members import Brief
from reviews.people.pasting import Person
from reviews.studies import briefs
from reviews.studies.shares import Division

NO_BRIEF = Brief()
# So that a long list does not keep physicians' saves waiting.
PEOPLE_PER_TURN = 5


@dataclass(frozen=True)
class Invitation:
    member: Membership
    way_in: WayIn
    # Empty for someone who was not a member just before.
    earlier_role: str = ""
    # Joining has ended a link that they had to another project, whether or not the new one reaches them.
    has_ended_link: bool = False
    is_mailed: bool = False
    failure: Failure | None = None

    @cached_property
    def is_held(self) -> bool:
        return access.is_held(self.member.user, self.member.project.slug)

    def letter(self, divide: Callable[[Study], Division] = Division) -> Letter:
        """Call it once everyone is invited, since each one's hours depend on how many they are."""
        context = {"invitation": self, "member": self.member, "brief": briefs.of(self.member, divide)}
        subject = _("You are invited to %(project)s") % {"project": self.member.project}
        return Letter(self.member, subject, render_to_string("members/invitation.txt", context).strip())


def write(invitations: Sequence[Invitation]) -> list[Letter]:
    """Each study is divided once for all of them."""
    divide = cache(Division)
    return [invitation.letter(divide) for invitation in invitations]


@transaction.atomic
def invite(
    project: Project,
    email: str,
    role: Role,
    brief: Brief = NO_BRIEF,
    *,
    actor: User | None = None,
    by_mail: bool = False,
) -> Invitation:
    """Add a member, or change their role. No `actor` means the operator, at the command line.

    An invitation that is made `by_mail` must be shown to nobody until `mail` has returned it.
    """
    brief.check()
    project.bump_revision()
    user = links.locked(links.account(pasting.checked_address(email)))
    _check_may_add(project, user, actor, by_mail=by_mail)
    earlier = project.members.filter(user=user).first()
    has_ended_link = False
    if earlier is None and holds.is_in_doubt(user):
        has_ended_link = holds.admit(user, project)
    member = members.add_member(project, user, role)
    members.give_brief(member, brief)
    way_in = links.to_mail(member) if by_mail else links.to_pass_on(member, actor)
    is_shown = way_in.signs_in and not by_mail
    audit.record(project, actor, f"Invited {user.email} as {role.value}{', with a sign-in link' if is_shown else ''}")
    return Invitation(member, way_in, earlier.role if earlier and earlier.is_active else "", has_ended_link)


def _check_may_add(project: Project, user: User, actor: User | None, *, by_mail: bool) -> None:
    if by_mail or actor is None or project.members.filter(user=user).exists():
        return
    if holds.is_in_doubt(user) and not access.may_sign_in_as(actor, user):
        raise UserError(
            f"{user.email} is in another project, and needs a new link that you may not hold. Only the site's owner "
            "can add them, unless the site mails the invitation."
        )


@transaction.atomic
def renew(member: Membership, *, actor: User | None, mail_failed: bool = False) -> Invitation:
    """Their invitation as it stands, with a new link to pass on."""
    member.project.bump_revision()
    way_in = links.to_pass_on(member, actor, mail_failed=mail_failed)
    if way_in.signs_in:
        audit.record(member.project, actor, f"Took a sign-in link for {member.user.email}", subject=audit.ACCESS)
    return Invitation(member, way_in, member.role)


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


def invite_all(
    project: Project, people: Sequence[Person], role: Role, brief: Brief, *, actor: User, by_mail: bool = False
) -> list[Invitation]:
    """Nobody, if a line is faulty. Inviting a member again gives them a new link and leaves their role alone."""
    brief.check()
    roles = dict(project.members.filter(is_active=True).values_list("user__email", "role"))
    accounts = User.objects.in_bulk([person.email for person in people], field_name="email")
    in_use = specialties.offered(project)
    invited: list[Invitation] = []
    try:
        for person in people:
            with pasting.on_line(person.line):
                members.coded(project, person.languages)
                if person.email in accounts:
                    _check_may_add(project, accounts[person.email], actor, by_mail=by_mail)
        for turn in in_turns(people, PEOPLE_PER_TURN):
            for person in turn:
                with pasting.on_line(person.line), transaction.atomic():
                    given = Role(roles.get(person.email, role))
                    invitation = invite(project, person.email, given, brief, actor=actor, by_mail=by_mail)
                    members.introduce(invitation.member, person, in_use)
                invited.append(invitation)
    except UserError as error:
        # The second only if an account has joined another project since it was checked.
        outcome = "Those above it were added, and need inviting again." if invited else "Nobody was invited."
        raise UserError(f"{error} {outcome}", about="emails") from None
    return invited


def mail(invitations: Sequence[Invitation], *, actor: User | None = None) -> list[Invitation]:
    """One that the mail server does not take comes back with the cause, and with a link that `actor` may pass on."""
    delivery = letters.send(write(invitations), reply_to=actor)
    results = []
    for invitation in invitations:
        if failure := delivery.failures.get(invitation.member):
            way_in = renew(invitation.member, actor=actor, mail_failed=True).way_in if actor else invitation.way_in
            results.append(replace(invitation, way_in=way_in, failure=failure))
        else:
            links.end_earlier(invitation.member.user)
            results.append(replace(invitation, is_mailed=True))
    return results
