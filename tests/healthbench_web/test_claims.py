import pytest

from healthbench_web.accounts import claims

EMAIL, TENANT = "doctor@example.test", "00000000-0000-0000-0000-000000000001"
ENTRA = "https://login.microsoftonline.com/{}/v2.0"
PINNED, ANY, PERSONAL = map(ENTRA.format, [TENANT, claims.ANY_TENANT, claims.PERSONAL_ACCOUNTS])
OTHER = f"https://sso.example.test/{TENANT}/v2.0"


@pytest.mark.parametrize(
    ("issuer", "id_token", "is_trusted"),
    [
        (OTHER, {"email_verified": True}, True),
        (OTHER, {"email_verified": "true"}, True),
        (OTHER, {"email_verified": "false"}, False),
        (OTHER, {}, False),
        (PINNED, {}, True),
        (PINNED, {"idp": f"https://sts.windows.net/{TENANT}/", "acct": 0}, True),
        (PINNED, {"xms_edov": False}, False),
        (PINNED, {"tid": "another"}, False),
        (PINNED, {"idp": "https://sts.windows.net/another/"}, False),
        (PINNED, {"acct": 1}, False),
        (PINNED, {"idp": "live.com", "xms_edov": True}, True),
        (PERSONAL, {"tid": claims.PERSONAL_ACCOUNTS}, False),
        (ANY, {}, False),
        (ANY, {"tid": claims.ANY_TENANT}, False),
        (ANY, {"email_verified": True}, False),
        (ANY, {"xms_edov": "0"}, False),
        (ANY, {"xms_edov": True}, True),
    ],
)
def test_an_address_is_trusted_only_from_someone_who_answers_for_it(issuer, id_token, is_trusted):
    found = claims.verified_address(issuer, {"email": EMAIL, "tid": TENANT} | id_token, {"email": EMAIL})
    assert found == (EMAIL if is_trusted else "")


def test_a_claim_vouches_only_for_the_address_beside_it():
    unverified = {"email": "victim@example.test"}
    assert claims.verified_address(ANY, {"email": EMAIL, "xms_edov": True}, unverified) == EMAIL
    assert claims.verified_address(OTHER, {"email_verified": True}, unverified) == ""
    assert claims.verified_address(ANY, unverified, unverified | {"xms_edov": True}) == ""
