"""Accounts, and the single-use links that sign them in."""

import secrets
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from healthbench_web import address
from healthbench_web.accounts.models import SignInLink, User
from reviews.models import Membership, Role
from reviews.people import audit
from reviews.people.tokens import digest
from reviews.studies import briefs

LIFETIME = timedelta(days=14)
OWNER_EMAIL = "owner@localhost"


def account(email: str) -> User:
    return User.objects.get_or_create(email=email.lower(), defaults={"password": make_password(None)})[0]


def site_owner() -> User:
    owner = account(OWNER_EMAIL)
    if not owner.is_owner:
        owner.is_owner = owner.is_verified = True
        owner.save()
    return owner


def issue(user: User, destination: str = "/", *, lifetime: timedelta = LIFETIME) -> str:
    token = secrets.token_urlsafe(32)
    user.links.create(digest=digest(token), destination=destination, expires=timezone.now() + lifetime)
    return address.absolute(f"/accounts/link/{token}/")


def unspent(token: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(digest=digest(token), expires__gt=timezone.now())


@transaction.atomic
def reset(user: User) -> str:
    """By the operator. Returns a new link."""
    reclaim(user)
    for member in user.memberships.select_related("project"):
        audit.record(member.project, None, f"Reset the account of {user.email}")
    return issue(user)


def reclaim(user: User) -> None:
    """End every way into an account that someone else may have set up."""
    user.set_unusable_password()
    user.save()
    for ways in ("links", "tokens", "authenticator_set"):
        getattr(user, ways).all().delete()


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
