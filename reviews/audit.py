"""The audit log: who signed in, changed a role, imported, exported or edited, and when."""

from typing import Any

from django.contrib.auth.signals import user_logged_in
from django.db.models import Q, QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver

from healthbench_web.accounts.models import User
from reviews.models import Change, Edit, Project


def record(project: Project | None, actor: User | None, subject: str, description: str) -> None:
    """No actor means the operator, at the command line."""
    Change.objects.create(project=project, actor=actor, subject=subject, description=description)


def of(project: Project) -> QuerySet[Change]:
    """A sign-in belongs to no project, so it shows in each that its person is now in."""
    members = project.members.filter(is_active=True).values("user")
    return Change.objects.filter(Q(project=project) | Q(project=None, actor__in=members)).order_by("-pk")


@receiver(user_logged_in)
def _signed_in(user: User, **_: Any) -> None:
    record(None, user, "sign-in", "Signed in")


@receiver(post_save, sender=Edit)
def _edited(instance: Edit, **_: Any) -> None:
    rubric = f"the rubric of “{instance.after.conversation.prompt_id}” in {instance.dataset}"
    record(instance.dataset.project, instance.author.member.user, "edit", f"Changed {rubric}: {instance.reason}")
