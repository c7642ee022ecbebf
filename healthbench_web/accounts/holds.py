"""An admin who kept someone's link must not follow them into another project.

With that link the admin may have opened a session, set a password, or kept a second link. So the new project stays
closed to the account until its person confirms it, which ends all three. Nothing changes in their other projects before
then. A token opens one project only and a second factor opens nothing alone, so both stay.
"""

from datetime import datetime

from django.db import transaction

from healthbench_web.accounts.models import User
from reviews.models import Project
from reviews.people import audit


def is_in_doubt(user: User) -> bool:
    """Whether a project's admin may have a way into the account."""
    return not user.is_verified or user.holds.exists()


def admit(user: User, project: Project) -> bool:
    """Inside the transaction that adds an account that is in doubt, and gives it a new link. Says if a link ended."""
    ended, _by_table = user.links.all().delete()
    # Otherwise those links were the only way in.
    if user.last_login or user.has_usable_password():
        user.holds.create(project=project)
    user.is_verified = True
    user.save(update_fields=["is_verified"])
    return ended > 0


def may_confirm(user: User, proved_at: datetime | None) -> bool:
    """Only a link that was made after every hold can have been opened after them."""
    return proved_at is not None and not user.holds.filter(created__gte=proved_at).exists()


@transaction.atomic
def confirm(user: User, password: str | None) -> None:
    """`password` is their present one. Either way its hash changes, which ends every session that is not told of it."""
    user.set_password(password)
    user.save(update_fields=["password"])
    user.holds.all().delete()
    removal = "" if password else ", which now has no password"
    audit.record_for_account(user, f"Confirmed their account for a new project{removal}")
