"""A dataset's rubrics as a sheet, and an edited sheet as changes to them."""

import operator
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import orjson
from django.db import transaction
from django.db.models import F

from reviews.core import bulk, tags
from reviews.core.errors import UserError, check_unchanged
from reviews.core.records import Message, RubricLine, RubricRecord, digest
from reviews.curation import editing, mass_edits
from reviews.datasets import conversations, images, names, rubrics, versions
from reviews.datasets.ledger import Ledger
from reviews.exchange.files import sheets
from reviews.exchange.files.contents import Contents
from reviews.models import Conversation, Dataset, Edit, Entry, Membership, Project, Status

COLUMNS = ["prompt_id", "prompt", "theme", "criterion", "points", "axis", "tags", "canary"]
MAX_CELL = 32_000  # Excel cuts a longer one


@dataclass(frozen=True)
class PlannedRubric:
    prompt_id: str
    # None if the dataset does not have the conversation yet.
    base_id: int | None
    lines: list[RubricLine]
    changes: list[editing.LineChange]
    # The sheet is from before this edit, and saving its rubric would undo that.
    undoes: Edit | None = None
    # The messages of a conversation that is new to the dataset, if the sheet gives them.
    messages: Sequence[Message] = ()

    @property
    def reworded(self) -> list[tuple[str, str]]:
        return [(c.old.criterion, c.new.criterion) for c in self.changes if c.old and c.new and c.is_reworded]


def export(dataset: Dataset) -> Iterator[str]:
    return sheets.write(COLUMNS, _rows(dataset))


def _rows(dataset: Dataset) -> Iterator[list[object]]:
    entries = dataset.entries.exclude(conversation__in=conversations.withheld(dataset.project_id))
    for chunk in bulk.chunks(entries.order_by("pk").values_list("conversation", "rubric"), 500):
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
        text = orjson.dumps(images.put_back(turns)).decode()
    return text if len(text) <= MAX_CELL else ""


def plan(project: Project, name: str, file: Contents) -> list[PlannedRubric]:
    """The rubrics of the file that differ from the dataset's. Conversations that it leaves out stay as they are."""
    if not file.rubrics:
        raise UserError(f"{file.name} holds no rubrics.")
    _check_conversations(project, file)
    conversations.check_spelling(project, file.conversations.values())
    entries = Entry.objects.filter(dataset=versions.newest(project, names.new(project.datasets.all(), name, "dataset")))
    entered = dict(entries.values_list("conversation__prompt_id", "rubric"))
    history = _history(project, name)
    wanted = [entered[prompt_id] for prompt_id in file.rubrics if prompt_id in entered]
    stored = rubrics.lines_by_rubric([*wanted, *(edit.before_id or 0 for edits in history.values() for edit in edits)])
    has_tags = any(_beyond_axis(line) for record in file.rubrics.values() for line in record.lines)
    planned = []
    for prompt_id, record in file.rubrics.items():
        old = stored[entered[prompt_id]] if prompt_id in entered else []
        lines = _in_light_of(record.lines, old)
        if lines == old:
            continue
        undone = _undone(record.lines, old, [(edit, stored[edit.before_id or 0]) for edit in history[prompt_id]])
        messages = [] if old else file.conversations[prompt_id].messages
        one = PlannedRubric(prompt_id, entered.get(prompt_id), lines, editing.changes(old, lines), undone, messages)
        _check_rules(record, one, [*old, *(stored[undone.before_id or 0] if undone else [])])
        if not has_tags and not undone:
            _check_consensus_is_kept(record, one)
        planned.append(one)
    return planned


def _history(project: Project, name: str) -> dict[str, list[Edit]]:
    """By `prompt_id`, the edits of rubrics that the dataset already had, newest first."""
    edits = Edit.objects.filter(dataset__project=project, dataset__name=name).exclude(before=None).order_by("-pk")
    found: dict[str, list[Edit]] = defaultdict(list)
    for edit in edits.annotate(prompt_id=F("after__conversation__prompt_id")):
        found[edit.prompt_id].append(edit)
    return found


def _undone(
    typed: Sequence[RubricLine], current: list[RubricLine], earlier: list[tuple[Edit, list[RubricLine]]]
) -> Edit | None:
    """A sheet does not say when it was downloaded, so it is taken to come from the rubric that it is nearest to."""
    nearest, undone = _distance(typed, current), None
    for edit, lines in earlier:
        if (distance := _distance(typed, lines)) < nearest:
            nearest, undone = distance, edit
    return undone


def _distance(typed: Sequence[RubricLine], old: list[RubricLine]) -> tuple[int, int, bool]:
    """How many texts, points and tags differ; then how many words; then whether anything does, as the order may."""
    lines = _in_light_of(typed, old)
    fields = words = 0
    for change in editing.changes(old, lines):
        if change.old and change.new:
            fields += sum(map(operator.ne, change.old, change.new))
            words += len(set(change.old.criterion.split()) ^ set(change.new.criterion.split()))
        else:
            fields += 3
    return fields, words, lines != old


