"""Eval files and the reference's `allresults`: a conversation and its rubric, perhaps with a response."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field, ValidationInfo, field_validator

from reviews.core import records
from reviews.core.records import (
    ChecklistRecord,
    ConversationRecord,
    ItemRecord,
    Place,
    Record,
    ResponseRecord,
    RubricLine,
    RubricRecord,
    default_completion_id,
    digest,
    split_preamble,
)
from reviews.datasets import checklists
from reviews.exchange.files import fields
from reviews.exchange.files.fields import (
    Answer,
    Completion,
    CriterionText,
    Json,
    Messages,
    Name,
    Points,
    ScaleText,
    ShortName,
    StorableText,
    Tags,
)
from reviews.models import CANARY_START, Benchmark

MAX_CRITERIA = 1000
RESPONSE_FIELDS = ("completion", "response", "prompt_response")


class Line(fields.Row):
    criterion: CriterionText = Field(validation_alias=AliasChoices("criterion", "criterion_text"))
    points: Points
    tags: Tags = Field(default_factory=list)
    scale: ScaleText = ""
    criteria_met: Answer = None
    explanation: StorableText | None = None
    sheet_row: int = 0

    @field_validator("criteria_met")
    @classmethod
    def _on_its_scale(cls, value: Any, info: ValidationInfo) -> Any:
        return value if isinstance(value, bool) or info.data.get("scale") else fields.label(value)


class ChecklistLine(Line):
    points: Annotated[Points, BeforeValidator(lambda points: points or 0)] = 0
    name: ShortName = ""


class _Example(fields.Row):
    prompt_id: Name | None = Field(None, validation_alias=AliasChoices("prompt_id", "id"))
    # Null stands for the conversation that the project already has under this id.
    prompt: Messages | None = Field(validation_alias=AliasChoices("prompt", AliasPath("conversation", "messages")))
    rubrics: Annotated[list[Line], Field(max_length=MAX_CRITERIA)] = Field(
        validation_alias=AliasChoices("rubrics", "rubric_items")
    )
    checklist: Annotated[list[ChecklistLine], Field(max_length=checklists.MAX_LINES)] = []
    patient_data: bool = False
    example_tags: Tags = []
    canary: StorableText | None = Field(None, validation_alias=AliasChoices("canary", "canary_string"))
    ideal_completions_data: Json | None = None
    completion: Completion | None = Field(None, validation_alias=AliasChoices(*RESPONSE_FIELDS))
    completion_id: Name | None = None
    usage: Json | None = None
    physician_response: StorableText | None = None
    use_case: Name | None = None
    difficulty: Name | None = None
    specialty: Name | None = None
    # Other files use such common keys for anything.
    type: Any = None
    run: Any = None


class _Response(fields.Row):
    prompt_id: Name
    completion: Completion = Field(validation_alias=AliasChoices(*RESPONSE_FIELDS))
    completion_id: Name | None = None
    usage: Json | None = None


def eval_row(value: Any, place: Place) -> Iterator[Record]:
    return _example(value, place, is_settled=True)


def results_row(value: Any, place: Place) -> Iterator[Record]:
    return _example(value, place, is_settled=False)


def response_row(value: Any, place: Place) -> Iterator[Record]:
    row = fields.parse(_Response, value, place)
    completion_id = row.completion_id or default_completion_id(row.prompt_id, row.completion)
    yield ResponseRecord(place, row.prompt_id, completion_id, records.storable(row.completion), usage=row.usage)


def _example(value: Any, place: Place, *, is_settled: bool) -> Iterator[Record]:
    row = fields.parse(_Example, value, place)
    prompt = fields.plain(row.prompt or [])
    preamble, messages = (None, prompt) if is_settled else split_preamble(prompt)
    prompt_id = row.prompt_id or digest(split_preamble(prompt)[1])
    described = {"use_case": row.use_case, "difficulty": row.difficulty, "specialty": row.specialty}
    if row.use_case and isinstance(row.type, str):
        described["type"] = records.storable(row.type.strip()[:190])
    tags = [*dict.fromkeys(row.example_tags + [f"{k}:{v}" for k, v in described.items() if v])]
    ideal = row.ideal_completions_data
    if row.physician_response:
        ideal = {"ideal_completion": row.physician_response, "ideal_completions_group": "Professional"}
    yield ConversationRecord(place, prompt_id, messages, tags, row.canary or "", ideal, is_settled, row.patient_data)
    lines = tuple(RubricLine(line.criterion, line.points, tuple(line.tags), line.scale) for line in row.rubrics)
    sheet_rows = tuple(line.sheet_row for line in row.rubrics if line.sheet_row)
    yield RubricRecord(place, prompt_id, lines, _benchmark(row.canary or "", tags, value), sheet_rows)
    on_checklist = [ChecklistRecord(place, _as_checklist_line(line)) for line in row.checklist]
    yield from on_checklist
    if row.completion is None:
        if not is_settled:
            raise place.refuse("completion: is missing.")
        return
    completion_id = row.completion_id or default_completion_id(prompt_id, row.completion)
    run = run_name(row.run) if isinstance(row.run, str) else None
    yield ResponseRecord(place, prompt_id, completion_id, records.storable(row.completion), preamble, row.usage, run)
    # Items without a verdict are kept too, so that those after them match in order.
    short_names = [""] * len(row.rubrics) + [one.line.name for one in on_checklist]
    for line, name in zip([*row.rubrics, *row.checklist], short_names, strict=True):
        why = line.explanation or ""
        yield ItemRecord(place, completion_id, line.criterion, (), line.criteria_met, why, run=run, name=name)


def run_name(written: str) -> str | None:
    """`@` is kept for versions."""
    return " ".join(records.storable(written).replace("@", "-").split())[:100] or None


def checklist_row(value: Any, place: Place) -> Iterator[Record]:
    line = _as_checklist_line(fields.parse(ChecklistLine, value, place))
    yield ChecklistRecord(place, line if line.tags else checklists.with_harm_guessed(line))


def _as_checklist_line(line: ChecklistLine) -> RubricLine:
    name = line.name or checklists.name_after(line.criterion)
    return RubricLine(line.criterion, line.points, tuple(line.tags), line.scale, name)


def _benchmark(canary: str, tags: list[str], given: dict[str, Any]) -> str:
    """Both share one canary. Professional's rows have their own name for it, and our exports of them a use case."""
    if not canary.strip().startswith(CANARY_START):
        return ""
    is_professional = "canary_string" in given or any(tag.startswith("use_case:") for tag in tags)
    return Benchmark.PROFESSIONAL.value if is_professional else Benchmark.HEALTHBENCH.value
