"""The line on the physician's screen that says how far they are, such as "12 of 40 · due 16 Jan"."""

from collections.abc import Collection
from datetime import date

from django.utils import dateformat, timezone
from django.utils.translation import gettext as _

from reviews.models import Membership, Study
from reviews.studies import progress, shares


def coming(member: Membership, study: Study, uncounted: Collection[int] = ()) -> list[str]:
    """The line without the `uncounted` assignments, and then as each of them, and one more, is submitted.

    A response is fetched before those ahead of it are submitted, so the screen picks the line that is true.
    """
    finished = progress.finished(study).filter(rater=member.rater_id)
    done = finished.exclude(pk__in=uncounted).count()
    target = shares.recent_target(member, study)
    due = shares.due(member, study)
    return [line(shares.Share(study, done + more, target, due)) for more in range(len(uncounted) + 2)]


def line(share: shares.Share) -> str:
    if not share.target:
        count = _("%(done)d done")
    elif share.done > share.target:
        count = _("%(done)d done, %(target)d asked")
    else:
        count = _("%(done)d of %(target)d")
    count %= {"done": share.done, "target": share.target}
    return f"{count} · {_due(share.due)}" if share.due else count


def _due(day: date) -> str:
    today = timezone.localdate()
    # With its year only where that could be mistaken.
    shown = dateformat.format(day, "j M" if abs(day - today).days < 180 else "j M Y")
    return (_("was due %(day)s") if day < today else _("due %(day)s")) % {"day": shown}
