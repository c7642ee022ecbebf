"""API tokens. Each acts as the member who made it, in that one project, for as long as they may."""

import secrets

from django.db import transaction

from healthbench_web.accounts import links
from reviews import access, audit
from reviews.models import Membership, Token


@transaction.atomic
def issue(member: Membership, name: str) -> str:
    secret = f"hbw_{secrets.token_urlsafe(32)}"
    Token.objects.create(project=member.project, user=member.user, name=name, digest=links.digest(secret))
    audit.record(member.project, member.user, "token", f"Made the API token “{name}”")
    return secret


@transaction.atomic
def revoke(token: Token, *, actor: Membership) -> None:
    token.delete()
    audit.record(actor.project, actor.user, "token", f"Revoked the API token “{token.name}”")


def holder(secret: str) -> Membership | None:
    token = (
        Token.objects.select_related("user", "project")
        .filter(digest=links.digest(secret), user__is_active=True)
        .first()
    )
    if token is None or not access.projects_of(token.user).filter(pk=token.project_id).exists():
        return None
    return access.membership(token.user, token.project.slug)
