"""API tokens. Each acts as the member who made it, in that one project, for as long as they may."""

import hashlib
import secrets

from django.db import transaction

from reviews.models import Membership, Token
from reviews.people import access, audit


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


@transaction.atomic
def issue(member: Membership, name: str) -> str:
    secret = f"hbw_{secrets.token_urlsafe(32)}"
    Token.objects.create(project=member.project, user=member.user, name=name, digest=digest(secret))
    audit.record(member.project, member.user, f"Made the API token “{name}”")
    return secret


@transaction.atomic
def revoke(token: Token, *, actor: Membership) -> None:
    token.delete()
    audit.record(actor.project, actor.user, f"Revoked the API token “{token.name}”")


@transaction.atomic
def rename(token: Token, name: str, *, actor: Membership) -> None:
    Token.objects.filter(pk=token.pk).update(name=name)
    audit.record(actor.project, actor.user, f"Renamed the API token “{token.name}” to “{name}”")


def holder(secret: str) -> Membership | None:
    tokens = Token.objects.filter(digest=digest(secret), user__is_active=True)
    token = tokens.select_related("user", "project").first()
    return access.membership(token.user, token.project.slug) if token else None
