"""Changing a rubric. Every change is kept, with its author and reason, and can be undone by another."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from django.db import transaction
from django.db.models import QuerySet

from reviews import judgments
from reviews.core.errors import Conflict, UserError
from reviews.core.records import RubricLine
from reviews.datasets import conversations, responses, rubrics, versions
from reviews.datasets.ledger import Ledger
from reviews.datasets.rubrics import criterion_ids
from reviews.models import (
    Conversation,
    Edit,
    Entry,
    Item,
    Judgment,
    Membership,
    Origin,
    Project,
    Rewrite,
    Rubric,
    Withdrawal,
)

# Two texts that share more than this of their words are one criterion, reworded.
MIN_LIKENESS = 0.5
MAX_CANDIDATES = 8


@dataclass(frozen=True)
class Proposal:
    """The rubric that a conversation is to have."""

    conversation_id: int
    # The rubric that its author started from; None if the dataset does not have the conversation yet.
    base_id: int | None
    lines: Sequence[RubricLine]
    # Old texts, each with the one that takes its place.
    reworded: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class LineChange:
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
def save(author: Membership, name: str, proposals: Sequence[Proposal], *, reason: str) -> list[Edit]:
    """Put these rubrics in the dataset's newest version, all or none. Returns an edit for each that differs."""
    project = author.project
    project.bump_revision()
    if conversations.withheld(project).filter(conversation__among=[one.conversation_id for one in proposals]).exists():
        raise UserError("This conversation is withheld for patient details, so its rubric cannot be changed.")
    texts = [line.criterion for one in proposals for line in one.lines if not line.scale]
    rubrics.add_criteria(project, texts, Origin.EDITOR, author=author.rater_id)
    stored = rubrics.store_all(project, {one.conversation_id: one.lines for one in proposals})
    entries = Entry.objects.filter(dataset=versions.newest(project, name))
    entered = dict(entries.filter(conversation__among=stored).values_list("conversation", "rubric"))
    changed = [one for one in proposals if entered.get(one.conversation_id) != stored[one.conversation_id]]
    if not changed:
        return []
    if any(entered.get(one.conversation_id) != one.base_id for one in changed):
        raise Conflict("Someone else has changed this rubric since you opened it. Nothing was saved.")
    dataset = (
        versions.to_add_to(project, name) if _only_adds(project, name, changed) else versions.to_edit(project, name)
    )
    Entry.objects.bulk_create(
        [
            Entry(dataset=dataset, conversation_id=c.conversation_id, rubric_id=stored[c.conversation_id])
            for c in changed
        ],
        update_conflicts=True,
        unique_fields=["dataset", "conversation"],
        update_fields=["rubric"],
    )
    responses.complete(dataset, Ledger(), [one.conversation_id for one in changed])
    Withdrawal.objects.filter(dataset__name=name, conversation__among=[c.conversation_id for c in changed]).delete()
    bases = Rubric.objects.filter(pk__among=[one.base_id for one in changed if one.base_id]).exclude(benchmark="")
    for benchmark in set(bases.values_list("benchmark", flat=True)):
        published = set(bases.filter(benchmark=benchmark).values_list("pk", flat=True))
        heirs = [stored[one.conversation_id] for one in changed if one.base_id in published]
        Rubric.objects.filter(pk__among=heirs).update(benchmark=benchmark)
    _record_rewrites(project, {pair for one in changed for pair in one.reworded})
    signed = {"dataset": dataset, "author_id": author.rater_id, "reason": reason}
    return Edit.objects.bulk_create(
        Edit(before_id=one.base_id, after_id=stored[one.conversation_id], **signed) for one in changed
    )


def revert(edit: Edit, author: Membership, *, base_id: int | None) -> None:
    """Back to the rubric before this edit, as a further edit."""
    proposal = Proposal(edit.after.conversation_id, base_id, rubrics.lines_of(edit.before_id or 0))
    save(author, edit.dataset.name, [proposal], reason=f"Reverted to before “{edit.reason[:200]}”")


def _record_rewrites(project: Project, pairs: set[tuple[str, str]]) -> None:
    ids = criterion_ids(project, (text for pair in pairs for text in pair))
    rewrites = [Rewrite(old_id=ids[old], new_id=ids[new]) for old, new in sorted(pairs)]
    Rewrite.objects.bulk_create(rewrites, ignore_conflicts=True)


def changes(before: Sequence[RubricLine], after: Sequence[RubricLine]) -> list[LineChange]:
    """Lines that only moved are no change. Of the rest, the most alike are paired first."""
    old, new = (list((Counter(a) - Counter(b)).elements()) for a, b in ((before, after), (after, before)))
    pairs = [(_likeness(old[a], new[b]), a, b) for a, b in _candidates(old, new)]
    removed, added = dict(enumerate(old)), dict(enumerate(new))
    found = []
    for likeness, a, b in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness > MIN_LIKENESS and a in removed and b in added:
            found.append(LineChange(removed.pop(a), added.pop(b)))
    found += [LineChange(line, None) for line in removed.values()]
    return found + [LineChange(None, line) for line in added.values()]


def _candidates(old: Sequence[RubricLine], new: Sequence[RubricLine]) -> list[tuple[int, int]]:
    """Places in each. A new line is compared only with the old ones that have the greatest share of words with it."""
    old_words = [set(line.criterion.split()) for line in old]
    pairs = []
    for b, line in enumerate(new):
        words = set(line.criterion.split())
        shares = [len(words & other) / (len(words) + len(other) + 1) for other in old_words]
        closest = heapq.nlargest(MAX_CANDIDATES, range(len(old)), key=shares.__getitem__)
        pairs += [(a, b) for a in sorted(closest)]
    return pairs


def _likeness(a: RubricLine, b: RubricLine) -> float:
    return SequenceMatcher(None, a.criterion.split(), b.criterion.split()).ratio()


def edits_of(conversation: Conversation) -> QuerySet[Edit]:
    """Newest first."""
    return Edit.objects.filter(after__conversation=conversation).select_related("dataset").order_by("-pk")


def with_changes(edits: Sequence[Edit]) -> list[tuple[Edit, list[LineChange]]]:
    lines = rubrics.lines_by_rubric({pk for edit in edits for pk in (edit.before_id, edit.after_id) if pk})
    return [(edit, changes(lines[edit.before_id] if edit.before_id else [], lines[edit.after_id])) for edit in edits]


def impact(entry: Entry, lines: Sequence[RubricLine]) -> Impact:
    old, new = (Counter(line.criterion for line in side) for side in (rubrics.lines_of(entry.rubric_id), lines))
    runs = entry.dataset.project.runs.filter(dataset__name=entry.dataset.name, carried_to=None)
    answers = entry.conversation.responses.filter(run__in=runs)
    dropped = Item.objects.filter(response__in=answers, criterion__text__in=old - new)
    labels = sum(query.filter(item__in=dropped).count() for query in judgments.counting_labels(entry.dataset.project))
    return Impact((new - old).total(), answers.count(), labels)


def _only_adds(project: Project, name: str, changed: Sequence[Proposal]) -> bool:
    """Whether these conversations have no rubric yet, and no score from a checklist's points either."""
    bases = Rubric.objects.filter(pk__among=[one.base_id or 0 for one in changed])
    scored = Judgment.objects.filter(
        item__response__run__dataset=versions.newest(project, name),
        item__response__conversation__among=[one.conversation_id for one in changed],
        item__rubric_item__points__gt=0,
    )
    return not (bases.exclude(digest=rubrics.EMPTY).exists() or scored.exists())
