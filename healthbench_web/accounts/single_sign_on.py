"""OpenID Connect: the provider vouches for an address, and the address must have been invited."""

import logging
import ssl
from typing import Any

from allauth.account.models import EmailAddress
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView, OAuth2LoginView
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from healthbench_web.accounts import claims
from healthbench_web.accounts.provider_settings import PROVIDER_ID
from reviews.core.errors import UserError

logger = logging.getLogger(__name__)
NEEDED = {"issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri"}


class Provider(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def discover(self) -> None:
        """The error is for the operator."""
        try:
            missing = NEEDED.difference(self.openid_config)
        except (OSError, AttributeError) as error:  # the second for JSON that is no object
            raise UserError(f"The provider at HEALTHBENCH_OIDC_URL gave no discovery document: {error}") from None
        if missing:
            raise UserError(f"The discovery document at HEALTHBENCH_OIDC_URL lacks {', '.join(sorted(missing))}.")

    def complete_login(self, request: HttpRequest, app: Any, token: Any, **kwargs: Any) -> Any:
        issuer = self.openid_config["issuer"]
        if claims.ANY_TENANT in issuer:
            tenant = _tenant_of(kwargs["response"].get("id_token", ""))
            self.openid_config["issuer"] = issuer.replace(claims.ANY_TENANT, tenant)
        login = super().complete_login(request, app, token, **kwargs)
        sent = login.account.extra_data
        email = claims.verified_address(issuer, sent.get("id_token", {}), sent["userinfo"])
        login.email_addresses = [EmailAddress(email=email, verified=True, primary=True)] if email else []
        return login


def _tenant_of(id_token: str) -> str:
    import jwt

    try:
        return str(jwt.decode(id_token, options={"verify_signature": False}).get("tid"))
    except jwt.PyJWTError:
        return ""


class InvitedAndVerified(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        user = sociallogin.user
        if not sociallogin.email_addresses:
            logger.warning(
                "Single sign-on gave no verified address. The provider must send email with email_verified or, from "
                "Microsoft Entra ID, with xms_edov."
            )
            raise UserError(_("Your organisation has not verified your email address. Ask for a sign-in link."))
        if not sociallogin.is_existing or user.is_owner or not user.memberships.filter(is_active=True).exists():
            refusal = _("Your address, %(email)s, has not been invited. Ask a project's admin to invite you.")
            raise UserError(refusal % {"email": sociallogin.email_addresses[0].email})
        if sociallogin.state.get("process") == "connect":
            raise UserError(_("An account signs in only by the address that it was invited under."))
        # Or allauth takes the account for a squatter's, and wipes what its holder has set up.
        EmailAddress.objects.update_or_create(user=user, email=user.email, defaults={"verified": True})

    def get_requests_session(self) -> Any:
        """Trust the authorities that this machine does, as mail and model calls do. `requests` has its own list."""
        session, trusted = super().get_requests_session(), ssl.get_default_verify_paths()
        session.verify = trusted.cafile or trusted.capath or True
        return session

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        if cause := kwargs.get("exception") or request.GET.get("error_description") or request.GET.get("error"):
            logger.warning("Single sign-on failed: %.400r", str(cause))
        raise UserError(_("Your organisation did not sign you in. Try again, or ask for a sign-in link."))


def check() -> None:
    """Read the provider's discovery document. Only a sign-in can try the client's id and secret."""
    Provider(None, PROVIDER_ID).discover()


def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    response: HttpResponse = OAuth2LoginView.adapter_view(_reached(request, provider_id))(request)
    return response


def finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    response: HttpResponse = OAuth2CallbackView.adapter_view(_reached(request, provider_id))(request)
    return response


def _reached(request: HttpRequest, provider_id: str) -> Provider:
    if not settings.OIDC_URL or provider_id != PROVIDER_ID:
        raise Http404
    provider = Provider(request, provider_id)
    try:
        provider.discover()
    except UserError as error:
        logger.warning("Single sign-on failed. %s", str(error))
        advice = _("Your organisation's sign-in cannot be reached. Try again, or ask for a sign-in link.")
        raise UserError(advice) from None
    return provider
