"""A table as its authors keep it: questions, a model's answers or several models', and perhaps judgments of them."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from reviews.core.records import Place
from reviews.datasets import names
from reviews.exchange.files import grids, guesses, label_sheets, sheet_examples
from reviews.exchange.files.grids import Grid, SheetsToChoose
from reviews.exchange.files.guesses import Sample
from reviews.exchange.files.meanings import SheetOptions
from reviews.exchange.files.sheet_examples import TAG, Rows

NAMING = ("prompt_id", "prompt", "completion_id")
# These mean something only beside a criterion. In a log they are titles like any other.
OF_CRITERIA = ("category", "axis", "name", "scale", "points", "occurrence", "criteria_met", "explanation")
ASSISTANT = {"assistant", "gpt", "ai", "bot", "model"}


@dataclass(frozen=True)
class Layout:
    """With every column's meaning settled."""

    grid: Grid
    # What each of several sheets stands for: "criterion", "physician" or "run". Otherwise empty.
    sheet_is: str
    # The subgroups' columns that are about criteria, not conversations.
    of_criteria: set[str]
    # By run, the system messages with which all its conversations start.
    preambles: dict[str, list[Any]]

    def places(self, *columns: str) -> list[int]:
        return [n for n, column in enumerate(self.grid.columns) if column in columns]

    def has(self, column: str) -> bool:
        return column in self.grid.columns or self.sheet_is == column

    @property
    def labels_are_criteria(self) -> bool:
        titles = [self.grid.titles[n] for n in self.places("label")]
        return self.has("physician") and not self.has("criterion") and not all(map(guesses.is_plain_label, titles))


def lay_out(grid: Grid, options: SheetOptions) -> Layout | None:
    """None if nothing in it names a conversation or a response."""
    grid.check("label", "completion", "verdict")
    sample = guesses.texts_and_names(Sample.of(grid))
    if not any(map(sample.meaning, NAMING)):
        return None
    sample = _with_labels(_without_idle_meanings(sample, options), options)
    sample = guesses.subgroups(sample, options)
    layout = Layout(sample.grid, _sheet_is(sample, options), guesses.of_criteria(sample), _preambles(sample))
    _check(layout)
    return layout


def _without_idle_meanings(sample: Sample, options: SheetOptions) -> Sample:
    """A log's Category is a subgroup, and its Rating is the user's own, with no physician or criterion to it."""
    said_of, grid = options.said_of(), sample.grid
    if sample.meaning("criterion"):
        return sample
    is_rated = sample.meaning("physician") or len(grid.sheets) > 1
    idle = [*OF_CRITERIA, *([] if is_rated else ["label"])]
    return sample.with_columns(
        {n: "" for n, column in enumerate(grid.columns) if column in idle and not said_of(grid.titles[n])}
    )


def _with_labels(sample: Sample, options: SheetOptions) -> Sample:
    grid, guessed = sample.grid, guesses.labels(sample, options)
    titles = {n: grid.titles[n].strip() for n in sorted([*sample.meaning("label"), *guessed])}
    if titles and len(sample.meaning("completion")) > 1:
        raise grid.header.refuse(
            f"“{next(iter(titles.values()))}” holds labels, but each row has several responses. Give each response "
            "a row of its own, with columns for its model and its physician, or set the labels' columns to ignore."
        )
    if not (sample.meaning("physician") or _sheets_are_physicians(grid)):
        is_named = sample.meaning("criterion") or len(grid.sheets) > 1
        if not is_named and (unsure := [titles[n] for n in guessed if not guesses.is_rater(titles[n])]):
            raise grid.header.refuse(
                f"is “{unsure[0]}” a physician or a criterion? If a physician, set it to label. If a criterion, add a "
                "column that says which physician gave each row. If neither, set it to tag or ignore."
            )
        if any(map(guesses.is_plain_label, titles.values())):
            raise grid.header.refuse("a sheet of labels also needs the column physician.")
        label_sheets.check_are_physicians(grid, titles)
    elif not titles:
        return sample.with_columns(dict.fromkeys(sample.meaning("physician"), ""))
    return sample.with_columns(dict.fromkeys(guessed, "label"))


def _sheets_are_physicians(grid: Grid) -> bool:
    return len(grid.sheets) > 1 and all(map(guesses.is_rater, grid.sheets))


def _sheet_is(sample: Sample, options: SheetOptions) -> str:
    grid = sample.grid
    if len(grid.sheets) < 2:
        return ""
    if sample.meaning("label") and _sheets_are_physicians(grid) and not sample.meaning("physician"):
        return "physician"
    is_one_each = not sample.meaning("physician") or len(sample.meaning("label")) == 1
    if sample.meaning("label") and is_one_each and not sample.meaning("criterion"):
        return "criterion"
    if not options.sheets:
        message = f"{grid.header.file} has data on several sheets ({', '.join(grid.sheets)}). Choose which to read."
        raise SheetsToChoose(message, grid.every_sheet)
    return "run" if len(sample.meaning("completion")) == 1 and not sample.meaning("run") else ""


