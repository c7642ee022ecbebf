"""Sheets of physicians' labels, as people type them: what is a physician's, and what is a slip."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from reviews.core import scales
from reviews.core.records import Place
from reviews.datasets import names
from reviews.exchange.files.grids import IGNORE, Grid
from reviews.exchange.files.sheet_examples import Rows

# No person goes by these. A sheet's consensus, taken for one more physician, agrees with the rest by construction.
_DERIVED = re.compile(
    r"[ck]onsens|majorit|adjudicat(ed|ion)|ground truth|gold standard|gpt|\bllm\b|共识|模型|консенсус"
)
# A person might go by one of these, beside other words.
_DOUBTFUL = re.compile(
    r"adjudicat\w*|judge\w*|grader|models?|ai|auto|automatic|automated|predict\w*|verdict|o|mini|pro|flash"
    r"|claude|sonnet|opus|haiku|gemini|\w*gemma|llama|mistral|qwen|deepseek|deep|seek|grok|palm|copilot"
    r"|gold|truth|final|agree\w*|reference|overall|total|vote|mean|median|average|resolved|tie\w*|breaker"
)
# With a number, these are also what studies call their physicians.
_RATERS = re.compile(r"(judge|grader) \w+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
# What a spreadsheet makes of a long number, dropping the digits that told two ids apart.
_ROUNDED = re.compile(r"\s*\d([.,]\d+)?[Ee]\+\d+\s*")
# A column is asked about if a physician like the others would be outvoted so seldom by no more than this chance.
MAJORITY_CHANCE = 0.05


def long(rows: Rows) -> Rows:
    for place, row in spelled_alike(rows):
        if "occurrence" not in row and _names_no_person(row.get("physician", "")):
            raise place.refuse(
                f"physician: “{row['physician']}” looks like a consensus or a model, which would inflate agreement. "
                "Remove its rows or, if it is a physician, give them another name."
            )
        yield place, row


def with_whole_ids(rows: Rows) -> Rows:
    for place, row in rows:
        for column in ("completion_id", "prompt_id"):
            if _ROUNDED.fullmatch(row.get(column, "")):
                raise place.refuse(
                    f"{column}: “{row[column]}” is a long number that a spreadsheet has rounded. "
                    "Format the column as text, and enter the ids again."
                )
        yield place, row


def wide(grid: Grid) -> Rows:
    """A column that means nothing else is a physician's, unless there is cause to doubt it."""
    grid.check("label")
    # Untitled columns before the first title hold row numbers, as pandas and R write them.
    start = next(n for n, title in enumerate(grid.titles) if title.strip())
    physicians = {
        n: grid.titles[n].strip() for n, column in enumerate(grid.columns) if column in ("", "label") and n >= start
    }
    named = [name for name in physicians.values() if name]
    if not named or len(set(named)) < len(named):
        raise grid.header.refuse(
            "a sheet of labels needs the columns physician and label, or one column for each physician."
        )
    check_are_physicians(grid, physicians)
    for place, cells in grid.rows():
        row = grid.named(cells)
        for n, label in _labels(place, cells, physicians):
            yield place, row | {"physician": physicians[n], "label": label, "column": physicians[n]}


def check_are_physicians(grid: Grid, physicians: dict[int, str]) -> None:
    """`physicians` has titles by their places."""
    if doubts := _doubts(grid, physicians):
        raise grid.header.refuse(
            f"{'; '.join(doubts)}. Taken for a physician, such a column would inflate agreement. Say what each is: "
            f"{IGNORE} to leave it out, or label if it is one physician's own."
        )


def is_derived(title: str) -> bool:
    """Whether it is beyond doubt a consensus or a model."""
    return bool(_DERIVED.search(" ".join(_words(title))))


def spelled_alike(rows: Rows) -> Rows:
    """A slip in a typed name or id would make one more physician or response. Rows with an occurrence are our own."""
    spellings: dict[str, dict[str, str]] = {"physician": {}, "completion_id": {}, "prompt_id": {}}
    likeness = lru_cache(maxsize=4096)(names.likeness)
    for place, row in rows:
        if "physician" in row and "occurrence" not in row:
            row["physician"] = " ".join(unicodedata.normalize("NFC", row["physician"]).split())
            for column, known in spellings.items():
                if column in row:
                    typed = row[column].strip()
                    like = likeness(typed)
                    # Most ids are their own likeness, and are then held once.
                    first = known.setdefault(typed if like == typed else like, typed)
                    if first != typed:
                        raise place.refuse(
                            f"{column}: “{typed}” is nearly “{first}”. Spell them alike, or further apart."
                        )
        yield place, row


def _labels(place: Place, cells: list[str], physicians: dict[int, str]) -> Iterator[tuple[int, str]]:
    for n, name in physicians.items():
        if not cells[n].strip():
            continue
        if not name:
            raise place.refuse(f"column {n + 1} holds “{cells[n][:40]}”, but has no physician's name above it.")
        yield n, cells[n]


@lru_cache(maxsize=4096)
def _vote(cell: str) -> str:
    """The same for each way of writing one answer."""
    said = scales.spelling(cell)
    return "1" if said in scales.YES else "0" if said in scales.NO else said.removesuffix(".0")


def _words(name: str) -> list[str]:
    """`GoldStandard` and `LLM1` are two each."""
    return [word.casefold() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def _names_no_person(name: str) -> bool:
    """A physician column says whose its rows are, so only a name that is nothing but doubtful words is refused."""
    words = _words(name)
    letters = [word for word in words if not word.isdigit()]
    is_all_doubtful = len("".join(letters)) > 1 and all(map(_DOUBTFUL.fullmatch, letters))
    return bool(_DERIVED.search(" ".join(words)) or (is_all_doubtful and not _RATERS.fullmatch(" ".join(words))))


def _is_doubtful(title: str) -> bool:
    words = _words(title)
    is_o_series = bool(re.match(r"o \d", " ".join(words)))
    return is_o_series or _names_no_person(title) or any(len(w) > 1 and _DOUBTFUL.fullmatch(w) for w in words)


def _doubts(grid: Grid, physicians: dict[int, str]) -> list[str]:
    """Of the columns that nobody has said to be a physician's."""
    guessed = [n for n in physicians if not grid.columns[n]]
    by_title = [n for n in guessed if _is_doubtful(physicians[n])]
    others = {n: name for n, name in physicians.items() if n not in by_title}
    by_values = [n for n in _majorities(grid, others) if n in guessed] if guessed and len(others) > 2 else []
    return [
        *(f"“{physicians[n]}” may be a consensus or a model, by its title" for n in by_title),
        *(f"“{physicians[n]}” always says what most of the others do" for n in by_values),
    ]


def _majorities(grid: Grid, physicians: dict[int, str]) -> list[int]:
    """The columns that are never outvoted, where the others are so often that this is unlikely to be chance."""
    outvoted: set[int] = set()
    chance = dict.fromkeys(physicians, 1.0)
    for place, cells in grid.rows():
        labels = {n: _vote(cell) for n, cell in _labels(place, cells, physicians)}
        votes = Counter(labels.values())
        minority = [n for n, label in labels.items() if votes[label] < max(votes.values())]
        outvoted.update(minority)
        for n in labels:
            chance[n] *= 1 - len(minority) / len(labels)
    return [n for n in physicians if n not in outvoted and chance[n] < MAJORITY_CHANCE]
