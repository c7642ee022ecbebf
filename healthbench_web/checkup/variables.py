"""Variables that would be passed over without a word. One that cannot be read stops every command by itself."""

import os
from collections.abc import Iterator
from difflib import get_close_matches

from django.conf import settings

from healthbench_web.checkup.findings import Finding, Level

PREFIX = "HEALTHBENCH_"
SWITCHES = ("DEBUG", "REQUIRE_2FA")
KNOWN = (
    *SWITCHES,
    "DATA_DIR",
    "DOWNLOAD_URL",
    "MAIL_FROM",
    "MODEL_SERVERS",
    "OIDC_CLIENT_ID",
    "OIDC_NAME",
    "OIDC_SECRET",
    "OIDC_URL",
    "SMTP_URL",
    "TRIAL_SERVERS",
    "URL",
)


def check() -> list[Finding]:
    faults = [Finding(Level.WRONG, fault) for fault in _faults()]
    return faults or [Finding(Level.OK, f"Every {PREFIX} variable is understood.")]


def _faults() -> Iterator[str]:
    given = {name.removeprefix(PREFIX): value for name, value in os.environ.items() if name.startswith(PREFIX)}
    for name, value in sorted(given.items()):
        holds_a_key = f"={PREFIX}{name}" in given.get("MODEL_SERVERS", "")
        if name not in KNOWN and not holds_a_key:
            close = get_close_matches(name, KNOWN, 1)
            remedy = f"Did you mean {PREFIX}{close[0]}?" if close else "Remove it."
            yield f"{PREFIX}{name} is not one of the site's variables. {remedy}"
        elif name in SWITCHES and value not in ("", "0", "1"):
            yield f"{PREFIX}{name} is “{value}”, which leaves it off. Set it to 1 or 0."
    if settings.DEBUG:
        yield f"{PREFIX}DEBUG shows conversations and settings to whoever meets an error. Remove it."
