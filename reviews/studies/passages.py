"""Which parts of a criterion may be folded once they have been read: only those that a sibling has too."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

from reviews.core import markdown

# Paragraphs this much alike could be taken for each other, as "enough context" for "not enough context".
LOOKALIKE = 0.9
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

    def shared_by(paragraph: str) -> frozenset[int]:
        words = _words(paragraph)
        sharers = {sibling.criterion_id for sibling in siblings if words in _paragraphs(sibling.text)}
        if not sharers or any(_look_alike(words, other) for other in foreign):
            return frozenset()
        return frozenset({criterion.criterion_id, *sharers})

    runs = groupby(markdown.paragraphs(criterion.text), shared_by)
    passages = tuple(Passage("\n".join(run), criterion_ids) for criterion_ids, run in runs)
    # With no words of its own, it differs from its siblings by what it leaves out, which shows only in the whole.
    return (Passage(criterion.text),) if all(passage.criterion_ids for passage in passages) else passages


def _look_alike(one: Words, other: Words) -> bool:
    matcher = SequenceMatcher(None, one, other, autojunk=False)
    return matcher.quick_ratio() >= LOOKALIKE and matcher.ratio() >= LOOKALIKE


@lru_cache(maxsize=1024)
def _paragraphs(text: str) -> frozenset[Words]:
    """Empty for a text of one line, as most criteria are: it has nothing to fold, and is not worth parsing."""
    return frozenset(map(_words, markdown.paragraphs(text))) if "\n" in text.strip() else frozenset()


def _words(text: str) -> Words:
    return tuple(_WORD.findall(text))
