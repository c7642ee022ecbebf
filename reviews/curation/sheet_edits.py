"""A dataset's rubrics as a sheet, and an edited sheet as changes to them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import orjson
from django.db import transaction

from reviews import bulk, tags
from reviews.curation import editing, rubrics, versions
from reviews.errors import Refusal
from reviews.files import sheets
from reviews.files.contents import Contents
from reviews.files.records import RubricLine, digest
from reviews.importing import conversations
from reviews.models import Conversation, Dataset, Membership, Message, Project

COLUMNS = ["prompt_id", "prompt", "theme", "criterion", "points", "axis", "tags", "canary"]
MAX_CELL = 32_000  # Excel cuts a longer one


@dataclass(frozen=True)
class Planned:
    prompt_id: str
    # None if the dataset does not have the conversation yet.
    base_id: int | None
    lines: list[RubricLine]
    changes: list[editing.Change]


def export(dataset: Dataset) -> Iterator[str]:
    return sheets.write(COLUMNS, _rows(dataset))


def _rows(dataset: Dataset) -> Iterator[list[object]]:
    for chunk in bulk.chunks(dataset.entries.order_by("pk").values_list("conversation", "rubric"), 500):
        stored, lines = (
            Conversation.objects.in_bulk([c for c, _ in chunk]),
            rubrics.lines_by_rubric([r for _, r in chunk]),
        )
        for pk, rubric in chunk:
            one = stored[pk]
            for n, line in enumerate(lines[rubric]):
                # Every row names its conversation, so that sorting the sheet cannot move a criterion to another.
                about = [one.prompt_id, "" if n else _cell(one.messages), "" if n else tags.first(one.tags, "theme")]
                others = "; ".join(tag for tag in line.tags if tag != f"axis:{tags.first(line.tags, 'axis')}")
                points = int(line.points) if line.points.is_integer() else line.points
                yield [*about, line.criterion, points, tags.first(line.tags, "axis"), others, "" if n else one.canary]


def _cell(turns: list[Message]) -> str:
    """Empty, which means the conversation that the project has, if it would not fit in a cell."""
    is_plain = turns == [{"role": "user", "content": turns[0]["content"]}] and not turns[0][
        "content"
    ].lstrip().startswith("[")
    text = turns[0]["content"] if is_plain else orjson.dumps(turns).decode()
    return text if len(text) <= MAX_CELL else ""


def plan(project: Project, name: str, file: Contents) -> list[Planned]:
    """The rubrics of the file that differ from the dataset's. Conversations that it leaves out stay as they are."""
    if not file.rubrics:
        raise Refusal(f"{file.name} holds no rubrics.")
    with transaction.atomic():  # only to hear now of a conversation that clashes
        conversations.store(project, file.conversations.values(), Counter())
        transaction.set_rollback(True)
    dataset = versions.newest(project, name.strip())
    entered = dict(dataset.entries.values_list("conversation__prompt_id", "rubric")) if dataset else {}
    stored = rubrics.lines_by_rubric(entered[prompt_id] for prompt_id in file.rubrics if prompt_id in entered)
    planned = []
    for prompt_id, record in file.rubrics.items():
        old = stored[entered[prompt_id]] if prompt_id in entered else []
        lines = [_in_light_of(line, old) for line in record.lines]
        if lines != old:
            planned.append(Planned(prompt_id, entered.get(prompt_id), lines, editing.changes(old, lines)))
    return planned


def _in_light_of(line: RubricLine, old: list[RubricLine]) -> RubricLine:
    """What a spreadsheet does to spacing is no edit, and a sheet with no tags column drops no tags."""
    alike = [one for one in old if one.criterion.split() == line.criterion.split()]
    same = min(alike, key=lambda one: (one.criterion != line.criterion, one.points != line.points), default=None)
    if same is None:
        return line
    has_only_axis = all(tag.startswith("axis:") for tag in line.tags)
    wanted = tags.with_axis(same.tags, tags.first([*line.tags, *same.tags], "axis")) if has_only_axis else line.tags
    return RubricLine(same.criterion, line.points, same.tags if set(wanted) == set(same.tags) else wanted)


def fingerprint(planned: list[Planned]) -> str:
    return digest([(one.prompt_id, one.base_id, [tuple(line) for line in one.lines]) for one in planned])


@transaction.atomic
def apply(author: Membership, name: str, file: Contents, *, previewed: str, reason: str) -> int:
    project = author.project
    project.lock()
    planned = plan(project, name, file)
    if fingerprint(planned) != previewed:
        raise editing.Conflict("The dataset has changed since this preview. Nothing was saved: look again.")
    ids = conversations.store(project, file.conversations.values(), Counter())
    for one in planned:
        conversation = project.conversations.get(pk=ids[one.prompt_id])
        editing.save(author, name.strip(), conversation, one.lines, base_id=one.base_id, reason=reason)
    return len(planned)