def _preambles(sample: Sample) -> dict[str, list[Any]]:
    """A system message that all of a run's conversations share is the run's, so two prompts can be compared."""
    starts, asked = defaultdict(set), defaultdict(set)
    for cells in sample.rows if sample.meaning("prompt") else ():
        row = sample.grid.named(cells)
        messages = sheet_examples.as_list(row.get("prompt", "")) or []
        starts[row.get("run", "")].add(json.dumps(_system_messages(messages)))
        asked[row.get("run", "")].add(row.get("prompt"))
    return {run: json.loads(own.pop()) for run, own in starts.items() if len(own) == 1 and len(asked[run]) > 1}


def _system_messages(messages: list[Any]) -> list[Any]:
    count = next((n for n, one in enumerate(messages) if _role(one) not in ("system", "developer")), 0)
    return messages[:count]


def _role(message: Any) -> str:
    return str(message.get("role") or message.get("from")).lower() if isinstance(message, dict) else ""


def _check(layout: Layout) -> None:
    refuse, judged = layout.grid.header.refuse, layout.places("label", "verdict", "criteria_met")
    for column in ("completion", "label", "verdict"):
        titles = Counter(layout.grid.titles[n].strip() for n in layout.places(column))
        if twice := [title for title, count in titles.items() if count > 1]:
            raise refuse(f"two columns are titled “{twice[0]}”. Name each after what tells them apart.")
    if len(layout.places("completion")) > 1 and (judged or layout.has("run") or layout.has("completion_id")):
        raise refuse("with several columns of responses, a row cannot also have one run, one response ID or labels.")
    if layout.has("physician") and layout.has("criterion") and len(layout.places("label")) > 1:
        raise refuse("each row names its physician and its criterion, so only one column can hold the label.")
    if layout.labels_are_criteria and len(layout.places("label")) > 1 and len(judged) > len(layout.places("label")):
        raise refuse("its labels are on several criteria, and nothing says which of them the verdicts are on.")
    if layout.has("criterion") and not judged and not layout.has("completion"):
        raise refuse("a sheet of rubrics also needs the column points.")
    if not (layout.has("prompt") or layout.has("prompt_id")) and (
        not judged or any(c.startswith(TAG) for c in layout.grid.columns)
    ):
        raise refuse("it also needs the column prompt or prompt_id.")
    if not (judged or layout.has("prompt") or layout.has("completion")):
        raise refuse("it has no conversations, responses or labels. Say what its columns mean.")


def rows(layout: Layout) -> Rows:
    """In the shape that `answers.answer_row` takes."""
    reader = _Reader(layout)
    for place, row in label_sheets.long(label_sheets.with_whole_ids(reader.named_rows())):
        yield from reader.answers(place, row)


def _conversation_key(row: dict[str, str]) -> str:
    return (row.get("prompt_id") or guesses.without_images(row.get("prompt", ""))).strip()


