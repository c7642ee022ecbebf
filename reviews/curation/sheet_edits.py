"""A dataset's rubrics as a sheet, and an edited sheet as changes to them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import orjson
from django.db import transaction

from reviews import bulk, names, tags
from reviews.curation import editing, rubrics, versions
from reviews.errors import Refusal
from reviews.files import sheets
from reviews.files.contents import Contents
from reviews.files.records import RubricLine, digest
from reviews.importing import conversations
from reviews.importing import rubrics as importing
from reviews.models import Conversation, Dataset, Entry, Membership, Message, Project, Status

COLUMNS = ["prompt_id", "prompt", "theme", "criterion", "points", "axis", "tags", "canary"]
MAX_CELL = 32_000  # Excel cuts a longer one


@dataclass(frozen=True)
class Planned:
    prompt_id: str
    # None if the dataset does not have the conversation yet.
    base_id: int | None
    lines: list[RubricLine]
    changes: list[editing.Change]

    @property
    def reworded(self) -> list[tuple[str, str]]:
        return [(c.old.criterion, c.new.criterion) for c in self.changes if c.old and c.new and c.is_reworded]


def export(dataset: Dataset) -> Iterator[str]:
    return sheets.write(COLUMNS, _rows(dataset))


def _rows(dataset: Dataset) -> Iterator[list[object]]:
    for chunk in bulk.chunks(dataset.entries.order_by("pk").values_list("conversation", "rubric"), 500):
        stored = Conversation.objects.in_bulk([conversation for conversation, _ in chunk])
        lines = rubrics.lines_by_rubric([rubric for _, rubric in chunk])
        for conversation, rubric in chunk:
            yield from _rows_of(stored[conversation], lines[rubric])


def _rows_of(conversation: Conversation, lines: list[RubricLine]) -> Iterator[list[object]]:
    prompt, theme, canary = _cell(conversation.messages), tags.first(conversation.tags, "theme"), conversation.canary
    for line in lines:
        axis = tags.first(line.tags, "axis")
        others = "; ".join(tag for tag in line.tags if tag != f"axis:{axis}")
        points = int(line.points) if line.points.is_integer() else line.points
        # Every row names its conversation, so that sorting the sheet cannot move a criterion to another.
        yield [conversation.prompt_id, prompt, theme, line.criterion, points, axis, others, canary]
        prompt = theme = canary = ""


def _cell(turns: list[Message]) -> str:
    """Empty, which means the conversation that the project has, if it would not fit in a cell."""
    text = turns[0]["content"]
    if turns != [{"role": "user", "content": text.strip()}] or text.startswith("["):
        text = orjson.dumps(turns).decode()
    return text if len(text) <= MAX_CELL else ""


def plan(project: Project, name: str, file: Contents) -> list[Planned]:
    """The rubrics of the file that differ from the dataset's. Conversations that it leaves out stay as they are."""
    if not file.rubrics:
        raise Refusal(f"{file.name} holds no rubrics.")
    _check_conversations(project, file)
    entries = Entry.objects.filter(dataset=versions.newest(project, names.check(name, "dataset")))
    entered = dict(entries.values_list("conversation__prompt_id", "rubric"))
    stored = rubrics.lines_by_rubric(entered[prompt_id] for prompt_id in file.rubrics if prompt_id in entered)
    planned = []
    for prompt_id, record in file.rubrics.items():
        old = stored[entered[prompt_id]] if prompt_id in entered else []
        lines = [_in_light_of(line, old) for line in record.lines]
        if lines != old:
            planned.append(Planned(prompt_id, entered.get(prompt_id), lines, editing.changes(old, lines)))
    return planned


def _check_conversations(project: Project, file: Contents) -> None:
    """A sheet adds conversations but changes none: old versions, and their scores by theme, share them."""
    fields = "prompt_id", "status", "tags", "messages"
    known = {row[0]: row[1:] for row in bulk.lookup(project.conversations.all(), "prompt_id", file.rubrics, *fields)}
    for prompt_id, record in file.conversations.items():
        status, own_tags, messages = known.get(prompt_id, (Status.READY, [], []))
        importing.check_usable(record.place, prompt_id, status, messages or record.messages)
        if messages and record.messages not in ([], messages):
            change = "text"
        elif messages and _values(record.tags) - _values(own_tags):
            change = "theme or tags"
        else:
            continue
        raise record.place.refuse(
            f"a sheet cannot change the {change} of the conversation “{prompt_id}”. "
            "Leave that cell empty, or give the changed conversation a new prompt_id."
        )


def _values(own_tags: list[str]) -> set[str]:
    return {tags.key(tag.partition(":")[2]) for tag in own_tags}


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
    ids = dict(project.conversations.exclude(messages=[]).values_list("prompt_id", "pk"))
    new = [record for prompt_id, record in file.conversations.items() if prompt_id not in ids]
    ids |= conversations.store(project, new, Counter())
    proposals = [editing.Proposal(ids[one.prompt_id], one.base_id, one.lines, one.reworded) for one in planned]
    return len(editing.save(author, name, proposals, reason=reason))
