"""The OpenID Connect provider, from the environment. `settings.py` imports this, so it must not read settings."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

PROVIDER_ID = "sso"


def issuer(environ: Mapping[str, str]) -> str:
    """Without a final slash, since a path is added to it. Tokens are checked against the provider's own spelling."""
    given = environ.get("HEALTHBENCH_OIDC_URL", "").strip().rstrip("/")
    if given and not (given.startswith(("https://", "http://")) and urlsplit(given).hostname):
        raise ImproperlyConfigured("HEALTHBENCH_OIDC_URL must look like https://sso.example.org/realms/hospital")
    return given


def for_allauth(environ: Mapping[str, str]) -> dict[str, Any]:
    """The value of SOCIALACCOUNT_PROVIDERS."""
    if not (url := issuer(environ)):
        return {}
    if not (client_id := environ.get("HEALTHBENCH_OIDC_CLIENT_ID", "").strip()):
        raise ImproperlyConfigured("HEALTHBENCH_OIDC_URL is set, so HEALTHBENCH_OIDC_CLIENT_ID must be too.")
    provider = {
        "provider_id": PROVIDER_ID,
        "name": environ.get("HEALTHBENCH_OIDC_NAME") or "your organisation",
        "client_id": client_id,
        "secret": environ.get("HEALTHBENCH_OIDC_SECRET", ""),
        "settings": {"server_url": url, "oauth_pkce_enabled": True},
    }
    return {"openid_connect": {"APPS": [provider]}}
