"""How a criterion is answered: on ordered, equally spaced levels. Yes/no is the scale of two.

A *level* is a place on the scale, counted from 0, and is what is stored. Its *value* is the number that people see.
"""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from django.utils.translation import gettext as _

from reviews.core.errors import UserError

# So that one key answers.
HIGHEST_VALUE = 10
MAX_WORDS_LENGTH = 200
YES = {"true", "yes", "y", "1", "1.0", "1.00", "1,0", "1,00", "met"}
NO = {"false", "no", "n", "0", "0.0", "0.00", "0,0", "0,00", "not met"}
_RANGE = re.compile(r"(\d{1,9})\s*(?:-|–|—|\.\.|to)\s*(\d{1,9})")
# `4`, `4.0`, or `4 - Good`.
_NUMBERED = re.compile(r"(\d{1,2})(?:[.,]0+)?(?:\s*[-–—:=.)(·]?\s*([^\W\d_].*?)\)?)?")
# `0 = Cold`, in a scale's own list of levels.
_NUMBERED_WORD = re.compile(r"(\d{1,2}) ?[-–—:=.)·] ?([^\W\d_].*)")


@dataclass(frozen=True)
class Scale:
    # Its one spelling, which is empty for yes/no.
    text: str = ""
    lowest: int = 0
    size: int = 2
    # Lowest first, if its levels are worded.
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "yes/no" if self.is_yes_no else self.text

    @property
    def is_yes_no(self) -> bool:
        return not self.text

    @property
    def top(self) -> int:
        return self.size - 1

    @property
    def values(self) -> range:
        return range(self.lowest, self.lowest + self.size)

    @property
    def tolerance(self) -> int:
        """How many levels apart two answers may be without disagreeing. Neighbours on a longer scale are no dispute."""
        return 1 if self.size > 3 else 0

    def disagree(self, first: int, second: int) -> bool:
        return abs(first - second) > self.tolerance

    def shown(self, level: int) -> str:
        if self.is_yes_no:
            return _("Yes") if level else _("No")
        return f"{self.values[level]} · {self.words[level]}" if self.words else str(self.values[level])

    def written(self, level: int) -> str:
        """In a file."""
        if self.is_yes_no:
            return "true" if level else "false"
        return self.words[level] if self.words else str(self.values[level])

    def level_of(self, cell: object) -> int:
        """From a file's word or number for it."""
        said = spelling(cell)
        if said in self._levels:
            return self._levels[said]
        if self.is_yes_no:
            raise ValueError(f"“{str(cell)[:40]}” is not true/false, yes/no, y/n, 1/0 or met/not met")
        number = _NUMBERED.fullmatch(said)
        # Where the words are numbers themselves, a bare number could mean either.
        if number and int(number[1]) in self.values and not any(map(_NUMBERED.fullmatch, self.words)):
            level = int(number[1]) - self.lowest
            if self._levels.get(number[2], level) == level:
                return level
        raise ValueError(f"“{str(cell)[:40]}” is no level of the scale {self.text[:120]}")

    @cached_property
    def _levels(self) -> dict[str, int]:
        if self.is_yes_no:
            return dict.fromkeys(NO, 0) | dict.fromkeys(YES, 1)
        return {spelling(word): level for level, word in enumerate(self.words)}


YES_NO = Scale()


def spelling(cell: object) -> str:
    """Without the case and spacing that typing varies."""
    return " ".join(str(cell).casefold().replace("_", " ").split())


@lru_cache(maxsize=1024)
def parse(written: str) -> Scale:
    """`1-5`, `0-10`, or words with semicolons between, lowest first and valued from 1 or as in `0=Cold`."""
    listed = [" ".join(word.split()) for word in re.split(r"[;\n]", written) if word.strip()]
    lowest, words = _without_numbers(listed, written)
    if [spelling(word) for word in words] in ([], ["yes/no"], ["no/yes"], ["no", "yes"], ["yes", "no"]):
        return YES_NO
    if len(words) == 1 and (ends := _RANGE.fullmatch(words[0])):
        return _numbered(int(ends[1]), int(ends[2]), written)
    if len(words) < 2:
        raise _refusal(written, "Write 1-5, 0-10, or its levels from the lowest up with semicolons between")
    if words[0] in ("0", "1") and words == [str(int(words[0]) + step) for step in range(len(words))]:
        return _numbered(int(words[0]), int(words[-1]), written)
    if lowest + len(words) - 1 > HIGHEST_VALUE or len(words) > HIGHEST_VALUE or max(map(len, words)) > MAX_WORDS_LENGTH:
        raise _refusal(written, f"It may have up to {HIGHEST_VALUE} levels, of {MAX_WORDS_LENGTH} characters each")
    if len(set(map(spelling, words))) < len(words):
        raise _refusal(written, "Two of its levels have the same words")
    is_plain = lowest == 1 and not all(map(_NUMBERED_WORD.fullmatch, words))
    spelled = words if is_plain else [f"{value}={word}" for value, word in enumerate(words, lowest)]
    return Scale(";".join(spelled), lowest, len(words), tuple(words))


def _without_numbers(words: list[str], written: str) -> tuple[int, list[str]]:
    """The lowest value and the levels' words. Numbers that all of them carry are their values."""
    numbered = sorted((int(found[1]), found[2]) for found in map(_NUMBERED_WORD.fullmatch, words) if found)
    if len(numbered) < max(len(words), 2):
        return 1, words
    lowest = numbered[0][0]
    if [value for value, _word in numbered] != list(range(lowest, lowest + len(words))):
        raise _refusal(written, "Its levels' numbers must follow one another")
    return lowest, [word for _value, word in numbered]


def _numbered(lowest: int, highest: int, written: str) -> Scale:
    if not lowest < highest <= HIGHEST_VALUE:
        raise _refusal(written, f"Its numbers must rise, and end at {HIGHEST_VALUE} at most")
    return Scale(f"{lowest}-{highest}", lowest, highest - lowest + 1)


def _refusal(written: str, advice: str) -> UserError:
    return UserError(f"“{written[:60]}” is no scale. {advice}.", about="scale")
