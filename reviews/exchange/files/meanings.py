"""What a column can mean, and what the user has said of a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reviews.core import tags
from reviews.core.errors import UserError
from reviews.exchange.files import grids
from reviews.exchange.files.grids import IGNORE, Namer
from reviews.exchange.files.sheet_examples import TAG


class Meaning(NamedTuple):
    words: str
    explanation: str
    # Other titles that mean it. None if no title does by itself, not even its own name.
    synonyms: Sequence[str] | None = ()


MEANINGS = {
    "prompt": Meaning(
        "The question or conversation",
        "What the person asked, or a chat's messages. If those end with the assistant's, that is the response.",
        ["conversation", "user message", "question", "messages"],
    ),
    "completion": Meaning(
        "A response",
        "What a model answered. Several such columns are one model each, named after their titles.",
        ["response", "assistant message", "answer", "model response", "prompt response"],
    ),
    "run": Meaning("Which model", "The name of the model or version that answered. Each is ranked on its own."),
    "tag": Meaning("A subgroup", "Something to filter and break the results down by, such as the setting.", None),
    "prompt_id": Meaning(
        "Conversation ID", "Tells which rows are about the same question.", ["conversation id", "question id"]
    ),
    "completion_id": Meaning(
        "Response ID", "Tells which rows are about the same response.", ["response id", "answer id"]
    ),
    "criterion": Meaning(
        "Criterion", "What a response is judged on.", ["criteria", "rubric", "rubric item", "criterion text"]
    ),
    "label": Meaning(
        "A physician's label",
        "A yes, a no or a level. Several such columns are one physician each or, beside a column that says which "
        "physician, one criterion each.",
        ["rating"],
    ),
    "physician": Meaning(
        "Which physician",
        "Who gave the row's labels. Reports use a pseudonym.",
        ["physician id", "rater", "rater id", "annotator", "reviewer", "doctor", "clinician"],
    ),
    "verdict": Meaning("One grader's verdicts", "A model's judgments. The grader is named after the title.", None),
    "criteria_met": Meaning(
        "A grader's verdict", "A model's judgments. You name the grader below.", ["criterion met", "met", "verdict"]
    ),
    "explanation": Meaning("The grader's reason", "Shown beside its verdict."),
    "points": Meaning("Points", "What a criterion adds to the score, or takes from it.", ["points possible", "weight"]),
    "scale": Meaning("A criterion's levels", "1-5, or words from the lowest up with semicolons between.", ["levels"]),
    "name": Meaning("A criterion's short name", "What reports call it.", ["short name"]),
    "category": Meaning("Consensus criterion's name", "HealthBench's name for a shared criterion.", ["cluster"]),
    "theme": Meaning("Theme", "The subgroup that reports show first."),
    "axis": Meaning("Axis", "What a criterion tests, such as accuracy. With harm, its lowest level is the best."),
    "tags": Meaning("Tags", "Several subgroups in one cell, each as key:value.", ["example tags"]),
    "language": Meaning("Language", "Physicians get only the languages that they read."),
    "specialty": Meaning("Specialty", "Physicians get only their own specialties."),
    "usage": Meaning("Tokens used", "As a model server reported them."),
    "occurrence": Meaning("Repeat number", "Which of several identical rows this is, from 0."),
    "exported_run": Meaning("Run, where it was exported", "Our own exports have it."),
    "canary": Meaning("Mark against use in training", "It is kept in every export."),
    IGNORE: Meaning("Leave it out", "Nothing of it is stored.", None),
}
BY_TITLE = {
    grids.key(title): column
    for column, meaning in MEANINGS.items()
    if meaning.synonyms is not None
    for title in [column, *meaning.synonyms]
}


@dataclass(frozen=True)
class SheetOptions:
    """What the user has said of a file, where we would not know or would guess wrong."""

    # The column that each of these titles or keys means.
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str = ""
    sheets: Sequence[str] = ()
    # The levels of the criteria that its labels bring.
    scale: str = ""

    def said_of(self) -> Namer:
        """For each title, what the user has said that it means, if anything."""
        if unknown := [column for column in self.columns.values() if column not in [*MEANINGS, ""]]:
            raise UserError(f"“{unknown[0]}” is no column. Choose from: {', '.join(MEANINGS)}.")
        exact = {" ".join(title.split()): column for title, column in self.columns.items()}
        loose = {grids.key(title): column for title, column in exact.items() if grids.key(title)}
        return lambda title: exact.get(" ".join(title.split()), loose.get(grids.key(title), ""))

    def namer(self) -> Namer:
        """What each title means: as it was said, or else by itself."""
        said_of = self.said_of()
        unset = {grids.key(title) for title, column in self.columns.items() if not column}

        def column_of(title: str) -> str:
            column = said_of(title) or ("" if grids.key(title) in unset else BY_TITLE.get(grids.key(title), ""))
            return as_subgroup(title) if column == "tag" else column

        return column_of


AS_DETECTED = SheetOptions()


def from_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Each is `TITLE=MEANING`."""
    return {title: column.strip().lower() for title, _, column in (pair.rpartition("=") for pair in pairs)}


def as_subgroup(title: str) -> str:
    return f"{TAG}{tags.subgroup_key(title) or 'group'}"


def of_column(column: str) -> str:
    """The key in `MEANINGS` of a grid's column."""
    return "tag" if column.startswith(TAG) else column