def _check_rules(record: RubricRecord, planned: PlannedRubric, old: list[RubricLine]) -> None:
    """The editor's own."""
    origins = {line.criterion: line for line in old} | {
        c.new.criterion: c.old for c in planned.changes if c.new and c.old
    }
    rows = record.rows or [record.place.number] * len(planned.lines)
    for row, line in zip(rows, planned.lines, strict=True):
        if line not in old and not rubrics.may_have_points(line.points, origins.get(line.criterion)):
            raise record.place._replace(number=row).refuse(f"points: {line.points:g}. {rubrics.POINTS_RULE}")
    if not rubrics.may_replace(planned.lines, old):
        raise record.place.refuse(f"prompt_id “{planned.prompt_id}”. {rubrics.POSITIVE_RULE}")


def _check_consensus_is_kept(record: RubricRecord, planned: PlannedRubric) -> None:
    """Without tags, a consensus criterion that is wholly reworded looks like one removed and another added."""
    removed = [c.old for c in planned.changes if c.old and not c.new and tags.cluster(c.old.tags)]
    added = [c.new for c in planned.changes if c.new and not c.old]
    if removed and added:
        raise record.place.refuse(
            f"prompt_id “{planned.prompt_id}” loses a consensus criterion and gains “{added[0].criterion[:60]}”, and "
            f"the sheet has no tags to say whether that is the same one. In a column tags, give it "
            f"“{'; '.join(_beyond_axis(removed[0]))}” if it is, and “level:example” if not."
        )


def _check_conversations(project: Project, file: Contents) -> None:
    """A sheet adds conversations but changes none: old versions, and their scores by theme, share them."""
    stored = project.conversations.filter(prompt_id__among=file.rubrics)
    held_back = set(stored.filter(pk__in=conversations.withheld(project)).values_list("prompt_id", flat=True))
    known = {row[0]: row[1:] for row in stored.values_list("prompt_id", "status", "tags", "messages")}
    for prompt_id, record in file.conversations.items():
        if prompt_id in held_back:
            raise conversations.refusal_of_withheld(record.place, prompt_id)
        status, own_tags, messages = known.get(prompt_id, (Status.READY, [], []))
        rubrics.check_usable(record.place, prompt_id, status, messages or record.messages)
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


def _beyond_axis(line: RubricLine) -> list[str]:
    return [tag for tag in line.tags if not tag.startswith("axis:")]


def _in_light_of(typed: Sequence[RubricLine], old: list[RubricLine]) -> list[RubricLine]:
    """What a spreadsheet does to spacing is no edit, and a line without tags keeps those that it had."""
    kept = [_with_tags_of(line, same) if (same := _same_text(line, old)) else line for line in typed]
    reworded = {c.new: c.old for c in editing.changes(old, kept) if c.is_reworded and c.new and c.old}
    return [
        _with_tags_of(line, reworded[line])._replace(criterion=line.criterion) if line in reworded else line
        for line in kept
    ]


def _same_text(line: RubricLine, old: list[RubricLine]) -> RubricLine | None:
    alike = [one for one in old if one.criterion.split() == line.criterion.split()]
    return min(alike, key=lambda one: (one.criterion != line.criterion, one.points != line.points), default=None)


def _with_tags_of(line: RubricLine, old: RubricLine) -> RubricLine:
    """The old line, with what the sheet says of its points and tags."""
    wanted = line.tags if _beyond_axis(line) else tags.with_axis(old.tags, tags.first([*line.tags, *old.tags], "axis"))
    return old._replace(points=line.points, tags=old.tags if set(wanted) == set(old.tags) else wanted)


def fingerprint(planned: list[PlannedRubric]) -> str:
    return digest([(one.prompt_id, one.base_id, [tuple(line) for line in one.lines], one.messages) for one in planned])


@transaction.atomic
def apply(
    author: Membership, name: str, file: Contents, *, seen: str, reason: str, undoing: Collection[str] = ()
) -> int:
    """A rubric that would undo a later edit is saved only if its `prompt_id` is in `undoing`."""
    project = author.project
    project.bump_revision()
    planned = plan(project, name, file)
    check_unchanged(seen, fingerprint(planned), "The dataset")
    planned = [one for one in planned if not one.undoes or one.prompt_id in undoing]
    ids = dict(project.conversations.exclude(messages=[]).values_list("prompt_id", "pk"))
    new = [record for prompt_id, record in file.conversations.items() if prompt_id not in ids]
    ids |= conversations.store(project, new, Ledger())
    images.store_imported(project, file.conversations, file.images)
    proposals = [editing.Proposal(ids[one.prompt_id], one.base_id, one.lines, one.reworded) for one in planned]
    event = mass_edits.save_together(author, name, proposals, reason=reason)
    return event.edits.count() if event else 0
