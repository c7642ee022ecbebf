from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest
from django.urls import reverse

from healthbench_web import mail
from healthbench_web.accounts import second_factor


class InvitationOnly(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_reauthentication_required(self, *, app: str) -> bool:
        """Not of someone who has only ever had a link, and so has nothing to prove themselves with."""
        return bool(
            super().is_reauthentication_required(app=app)
            and self.get_reauthentication_methods(self.request.user)
            and not second_factor.was_just_set_up(self.request)
        )

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("home")

    def send_mail(self, *args: Any, **kwargs: Any) -> None:
        """An error page would tell a stranger which addresses have accounts."""
        try:
            super().send_mail(*args, **kwargs)
        except OSError as error:
            mail.log_failure(error)
