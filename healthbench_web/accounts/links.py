"""Accounts, and the single-use links that sign them in."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from healthbench_web import address
from healthbench_web.accounts.models import SignInLink, User
from reviews.models import Membership, Role
from reviews.people import access, audit
from reviews.people.tokens import digest
from reviews.studies import briefs

LIFETIME = timedelta(days=14)
OWNER_EMAIL = "owner@localhost"


@dataclass(frozen=True)
class WayIn:
    link: str
    # False if the link only leads to the project, and the person signs in as they already do.
    signs_in: bool


def account(email: str) -> User:
    return User.objects.get_or_create(email=email.lower(), defaults={"password": make_password(None)})[0]


def locked(user: User) -> User:
    """Inside a transaction, after the project's row. Nobody then takes a link while the account joins a project."""
    return User.objects.select_for_update(no_key=True).get(pk=user.pk)


def site_owner() -> User:
    owner = account(OWNER_EMAIL)
    if not owner.is_owner:
        owner.is_owner = owner.is_verified = True
        owner.save()
    return owner


def issue(user: User, destination: str = "/", *, lifetime: timedelta = LIFETIME) -> str:
    link = _add(user, destination, lifetime)
    end_earlier(user)
    return link


def _add(user: User, destination: str, lifetime: timedelta) -> str:
    token = secrets.token_urlsafe(32)
    user.links.create(digest=digest(token), destination=destination, expires=timezone.now() + lifetime)
    return address.absolute(f"/accounts/link/{token}/")


def end_earlier(user: User) -> None:
    """But not those that outlast the newest: anyone can ask for a short one, and so could end an invitation."""
    if newest := user.links.order_by("pk").last():
        user.links.filter(pk__lt=newest.pk, expires__lte=newest.expires).delete()


@transaction.atomic
def to_pass_on(member: Membership, actor: User | None, *, mail_failed: bool = False) -> WayIn:
    """It signs in only if the actor may be this member. Since they could keep it, the account is no longer verified.

    One that stands in for a failed mail may never be passed on, so it ends the earlier ones only when it is used.
    """
    user = locked(member.user)
    if actor and not access.may_sign_in_as(actor, user):
        return WayIn(address.absolute(home_of(member)), signs_in=False)
    if actor and not actor.is_owner and actor != user:
        user.is_verified = False
        user.save(update_fields=["is_verified"])
    link = _add(user, home_of(member), LIFETIME)
    if not mail_failed:
        end_earlier(user)
    return WayIn(link, signs_in=True)


def to_mail(member: Membership) -> WayIn:
    """It goes only to their own address, so it signs them in whoever asked for it. The owner's never does.

    Call `end_earlier` once the mail server has taken it, so that a mail that fails leaves them the link they had.
    """
    if member.user.is_owner:
        return WayIn(address.absolute(home_of(member)), signs_in=False)
    return WayIn(_add(member.user, home_of(member), LIFETIME), signs_in=True)


@transaction.atomic
def spend(link: SignInLink) -> bool:
    """It ends the earlier ones too. Of two requests that race, only one deletes the row."""
    is_first = SignInLink.objects.filter(pk=link.pk).delete()[0] > 0
    link.user.links.filter(pk__lt=link.pk).delete()
    return is_first


def unspent(token: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(digest=digest(token), expires__gt=timezone.now())


@transaction.atomic
def reset(user: User) -> str:
    """By the operator. It ends every way into the account, whoever set it up, and returns a new link."""
    user.set_unusable_password()
    user.is_verified = True
    user.save()
    for rows in ("links", "tokens", "authenticator_set", "holds"):
        getattr(user, rows).all().delete()
    for member in user.memberships.select_related("project"):
        audit.record(member.project, None, f"Reset the account of {user.email}")
    return issue(user)


def landing(user: User, destination: str) -> str:
    """A physician gets their home page after an invitation, and once they have begun goes straight to grading."""
    memberships = user.memberships.filter(role=Role.PHYSICIAN, is_active=True).select_related("project")
    member = next((one for one in memberships if destination == home_of(one)), None)
    if member is None or user.is_owner or briefs.is_news(member):
        return destination
    return f"{destination}review/"


def home_of(member: Membership) -> str:
    """The destination of every link to a project, by which those of someone who leaves are found."""
    return f"/projects/{member.project.slug}/"