class _Reader:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.titles = layout, [title.strip() for title in layout.grid.titles]
        self.completions, self.labels = layout.places("completion"), layout.places("label")
        self.verdicts = layout.places("verdict", "criteria_met")
        self.is_judged = bool(self.labels or self.verdicts) or layout.has("criterion")
        self.labels_are_criteria = layout.labels_are_criteria
        self.continues = layout.has("criterion") or layout.has("physician")
        self.may_lack_conversation = self.continues or layout.has("run")
        self.subgroups: dict[tuple[str, str], str] = {}
        self.spellings: dict[tuple[str, ...], str] = {}
        # The last text that each conversation, run and response ID had.
        self.texts: dict[tuple[str, ...], str] = {}

    def named_rows(self) -> Rows:
        """Each with its `cells` too. Empty cells for the conversation and the response continue the row above."""
        grid, above = self.layout.grid, dict[str, str]()
        for place, cells in grid.rows():
            row = grid.named(cells) | ({self.layout.sheet_is: place.sheet} if self.layout.sheet_is else {})
            if not row.keys() & set(NAMING) and not (self.may_lack_conversation and above):
                raise place.refuse("it names no conversation.")
            if not row.keys() & set(NAMING):
                kept = NAMING[:2] if row.keys() & {"run", "completion"} else (*NAMING, "run", "completion")
                row = {column: above[column] for column in kept if column in above} | row
            if "run" not in row and self.layout.has("run") and (self.is_judged or "completion" in row):
                raise place.refuse("it does not say which model answered.")
            above = self._as_first_written(row)
            yield place, above | {"cells": cells}

    def _as_first_written(self, row: dict[str, str]) -> dict[str, str]:
        """Rows that repeat a text vary its spacing, or leave it out. Neither makes another conversation or response."""
        if "prompt" in row and not guesses.IMAGE_DATA.search(row["prompt"]):  # no person typed that
            row = row | {"prompt": self._first_spelling(row["prompt"], row.get("prompt_id", ""))}
        if not self.is_judged:
            return row
        conversation = _conversation_key(row)
        response = conversation, row.get("run", "").strip(), row.get("completion_id", "").strip()
        if "completion" in row:
            self.texts[response] = self._first_spelling(row["completion"], *response)
        return row | {"completion": self.texts[response]} if response in self.texts else row

    def _first_spelling(self, text: str, *of: str) -> str:
        plain = " ".join(unicodedata.normalize("NFC", text).split())
        return self.spellings.setdefault((*of, plain), text)

    def answers(self, place: Place, row: dict[str, Any]) -> Rows:
        prompt = sheet_examples.conversation_in(row["prompt"], place) if "prompt" in row else None
        texts = self._responses(row)
        if isinstance(prompt, list):
            prompt, last = self._as_chat(prompt, texts)
            texts = texts or ({row.get("run"): last} if last else {})
        shared = {
            "prompt_id": row.get("prompt_id"),
            "prompt": prompt.strip() if isinstance(prompt, str) else prompt,
            "has_own_system": not isinstance(prompt, list)
            or _system_messages(prompt) != self.layout.preambles.get(row.get("run", "")),
            "example_tags": self._subgroups(place, row),
            "canary": row.get("canary"),
        }
        judged = list(self._judged(place, row))
        if not texts and judged:
            texts = {row.get("run"): "" if self.completions else None}
        for run, text in texts.items():
            response = {
                "run": run,
                "completion": text,
                "completion_id": row.get("completion_id"),
                "usage": sheet_examples.usage_in(row),
            }
            yield place, shared | {"response": response, "judged": judged, "is_rated": self.is_judged}
        if not texts:
            yield place, shared

    def _responses(self, row: dict[str, Any]) -> dict[str | None, Any]:
        """By run."""
        cells: dict[str | None, str]
        if len(self.completions) > 1:
            cells = {self.titles[n]: row["cells"][n] for n in self.completions if row["cells"][n].strip()}
        else:
            cells = {row.get("run"): row["completion"]} if "completion" in row else {}
        return {run: sheet_examples.with_response({"completion": cell})["completion"] for run, cell in cells.items()}

    def _as_chat(self, messages: list[Any], texts: dict[str | None, Any]) -> tuple[list[Any], list[Any]]:
        """The conversation, and the assistant's last message if that is a response."""
        spoken = {"human": "user"} | dict.fromkeys(ASSISTANT, "assistant")
        messages = [one | {"role": spoken[_role(one)]} if _role(one) in spoken else one for one in messages]
        ends_with_answer = len(messages) > 1 and _role(messages[-1]) == "assistant"
        if ends_with_answer and (not texts or messages[-1].get("content") in texts.values()):
            return messages[:-1], messages[-1:]
        return messages, []

    def _subgroups(self, place: Place, row: dict[str, Any]) -> list[str]:
        own = {column: cell for column, cell in row.items() if column not in self.layout.of_criteria}
        found, conversation = sheet_examples.subgroups_in(own), _conversation_key(row)
        for n, tag in enumerate(found):
            key = tag.partition(":")[0]
            # `Patient` and `patient` are one subgroup, in its first spelling.
            found[n] = self.subgroups.setdefault(("", names.likeness(tag)), tag)
            if (earlier := self.subgroups.setdefault((conversation, key), found[n])) != found[n]:
                raise place.refuse(
                    f"this conversation is in the subgroup “{found[n]}” here, and in “{earlier}” further up. "
                    f"Mend one, give the two their own IDs, or set that column to {grids.IGNORE}."
                )
        return found + (sheet_examples.tags_in(row) if "tags" in row and not self.layout.has("criterion") else [])

    def _judged(self, place: Place, row: dict[str, Any]) -> Iterator[dict[str, Any]]:
        cells, about = row["cells"], self._criterion(row)
        for n in self.labels:
            if cells[n].strip():
                if self.layout.has("physician") and "physician" not in row:
                    raise place.refuse("physician: is missing.")
                own = {"criterion": self.titles[n], "is_shared": True} if self.labels_are_criteria else about
                yield own | {
                    "physician": row.get("physician", self.titles[n]),
                    "answer": cells[n],
                    "column": self.titles[n],
                }
        for n in self.verdicts:
            if cells[n].strip():
                grader = self.titles[n] if self.layout.grid.columns[n] == "verdict" else None
                own = (
                    {"criterion": self.titles[self.labels[0]], "is_shared": True} if self.labels_are_criteria else about
                )
                yield own | {
                    "grader": grader,
                    "answer": cells[n],
                    "column": self.titles[n],
                    "explanation": row.get("explanation"),
                }
        if "criterion" in row and not any(cells[n].strip() for n in [*self.labels, *self.verdicts]):
            yield about

    def _criterion(self, row: dict[str, Any]) -> dict[str, Any]:
        """That of its column, or else of its sheet or file."""
        if "criterion" not in self.layout.grid.columns:
            grid = self.layout.grid
            only = (
                grid.sheets[0]
                if len(grid.sheets) == 1 and grids.key(grid.sheets[0]) != "sheet1"
                else PurePath(grid.header.file).stem
            )
            return {"criterion": row.get("criterion", only).strip(), "is_shared": True}
        own = sheet_examples.subgroups_in({column: row[column] for column in self.layout.of_criteria if column in row})
        told = {column: row[column] for column in ("criterion", "scale", "name", "points", "category") if column in row}
        return told | {"tags": own + sheet_examples.tags_in(row)}
