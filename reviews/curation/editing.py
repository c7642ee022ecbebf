"""Changing a rubric. Every change is kept, with its author and reason, and can be undone by another."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from django.db import transaction

from reviews import judgments
from reviews.curation import rubrics, versions
from reviews.errors import Refusal
from reviews.files.records import RubricLine
from reviews.importing.rubrics import criterion_ids
from reviews.models import Conversation, Edit, Entry, Item, Membership, Project, Rewrite, Status


class Conflict(Refusal):
    """Someone else changed the rubric after this editor opened it."""


@dataclass(frozen=True)
class Change:
    """A line that was removed, added, reworded, or given other points or tags."""

    old: RubricLine | None
    new: RubricLine | None

    @property
    def is_reworded(self) -> bool:
        return bool(self.old and self.new and self.old.criterion != self.new.criterion)


@dataclass(frozen=True)
class Impact:
    """What an edit means for the work already done on a conversation."""

    new_criteria: int
    responses: int
    labels_left_behind: int

    @property
    def verdicts(self) -> int:
        return self.new_criteria * self.responses


def current(project: Project, name: str, conversation: Conversation) -> Entry | None:
    dataset = versions.newest(project, name)
    return dataset.entries.filter(conversation=conversation).first() if dataset else None


@transaction.atomic
def save(
    author: Membership,
    name: str,
    conversation: Conversation,
    lines: Sequence[RubricLine],
    *,
    base_id: int | None,
    reason: str,
    reworded: Iterable[tuple[str, str]] | None = None,
) -> Edit | None:
    """Give the conversation these lines in the dataset's newest version, if its rubric there is still `base_id`.

    Returns None if nothing changes. `reworded` pairs old and new texts, which are otherwise paired by likeness.
    """
    project = author.project
    project.lock()
    if conversation.status != Status.READY:
        raise Refusal("This conversation has not been through vetting, so it cannot join a dataset.")
    entry = current(project, name, conversation)
    rubric = rubrics.store(conversation, lines, author=author.rater_id)
    if entry and entry.rubric_id == rubric.pk:
        return None
    if (entry and entry.rubric_id) != base_id:
        raise Conflict("Someone else has changed this rubric since you opened it. Nothing was saved.")
    dataset = versions.to_edit(project, name) if entry else versions.to_add_to(project, name)
    dataset.entries.update_or_create(conversation=conversation, defaults={"rubric": rubric})
    if reworded is None:
        found = changes(rubrics.lines_of(base_id) if base_id else [], lines)
        reworded = [(c.old.criterion, c.new.criterion) for c in found if c.old and c.new and c.is_reworded]
    for pair in reworded:
        ids = criterion_ids(project, pair)
        Rewrite.objects.get_or_create(old_id=ids[pair[0]], new_id=ids[pair[1]])
    project.touch()
    return dataset.edits.create(before_id=base_id, after=rubric, author_id=author.rater_id, reason=reason)


def changes(before: Sequence[RubricLine], after: Sequence[RubricLine]) -> list[Change]:
    """Lines that only moved are no change. Of the rest, a new text goes with the old one most like it."""
    old, new = (list((Counter(a) - Counter(b)).elements()) for a, b in ((before, after), (after, before)))
    found = []
    for is_alike in (str.__eq__, lambda a, b: SequenceMatcher(None, a.split(), b.split()).ratio() > 0.5):
        for line in list(new):
            if match := next((one for one in old if is_alike(one.criterion, line.criterion)), None):
                old.remove(match)
                new.remove(line)
                found.append(Change(match, line))
    return found + [Change(line, None) for line in old] + [Change(None, line) for line in new]


def impact(entry: Entry, lines: Sequence[RubricLine]) -> Impact:
    old, new = (Counter(line.criterion for line in side) for side in (rubrics.lines_of(entry.rubric_id), lines))
    responses = entry.conversation.responses.filter(run__dataset__name=entry.dataset.name, run__carried_to=None)
    dropped = Item.objects.filter(response__in=responses, criterion__text__in=old - new)
    labels = sum(query.filter(item__in=dropped).count() for query in judgments.counting_labels(entry.dataset.project))
    return Impact((new - old).total(), responses.count(), labels)
