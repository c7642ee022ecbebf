"""Why work waits that no present physician can be given."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from reviews.core import languages
from reviews.models import Membership


class Cause(Enum):
    LANGUAGE = "language"
    SPECIALTY = "specialty"
    SKIPPED = "skipped"
    # Those who could take it have seen judgments on its response.
    SEEN = "seen"
    TOO_FEW = "too few"


class Stall(NamedTuple):
    cause: Cause
    # The language or the specialty that is lacking, if one is.
    lacking: str
    # Of the cases or the tasks.
    ids: list[int]


def lacking(physicians: Sequence[Membership], language: str, specialty: str, wanted: int) -> tuple[Cause, str] | None:
    """What keeps so many of these physicians from a conversation, if its language or its specialty does."""
    enough = min(wanted, len(physicians))
    if sum(member.covers(language, "") for member in physicians) < enough:
        return Cause.LANGUAGE, language
    if sum(member.covers(language, specialty) for member in physicians) < enough:
        return Cause.SPECIALTY, specialty
    return None


def in_words(lack: tuple[Cause, str]) -> str:
    """The language or the specialty that `lacking` found."""
    cause, what = lack
    return languages.shown_as(what) if cause == Cause.LANGUAGE else what
