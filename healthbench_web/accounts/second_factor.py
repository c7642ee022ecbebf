from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from healthbench_web.headers import View


def required(get_response: View) -> View:
    """Where the operator demands it, someone without an authenticator app can do nothing but set one up."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if (
            settings.REQUIRES_SECOND_FACTOR
            and not request.path.startswith("/accounts/")
            and request.user.is_authenticated
        ):
            from allauth.mfa.utils import is_mfa_enabled

            if not is_mfa_enabled(request.user, ["totp"]):
                is_script = request.headers.get("Accept") == "application/json"
                return HttpResponse(status=401) if is_script else redirect("mfa_activate_totp")
        return get_response(request)

    return middleware
