class UserError(Exception):
    """A request that cannot be met. The message says what happened, where, and what to do next.

    It names no option or field. `about` is the setting that would mend it, and each door points to its own.
    """

    def __init__(self, message: str, *, about: str = "") -> None:
        super().__init__(message)
        self.about = about


class Conflict(UserError):
    """What a person asked us to act on is no longer what they saw."""


class MustNotBeKept(UserError):
    """A file holds what was erased, so no copy of it may stay."""


def check_unchanged(seen: object, current: object, what: str) -> None:
    """For every form that freezes, publishes or sends something. It posts back what identified that on its page."""
    if seen != current:
        raise Conflict(f"{what} has changed since this page was drawn, so nothing was done. Look at it again.")
