"""Accounts, and the single-use links that sign them in."""

import secrets
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from healthbench_web import address
from healthbench_web.accounts.models import SignInLink, User
from reviews.models import Role
from reviews.people import audit
from reviews.people.tokens import digest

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
    """A physician who is on their way to a project is taken straight to its grading."""
    slugs = user.memberships.filter(role=Role.PHYSICIAN, is_active=True).values_list("project__slug", flat=True)
    is_for_grading = not user.is_owner and destination in [f"/projects/{slug}/" for slug in slugs]
    return f"{destination}review/" if is_for_grading else destination
