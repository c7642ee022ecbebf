"""A physician's time in words. It is never given in days, which would be read as working days."""

from django.utils.translation import gettext as _


def exactly(seconds: float) -> str:
    if round(seconds) < 60:
        return _("%(seconds)d s") % {"seconds": round(seconds)}
    hours, minutes = divmod(round(seconds / 60), 60)
    in_hours = _("%(hours)d h") % {"hours": hours} if hours else ""
    in_minutes = _("%(minutes)d min") % {"minutes": minutes} if minutes else ""
    return f"{in_hours} {in_minutes}".strip()


def roughly(seconds: float) -> str:
    """For an estimate: to five minutes, and from two hours on to a quarter of an hour."""
    step = 300 if seconds < 7200 else 900
    return exactly(max(round(seconds / step), 1) * step)
