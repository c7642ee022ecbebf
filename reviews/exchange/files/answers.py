"""A row of questions and answers, as records."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from reviews.core import records
from reviews.core.records import ConversationRecord, ItemRecord, Place, Record, ResponseRecord
from reviews.datasets import checklists
from reviews.exchange.files import examples, fields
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


class _Judged(fields.Row):
    criterion: CriterionText
    # It comes from a column's or a sheet's title, and so is asked of every response.
    is_shared: bool = False
    scale: ScaleText = ""
    name: ShortName = ""
    points: Points = 0
    category: Name | None = None
    tags: Tags = []
    physician: Name | None = None
    grader: StorableText | None = None
    answer: Answer = None
    column: StorableText = ""
    explanation: StorableText | None = None


class _Response(fields.Row):
    run: StorableText | None
    completion: Completion | None
    completion_id: Name | None
    usage: Json | None


class _Answered(fields.Row):
    prompt_id: Name | None
    prompt: Messages | None
    # Or else its system messages are the run's.
    has_own_system: bool
    example_tags: Tags
    canary: StorableText | None
    response: _Response | None = None
    judged: list[_Judged] = Field(default_factory=list)
    # Its rows are judgments, so that a response which comes again is no further sample.
    is_rated: bool = False


def textless_id(prompt_id: str) -> str:
    """Stands for whichever response a run has to this conversation."""
    return records.default_completion_id(prompt_id, "\0")


def answer_row(value: Any, place: Place) -> Iterator[Record]:
    row = fields.parse(_Answered, _with_last_turn_as_text(value, place), place)
    said = fields.plain(row.prompt or [])
    preamble, messages = (None, said) if row.has_own_system else records.split_preamble(said)
    prompt_id = row.prompt_id or (records.digest(messages) if messages else "")
    if prompt_id:
        yield ConversationRecord(
            place,
            prompt_id,
            messages,
            row.example_tags,
            row.canary or "",
            is_settled=not preamble,
            may_hold_patient_data=bool(messages),
        )
    if row.response is None:
        return
    text, run = row.response.completion, examples.run_name(row.response.run or "")
    default = textless_id(prompt_id) if text is None else records.default_completion_id(prompt_id, text)
    completion_id = row.response.completion_id or default
    if prompt_id:
        stored = None if text is None else records.storable(text)
        yield ResponseRecord(
            place, prompt_id, completion_id, stored, preamble or None, row.response.usage, run, row.is_rated
        )
    for one in row.judged:
        yield ItemRecord(
            place,
            completion_id,
            one.criterion.strip(),
            labels=((one.physician, one.answer),) if one.physician and one.answer is not None else (),
            verdict=None if one.physician else one.answer,
            explanation=one.explanation or "",
            cluster=f"cluster:{one.category.removeprefix('cluster:')}"[:200] if one.category else "",
            prompt_id=prompt_id or None,
            run=run,
            scale=one.scale,
            name=one.name or (checklists.name_after(one.criterion) if one.is_shared else ""),
            grader=examples.run_name(one.grader or ""),
            points=one.points,
            tags=tuple(one.tags),
            column=one.column,
        )


class _Turns(fields.Row):
    completion: Messages


def _with_last_turn_as_text(row: dict[str, Any], place: Place) -> dict[str, Any]:
    """A response that is a message may have parts, or call a tool."""
    response = row.get("response")
    if not (response and isinstance(response["completion"], list)):
        return row
    *_, last = fields.plain(fields.parse(_Turns, response, place).completion)
    return row | {"response": response | {"completion": records.as_text(last)}}
