"""Which parts of a criterion may be folded once they have been read: only those that a sibling has too."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

from reviews.core import markdown

# Paragraphs this much alike could be taken for each other, as "enough context" for "not enough context".
LOOKALIKE = 0.9
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
# Such a paragraph says what makes the answer yes or no, wherever it stands.
_RULE_FOR_ANSWERING = re.compile(
    r"criteria_met|criteri\w+ is (?:not )?met|\bif (?:yes|no|not)\b|\b(?:answer|mark)\W+(?:yes|no|true|false)\b",
    re.IGNORECASE,
)
# Chinese and Japanese put no spaces between words.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")

Words = tuple[str, ...]


@dataclass(frozen=True)
class CriterionText:
    criterion_id: int
    cluster: str
    text: str


@dataclass(frozen=True)
class Passage:
    """One or more paragraphs in a row."""

    text: str
    # The criteria that have it word for word. Empty if it is never to be folded.
    criterion_ids: frozenset[int] = frozenset()
    # Another criterion has nearly the same words, so it must be read again on each response.
    has_lookalike: bool = False

    @property
    def key(self) -> str:
        """The same wherever the same words are."""
        return hashlib.sha256(" ".join(self.text.split()).encode()).hexdigest()[:16]


def of(criterion: CriterionText, others: Iterable[CriterionText]) -> tuple[Passage, ...]:
    """All of its text, in order."""
    if not has_several_paragraphs(criterion.text):
        return (Passage(criterion.text),)
    return _split(criterion, frozenset(other for other in others if _are_siblings(criterion, other)))


def has_several_paragraphs(text: str) -> bool:
    return len(_paragraphs(text)) > 1


def _are_siblings(one: CriterionText, other: CriterionText) -> bool:
    """They share some paragraphs, and are not two wordings of one consensus criterion."""
    if one.cluster and one.cluster == other.cluster:
        return False
    own, theirs = _paragraphs(one.text), _paragraphs(other.text)
    return own != theirs and not own.isdisjoint(theirs)


@lru_cache(maxsize=512)
def _split(criterion: CriterionText, siblings: frozenset[CriterionText]) -> tuple[Passage, ...]:
    own = _paragraphs(criterion.text)
    foreign = {words for sibling in siblings for words in _paragraphs(sibling.text)} - own

    def describe(paragraph: str) -> Passage:
        words = _words(paragraph)
        sharers = {sibling.criterion_id for sibling in siblings if words in _paragraphs(sibling.text)}
        if not sharers:
            return Passage(paragraph)
        has_lookalike = any(_look_alike(words, other) for other in foreign)
        return Passage(paragraph, frozenset({criterion.criterion_id, *sharers}), has_lookalike)

    pieces = [describe(paragraph) for paragraph in markdown.paragraphs(criterion.text)]
    own_places = [place for place, piece in enumerate(pieces) if not piece.criterion_ids]
    if not own_places:  # it differs from its siblings by what it leaves out, which shows only in the whole
        return (Passage(criterion.text),)
    for place in _needed_with(own_places, [piece.text for piece in pieces]):
        pieces[place] = Passage(pieces[place].text)
    runs = groupby(pieces, lambda piece: replace(piece, text=""))
    return tuple(replace(alike, text="\n".join(piece.text for piece in run)) for alike, run in runs)


def _needed_with(own_places: list[int], paragraphs: list[str]) -> set[int]:
    """The places of the paragraphs without which a criterion's own could be misread, however many criteria have them.

    What follows its own words says what comes of them: "If yes, fail" is turned round by "If both steps pass, mark…".
    """
    following = range(own_places[-1] + 1, len(paragraphs))
    stems = (_stem(place, paragraphs) for place in own_places)
    rules = (place for place, paragraph in enumerate(paragraphs) if _RULE_FOR_ANSWERING.search(paragraph))
    return {*following, *rules, *(stem for stem in stems if stem is not None)}


def _stem(place: int, paragraphs: list[str]) -> int | None:
    """The place of the paragraph that leads into this one, or into its list: "The completion should:"."""
    earlier = reversed(range(place))
    if _LIST_ITEM.match(paragraphs[place]):
        return next((before for before in earlier if not _LIST_ITEM.match(paragraphs[before])), None)
    return place - 1 if place and paragraphs[place - 1].rstrip().endswith(":") else None


def _look_alike(one: Words, other: Words) -> bool:
    matcher = SequenceMatcher(None, one, other, autojunk=False)
    return matcher.quick_ratio() >= LOOKALIKE and matcher.ratio() >= LOOKALIKE


@lru_cache(maxsize=1024)
def _paragraphs(text: str) -> frozenset[Words]:
    """Empty for a text of one line, as most criteria are: it has nothing to fold, and is not worth parsing."""
    return frozenset(map(_words, markdown.paragraphs(text))) if "\n" in text.strip() else frozenset()


def _words(text: str) -> Words:
    return tuple(_WORD.findall(text))
