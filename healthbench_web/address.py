"""The address under which people reach this site, for the links that commands print."""

from django.conf import settings


def remember(url: str) -> None:
    (settings.DATA_DIR / "address").write_text(url)


def absolute(path: str) -> str:
    last_served = settings.DATA_DIR / "address"
    local = last_served.read_text() if last_served.exists() else "http://127.0.0.1:8000"
    return f"{settings.PUBLIC_URL or local}{path}"
