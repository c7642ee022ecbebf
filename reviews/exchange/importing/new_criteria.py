"""The criteria that a file of judgments brings with it: their scales, and which of them all responses share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from reviews.core import scales
from reviews.core.records import Answer, ItemRecord, RubricLine
from reviews.datasets import checklists, rubrics
from reviews.datasets.ledger import Ledger
from reviews.exchange.files.contents import Contents
from reviews.exchange.importing import addresses
from reviews.models import Criterion, Project

_WORDS = {word for word in scales.YES | scales.NO if not word[0].isdigit()}


@dataclass(slots=True)
class Use:
    """What the rows that name one criterion come to."""

    first: ItemRecord
    conversations: set[str] = field(default_factory=set)
    answers: set[Answer] = field(default_factory=set)


def uses(rows: Iterable[tuple[str, ItemRecord]]) -> dict[str, Use]:
    """`rows` has each after the text that stands for its criterion."""
    found: dict[str, Use] = {}
    for text, record in rows:
        if text not in found:
            found[text] = Use(record)
        use = found[text]
        use.conversations.add(record.prompt_id or record.completion_id)
        use.answers.update(label for _, label in record.labels)
        if record.verdict is not None:
            use.answers.add(record.verdict)
    return found


def count_conversations(file: Contents) -> int:
    return len({record.prompt_id or record.completion_id for record in file.items})


def as_line(file: Contents, text: str, use: Use, conversations: int) -> RubricLine:
    """Only one that most of the file's `conversations` share has a name."""
    first = use.first
    is_shared = 2 * len(use.conversations) > conversations > 1
    name = first.name or (checklists.name_after(text) if is_shared and file.is_typed else "")
    return RubricLine(text, first.points, first.tags, first.scale or _scale(file, use), name)


def _scale(file: Contents, use: Use) -> str:
    """The file's, unless this one is answered in the words yes and no."""
    if not file.scale:
        return ""
    said, levels = set(map(scales.spelling, use.answers)), set(map(scales.spelling, scales.parse(file.scale).words))
    return "" if said and said <= _WORDS - levels else file.scale


class NewCriteria:
    """For items outside any rubric or checklist. What a criterion is depends on the whole file, not on one part."""

    def __init__(self, project: Project, file: Contents, ledger: Ledger) -> None:
        self.project, self.file, self.ledger = project, file, ledger
        # By text, of all that have been stored.
        self.ids: dict[str, int] = {}

    def store(self, first_rows: Mapping[str, ItemRecord]) -> None:
        """`first_rows` has, by each criterion's text, the first row that needs it."""
        new = {text: first for text, first in first_rows.items() if text not in self.ids}
        if not new:
            return
        stored = rubrics.named_or_scaled(self.project)
        if not (stored or self.file.scale or any(first.scale or first.name for first in new.values())):
            self.ids |= rubrics.criterion_ids(self.project, new)
            return
        known = {one.text: one.scale for one in stored.values()}
        lines = [self._line(text, first, known.get(text, "")) for text, first in new.items()]
        ids = rubrics.criteria_on_scales(self.project, ((line.criterion, line.scale) for line in lines))
        self.ids |= {text: pk for (text, _), pk in ids.items()}
        to_name = {
            self.ids[line.criterion]: line.name
            for line in lines
            if line.name and (line.scale or new[line.criterion].name)
        }
        for criterion in Criterion.objects.filter(pk__among=to_name, name=""):
            self.ledger.change(criterion, None, name=to_name[criterion.pk])

    def _line(self, text: str, first: ItemRecord, stored_scale: str) -> RubricLine:
        """One that the project has on a scale keeps it, unless the file says otherwise."""
        use = replace(self._uses[self._key(first)], first=first)
        line = as_line(self.file, text, use, self._conversations)
        return line if line.scale or self.file.scale else line._replace(scale=stored_scale)

    def _key(self, record: ItemRecord) -> str:
        is_typed = self.file.is_typed and record.occurrence is None
        return addresses.wording(record.criterion) if is_typed else record.criterion

    @cached_property
    def _uses(self) -> dict[str, Use]:
        return uses((self._key(record), record) for record in self.file.items)

    @cached_property
    def _conversations(self) -> int:
        return count_conversations(self.file)
