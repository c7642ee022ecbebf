"""A project's members: adding them, changing what they may do, and letting them go."""

import re
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from reviews.core import deleting, tags
from reviews.core.errors import UserError
from reviews.core.languages import code
from reviews.models import MAX_FULL_NAME, Assignment, Membership, Project, Rater, Role, User
from reviews.people import audit, hours
from reviews.people.pasting import Person
from reviews.people.specialties import of_conversations

MAX_HOURS = 1000


@dataclass(frozen=True)
class Brief:
    """What an invitation tells of the work."""

    message: str = ""
    purpose: str = ""
    hours: float | None = None
    due: date | None = None

    def __bool__(self) -> bool:
        return any([self.message, self.purpose, self.hours, self.due])

    def check(self) -> None:
        if self.hours is not None and not 0 < self.hours <= MAX_HOURS:
            raise UserError(f"The hours must be above 0, and at most {MAX_HOURS:,}.", about="hours")
        if self.due and self.due < timezone.localdate():
            raise UserError("The due date has passed. Give today's or a later one.", about="due")

    @property
    def time(self) -> str:
        return hours.roughly(self.hours * 3600) if self.hours else ""


@transaction.atomic
def add_member(project: Project, user: User, role: Role) -> Membership:
    """Give `user` this role in the project. Someone who comes back keeps their pseudonym and labels."""
    project.bump_revision()
    member = project.members.filter(user=user).first()
    if member is None:
        rater = project.raters.create(kind=Rater.Kind.PHYSICIAN, name=Rater.new_pseudonym())
        member = Membership(project=project, user=user, rater=rater)
    member.role, member.is_active = role, True
    member.grades = member.grades or role == Role.PHYSICIAN or project.is_demo
    member.save()
    return member


def give_brief(member: Membership, brief: Brief) -> None:
    """Inside the transaction that invites them. It takes the place of any earlier one."""
    member.invited = timezone.now()
    member.message, member.purpose = brief.message, brief.purpose
    member.expected_hours, member.due = brief.hours, brief.due
    member.save()


def introduce(member: Membership, person: Person, specialties_in_use: Collection[str]) -> None:
    """Inside the transaction that invites them. What the list does not say of them stays as it is."""
    member.full_name = person.name or member.full_name
    member.specialties = _spelled(person.specialties, specialties_in_use) or member.specialties
    member.languages = coded(member.project, person.languages) or member.languages
    member.save()


@transaction.atomic
def set_name(member: Membership, full_name: str, *, actor: User | None = None) -> None:
    name = " ".join(full_name.split())
    if len(name) > MAX_FULL_NAME:
        raise UserError(f"A name may have up to {MAX_FULL_NAME} characters.", about="name")
    if name != member.full_name:
        member.project.bump_revision()
        member.full_name = name
        member.save(update_fields=["full_name"])
        audit.record(member.project, actor, f"Changed the name of {member.user.email}")


def from_sheets(project: Project) -> QuerySet[Rater]:
    return project.raters.physicians().exclude(name_in_sheet="").order_by("name_in_sheet")


@transaction.atomic
def rename_from_sheet(physician: Rater, name: str, *, actor: User) -> None:
    """Later sheets must use the new name."""
    project = physician.project
    project.bump_revision()
    if from_sheets(project).filter(name_in_sheet__iexact=name).exclude(pk=physician.pk).exists():
        raise UserError(f"Another physician is called “{name}”.", about="name")
    Rater.objects.filter(pk=physician.pk).update(name_in_sheet=name)
    audit.record(project, actor, f"Changed the name that sheets give {physician}")


def vacant_account() -> User:
    """Holds the place of a member who came in a project's file, until an admin gives their address."""
    return User.objects.create(
        email=f"{secrets.token_hex(8)}@moved.invalid", password=make_password(None), is_active=False
    )


def vacant(project: Project) -> QuerySet[Membership]:
    return project.members.filter(user__is_active=False, user__email__endswith="@moved.invalid")


def known_language(project: Project, spelling: str) -> str:
    """A misspelt language would match no conversation, and leave its physician with nothing to grade."""
    found = code(spelling)
    if not (re.fullmatch("[a-z]{2,3}", found) or project.conversations.filter(language=found).exists()):
        message = f"“{spelling.strip()}” is not a known language. Give its ISO 639 code, such as am for Amharic."
        raise UserError(message, about="language")
    return found


@transaction.atomic
def update(
    member: Membership,
    *,
    role: Role,
    grades: bool,
    is_treating: bool,
    specialties: Sequence[str],
    languages: Sequence[str],
    actor: User | None = None,
) -> None:
    member.project.bump_revision()
    before = _described(Membership.objects.get(pk=member.pk))
    member.role, member.is_treating = role, is_treating
    member.grades = grades or role == Role.PHYSICIAN
    in_use = of_conversations(member.project) if specialties else set()
    member.specialties = _spelled(specialties, in_use)
    member.languages = coded(member.project, languages)
    member.save()
    if _described(member) != before:
        audit.record(member.project, actor, f"{member.user.email} is now: {_described(member)}")
    if not member.grades:
        _end_leases(member)


@transaction.atomic
def describe(physician: Rater, *, seniority: str, years: int | None, country: str, actor: User) -> None:
    if (physician.seniority, physician.years, physician.country) != (seniority, years, country):
        physician.project.bump_revision()
        Rater.objects.filter(pk=physician.pk).update(seniority=seniority, years=years, country=country)
        audit.record(physician.project, actor, f"Changed the seniority, years or country of {physician}")


def _spelled(specialties: Sequence[str], in_use: Collection[str]) -> list[str]:
    return sorted({tags.as_known(tags.specialty_key(name), in_use) for name in specialties} - {""})


def coded(project: Project, languages: Sequence[str]) -> list[str]:
    return sorted({known_language(project, name) for name in languages if name.strip()})


def _described(member: Membership) -> str:
    marks = ["grades"] * member.grades + ["treating clinician"] * member.is_treating
    return ", ".join([member.role, *marks, *member.specialties, *member.languages])


def _end_leases(member: Membership) -> None:
    """The next physician who asks for work finds them lapsed, and gives them back to the pool."""
    held = Assignment.objects.filter(rater=member.rater_id, state=Assignment.State.OPEN)
    held.update(expires=Now() - timedelta(seconds=1))


@transaction.atomic
def remove(member: Membership, *, actor: User | None = None) -> None:
    """Access ends at once. Their labels stay, and their unfinished work goes back to the pool."""
    member.project.bump_revision()
    audit.record(member.project, actor, f"Removed {member.user.email}")
    _end_access(member)
    member.is_active = False
    member.save()
    _end_leases(member)


def hand_over(member: Membership, newcomer: Membership) -> None:
    """Inside a transaction. The newcomer's account takes the member's place, with its pseudonym and labels."""
    _end_access(member)
    member.user = newcomer.user
    deleting.purge(Rater.objects.filter(pk=newcomer.rater_id))
    member.save()


def _end_access(member: Membership) -> None:
    member.project.tokens.filter(user=member.user).delete()
    member.user.links.filter(destination=f"/projects/{member.project.slug}/").delete()
