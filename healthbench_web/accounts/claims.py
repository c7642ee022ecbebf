"""Which address an OpenID Connect provider vouches for."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

Claims = Mapping[str, Any]

# Stands in Microsoft Entra ID's issuer where people of any organisation may sign in.
ANY_TENANT = "{tenantid}"
ENTRA_HOSTS = (
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
    "sts.windows.net",
)
# Anyone may make an account in this tenant.
PERSONAL_ACCOUNTS = "9188040d-6c67-4c5b-b112-36a304b66dad"


def verified_address(issuer: str, id_token: Claims, userinfo: Claims) -> str:
    """Empty if there is none. `issuer` is as the provider's discovery document gives it."""
    if _is_true(id_token.get("xms_edov")):
        return _address(id_token)
    # Whoever runs a tenant can give its people any address, and anyone can run one.
    if ANY_TENANT in issuer:
        return ""
    for claims in userinfo, id_token:
        if _address(claims) and "email_verified" in claims:
            return _address(claims) if _is_true(claims["email_verified"]) else ""
    if "xms_edov" not in id_token and _is_of_pinned_tenant(issuer, id_token):
        return _address(id_token)
    return ""


def _is_of_pinned_tenant(issuer: str, id_token: Claims) -> bool:
    """Then the operator's own organisation gave them their address. A guest's was given elsewhere."""
    url = urlsplit(issuer)
    tenant = url.path.strip("/").partition("/")[0]
    if url.hostname not in ENTRA_HOSTS or tenant == PERSONAL_ACCOUNTS or id_token.get("tid") != tenant:
        return False
    is_at_home = id_token.get("idp", issuer) in (issuer, f"https://sts.windows.net/{tenant}/")
    return is_at_home and not _is_true(id_token.get("acct"))


def _address(claims: Claims) -> str:
    return str(claims.get("email") or "")


def _is_true(value: object) -> bool:
    """Some providers send their booleans as text."""
    return str(value).lower() in ("true", "1")
