"""Who may see and do what. Nothing else decides."""

import re
from enum import Enum

from django.db.models import QuerySet

from reviews.core import bulk
from reviews.models import Conversation, CurationTask, Membership, Project, Role, User
from reviews.people import members

# The published physicians' ids are long hashes, of which the start tells them apart.
HASH = re.compile(r"([0-9a-f]{10})[0-9a-f]{22,}")


class Right(Enum):
    ENTER = "members"
    GRADE = "members who grade"
    RESEARCH = "researchers and admins"
    INVESTIGATE = "researchers and admins who are not treating clinicians"
    ADMINISTER = "admins"


def allows(member: Membership, right: Right) -> bool:
    match right:
        case Right.ENTER:
            return True
        case Right.GRADE:
            return member.grades
        case Right.RESEARCH:
            return member.role in (Role.RESEARCHER, Role.ADMIN)
        case Right.INVESTIGATE:
            return allows(member, Right.RESEARCH) and not member.is_treating
        case Right.ADMINISTER:  # an admin could take their own mark off, or sign in as someone without it
            return member.role == Role.ADMIN and not member.is_treating


def membership(user: User, slug: str) -> Membership | None:
    """The site's owner is an admin of every project, whatever role its admins have invited them in."""
    own = Membership.objects.select_related("project").filter(user=user, project__slug=slug, is_active=True)
    own = own.exclude(project__holds__user=user)
    member = next(iter(own), None)  # on every request, where `first` would pay for an ordering
    if member is None and user.is_owner and (project := Project.objects.filter(slug=slug).first()):
        member = members.add_member(project, user, Role.ADMIN)
    if member:
        member.user = user
        member.role = Role.ADMIN if user.is_owner else member.role
    return member


def is_held(user: User, slug: str) -> bool:
    """Whether they are a member, but must confirm their account before the project opens to them."""
    return user.memberships.filter(project__slug=slug, is_active=True, project__holds__user=user).exists()


def conversations(member: Membership) -> QuerySet[Conversation]:
    """Those that they may open. A trial's adjudications are tasks on a conversation that stands for the trial."""
    own = member.project.conversations.all()
    return own.exclude(tasks__params__has_key="patient_data") if member.is_treating else own


def tasks(member: Membership) -> QuerySet[CurationTask]:
    """Those that they may know of. Even the number of a trial's adjudications tells how often its model differed."""
    own = CurationTask.objects.filter(project=member.project_id)
    return own.exclude(params__has_key="patient_data") if member.is_treating else own


def projects_of(user: User) -> QuerySet[Project]:
    projects = Project.objects.order_by("name")
    return projects if user.is_owner else projects.filter(members__user=user, members__is_active=True)


def may_create_projects(user: User) -> bool:
    return user.is_owner


def may_sign_in_as(actor: User, user: User) -> bool:
    """Whoever holds a sign-in link can be that person, so it must open no door closed to the actor."""
    if actor == user:
        return not actor.holds.exists()  # the session may be that of an admin who kept their link
    opened = bulk.ids_of(user.memberships.all(), "project")
    own = [member for member in actor.memberships.all() if member.project_id in opened]
    if any(member.is_treating for member in own):
        return False
    if actor.is_owner:
        return True
    administered = {member.project_id for member in own if member.role == Role.ADMIN and member.is_active}
    held = {hold.project_id for hold in actor.holds.all()}
    return not user.is_owner and opened <= administered - held


def physician_names(viewer: Membership | None, project: Project) -> dict[int, str]:
    """By rater id. Admins see who a physician is; everyone else sees a pseudonym."""
    physicians = project.raters.physicians()
    named = physicians.values_list("pk", "name")
    names = {pk: found[1] if (found := HASH.fullmatch(name)) else name for pk, name in named}
    if viewer and allows(viewer, Right.ADMINISTER):
        names |= dict(physicians.exclude(name_in_sheet="").values_list("pk", "name_in_sheet"))
        names |= {one.rater_id: one.name for one in project.members.filter(user__is_active=True).select_related("user")}
    return names
