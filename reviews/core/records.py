"""What any file comes down to. Each format's module turns its rows into these."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

import orjson

from reviews.core.errors import UserError

# The tag of a criterion that describes a harm: on it, the lowest level is the best.
HARM = "axis:harm"


class Message(TypedDict):
    role: str
    content: str
    # Each a data URL or, in what is stored, a reference to one: see `reviews.core.images`.
    images: NotRequired[list[str]]
    # As in the Chat Completions API: the tools that an assistant calls, and the call that a tool's message answers.
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


def as_text(message: Message) -> str:
    """What it says, followed by the tools that it calls."""
    functions = (call["function"] for call in message.get("tool_calls", ()))
    calls = [f"Calls the tool {function['name']} with {function['arguments']}" for function in functions]
    return "\n\n".join(filter(None, [message["content"], *calls]))


def storable(text: str) -> str:
    """Replace NUL and half of a surrogate pair, which databases refuse."""
    return whole_characters(text.replace("\0", "\ufffd"))


def whole_characters(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


class Place(NamedTuple):
    file: str
    unit: str
    number: int
    # Of a workbook that is read from several.
    sheet: str = ""

    @property
    def is_in_sheet(self) -> bool:
        return self.unit == "row"

    @property
    def within_file(self) -> str:
        return f"sheet “{self.sheet}”, {self.unit} {self.number}" if self.sheet else f"{self.unit} {self.number}"

    def refuse(self, cause: str, *, about: str = "") -> UserError:
        return UserError(f"{self.file}, {self.within_file}: {cause}", about=about)


@dataclass(slots=True)
class ConversationRecord:
    place: Place
    prompt_id: str
    messages: list[Message]
    tags: list[str]
    canary: str = ""
    ideal: dict[str, Any] | None = None
    # False if the file cannot tell the conversation's system messages from the run's.
    is_settled: bool = True
    may_hold_patient_data: bool = False


class RubricLine(NamedTuple):
    criterion: str
    points: float
    tags: tuple[str, ...]
    # Empty for yes/no.
    scale: str = ""
    # In a checklist, its short name.
    name: str = ""

    @property
    def is_harm(self) -> bool:
        return HARM in self.tags or self.points < 0


@dataclass(slots=True)
class RubricRecord:
    place: Place
    prompt_id: str
    lines: tuple[RubricLine, ...]
    # A `Benchmark`, if its row is one of that benchmark's.
    benchmark: str = ""
    # In a sheet, the row of each line.
    rows: tuple[int, ...] = ()

    def digest(self) -> str:
        return digest(
            [(line.criterion, line.points, sorted(line.tags), *filter(None, [line.scale])) for line in self.lines]
        )


@dataclass(slots=True)
class ChecklistRecord:
    place: Place
    line: RubricLine


@dataclass(slots=True)
class ResponseRecord:
    place: Place
    prompt_id: str
    completion_id: str
    # None if the file has only judgments of it.
    text: str | None
    preamble: list[Message] | None = None
    usage: dict[str, Any] | None = None
    # If its row names the system that answered.
    run: str | None = None
    # Its row is a judgment of it, so the same response in another row is no further sample.
    is_restated: bool = False


# A judgment as a file has it. Which level it is depends on its criterion's scale, which the project may know.
Answer = bool | str


@dataclass(slots=True)
class ItemRecord:
    """A criterion on a response, with what physicians or a grader made of it."""

    place: Place
    completion_id: str
    criterion: str
    labels: tuple[tuple[str, Answer], ...] = ()
    verdict: Answer | None = None
    explanation: str = ""
    cluster: str = ""
    prompt_id: str | None = None
    response_text: str | None = None
    # Our exports give these two where the id and the text alone would be ambiguous.
    occurrence: int | None = None
    run: str | None = None
    # Its run where it was exported, which it takes here too unless another is named.
    exported_run: str | None = None
    # The criterion's levels and short name, should it be new to the project.
    scale: str = ""
    name: str = ""
    # If the verdict's column names who gave it.
    grader: str | None = None
    # Of its line, should the conversation have no rubric yet.
    points: float = 0
    tags: tuple[str, ...] = ()
    # The title of the column that holds it, where that is a rater's or a criterion's name.
    column: str = ""


@dataclass(slots=True)
class VariantRecord:
    place: Place
    # The original's.
    prompt_id: str
    kind: str
    messages: list[Message]
    language: str


Record = ConversationRecord | RubricRecord | ChecklistRecord | ResponseRecord | ItemRecord | VariantRecord


def digest(value: object) -> str:
    return hashlib.blake2b(orjson.dumps(value), digest_size=16).hexdigest()


def default_completion_id(prompt_id: str, text: str) -> str:
    return hashlib.sha256(f"{prompt_id}{text}".encode(errors="replace")).hexdigest()


def all_said(messages: list[Message]) -> str:
    """The text that a search of a conversation reads."""
    return " ".join(turn["content"] for turn in messages)


def split_preamble(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """The leading system messages, and the rest."""
    count = next((i for i, m in enumerate(messages) if m["role"] not in ("system", "developer")), 0)
    return messages[:count], messages[count:]


def as_prompted(messages: list[Message], preamble: list[Message] | None) -> list[Message]:
    """The conversation as the responding model saw it."""
    return messages if preamble is None else preamble + split_preamble(messages)[1]
