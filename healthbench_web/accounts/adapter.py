from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest


class InvitationOnly(DefaultAccountAdapter):  # type: ignore[misc]
    """Single sign-on asks this too, so it admits only those who have been invited."""

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False
