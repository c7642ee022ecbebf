"""The criteria that a file of judgments brings with it: their scales, and which of them all responses share."""

from collections.abc import Mapping, Sequence

from reviews.core import scales
from reviews.core.records import ItemRecord, RubricLine
from reviews.datasets import checklists, rubrics
from reviews.datasets.ledger import Ledger
from reviews.exchange.files.contents import Contents
from reviews.models import Criterion, Project

_WORDS = {word for word in scales.YES | scales.NO if not word[0].isdigit()}


def lines(file: Contents, rows: Mapping[str, Sequence[ItemRecord]]) -> dict[str, RubricLine]:
    """By text, from the rows that name each. Only those that most conversations share have a name."""
    conversations = len({record.prompt_id or record.completion_id for record in file.items}) if rows else 0
    found = {}
    for text, own in rows.items():
        first = own[0]
        is_shared = 2 * len({one.prompt_id or one.completion_id for one in own}) > conversations > 1
        name = first.name or (checklists.name_after(text) if is_shared and file.is_typed else "")
        found[text] = RubricLine(text, first.points, first.tags, first.scale or _scale(file, own), name)
    return found


def _scale(file: Contents, rows: Sequence[ItemRecord]) -> str:
    """The file's, unless this one is answered in the words yes and no."""
    if not file.scale:
        return ""
    given = {answer for row in rows for answer in [row.verdict, *(label for _, label in row.labels)]} - {None}
    said, levels = set(map(scales.spelling, given)), set(map(scales.spelling, scales.parse(file.scale).words))
    return "" if said and said <= _WORDS - levels else file.scale


def store(project: Project, file: Contents, rows: Mapping[str, Sequence[ItemRecord]], ledger: Ledger) -> dict[str, int]:
    """For items outside any rubric or checklist. Returns their criteria's ids by text."""
    if not (
        file.scale or any(own[0].scale or own[0].name for own in rows.values()) or rubrics.named_or_scaled(project)
    ):
        return rubrics.criterion_ids(project, rows)
    # One that the project has on a scale keeps it, unless the file says otherwise.
    known = {one.text: one.scale for one in rubrics.named_or_scaled(project).values()}
    described = {
        text: line if line.scale or file.scale else line._replace(scale=known.get(text, ""))
        for text, line in lines(file, rows).items()
    }
    ids = rubrics.criteria_on_scales(project, ((text, line.scale) for text, line in described.items()))
    to_name = {
        ids[text, line.scale]: line.name
        for text, line in described.items()
        if line.name and (line.scale or rows[text][0].name)
    }
    for criterion in Criterion.objects.filter(pk__among=to_name, name=""):
        ledger.change(criterion, None, name=to_name[criterion.pk])
    return {text: ids[text, line.scale] for text, line in described.items()}
