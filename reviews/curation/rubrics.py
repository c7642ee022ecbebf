"""One rubric, to and from its lines."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from reviews import bulk
from reviews.files.records import Place, RubricLine, RubricRecord, digest
from reviews.importing import rubrics as importing
from reviews.models import Conversation, Origin, Project, Rubric, RubricItem


def lines_by_rubric(rubric_ids: Iterable[int]) -> dict[int, list[RubricLine]]:
    lines = defaultdict(list)
    items = RubricItem.objects.order_by("rubric", "position")
    for rubric, text, points, tags in bulk.lookup(
        items, "rubric", rubric_ids, "rubric", "criterion__text", "points", "tags"
    ):
        lines[rubric].append(RubricLine(text, points, tuple(tags)))
    return lines


def lines_of(rubric_id: int) -> list[RubricLine]:
    return lines_by_rubric([rubric_id])[rubric_id]


def store(conversation: Conversation, lines: Sequence[RubricLine], *, author: int | None = None) -> Rubric:
    """The conversation's rubric with exactly these lines, which it may have had before."""
    if author:
        add_criteria(conversation.project, [line.criterion for line in lines], Origin.EDITOR, author=author)
    record = RubricRecord(Place(conversation.prompt_id, "rubric", 1), conversation.prompt_id, tuple(lines))
    key = conversation.pk, record.digest()
    return Rubric.objects.get(pk=importing.rubric_ids(conversation.project, {key: record})[key])


def add_criteria(
    project: Project,
    texts: Collection[str],
    origin: Origin,
    *,
    author: int | None = None,
    accepted_by: int | None = None,
) -> dict[str, int]:
    """The criteria's ids by text. Those that are new record where they came from; the others keep their past."""
    known = list(project.criteria.filter(digest__in=map(digest, texts)).values_list("pk", flat=True))
    ids = importing.criterion_ids(project, texts)
    new = project.criteria.filter(pk__in=ids.values()).exclude(pk__in=known)
    new.update(origin=origin, author=author, accepted_by=accepted_by)
    return ids
