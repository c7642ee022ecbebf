"""The audit log: who signed in, changed a role, imported, exported or edited, and when."""

from typing import Any

from allauth.account.signals import password_changed, password_reset, password_set
from allauth.mfa.signals import authenticator_added, authenticator_removed
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse

from healthbench_web.accounts.models import User
from healthbench_web.headers import View
from reviews.models import Change, Edit, Project


def record(project: Project | None, actor: User | None, subject: str, description: str) -> None:
    """No actor means the operator, at the command line."""
    Change.objects.create(project=project, actor=actor, subject=subject, description=description)


def of(project: Project) -> QuerySet[Any, Any]:
    """When, who and what, newest first. A sign-in belongs to no project, so it shows in each that its person is in."""
    members = project.members.filter(is_active=True).values("user")
    changes = Change.objects.filter(Q(project=project) | Q(project=None, actor__in=members))
    # An edit is its own record, so that no way of making one can leave it out.
    words = Value("Changed the rubric of “"), "after__conversation__prompt_id", Value("” in "), "dataset__name"
    edits = Edit.objects.filter(dataset__project=project).annotate(
        what=Concat(*words, Value(": "), "reason", output_field=TextField())
    )
    return (
        changes.values_list("created", "actor__email", "description")
        .union(edits.values_list("created", "author__member__user__email", "what"), all=True)
        .order_by("-created")
    )


def downloads(get_response: View) -> View:
    """Record every file that a project's page sends, whichever page it is."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.get("Content-Disposition", "").startswith("attachment") and hasattr(request, "member"):
            record(request.member.project, request.member.user, "export", f"Downloaded {request.get_full_path()}")
        return response

    return middleware


@receiver(user_logged_in)
def _signed_in(user: User, **_: Any) -> None:
    record(None, user, "sign-in", "Signed in")


@receiver(user_login_failed)
def _failed(credentials: dict[str, str], **_: Any) -> None:
    if user := User.objects.filter(email=credentials.get("email", "").lower()).first():
        record(None, user, "sign-in", "Someone gave a wrong password for this account")


@receiver([password_set, password_changed, password_reset])
def _chose_password(user: User, **_: Any) -> None:
    record(None, user, "sign-in", "Set a new password")


@receiver([authenticator_added, authenticator_removed])
def _changed_second_factor(signal: object, user: User, authenticator: Any, **_: Any) -> None:
    if authenticator.type == "totp":
        record(None, user, "sign-in", f"Turned two-factor sign-in {'on' if signal is authenticator_added else 'off'}")
