"""One rubric, to and from its lines."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils.translation import gettext_lazy as _

from reviews.core import bulk, tags
from reviews.core.records import Message, Place, RubricLine, RubricRecord, digest
from reviews.core.scales import Scale
from reviews.datasets import hidden_lines, ledger
from reviews.models import (
    IS_NAMED_OR_SCALED,
    Conversation,
    Criterion,
    Origin,
    Overwritten,
    Project,
    Rubric,
    RubricIndex,
    RubricItem,
    Status,
)

# The digest of a rubric with no lines, which a conversation has until it gets its own.
EMPTY = digest([])
POINTS_RULE = _("From −10 to 10, and not 0.")
POSITIVE_RULE = _("A rubric needs a criterion with positive points, or no response can have a score.")


def may_have_points(points: float, old: RubricLine | None) -> bool:
    """Imported points stay as they are, whatever they are, until someone changes them."""
    return 0 < abs(points) <= 10 or (old is not None and points == old.points)


def has_positive(lines: Sequence[RubricLine]) -> bool:
    return any(line.points > 0 for line in lines)


def may_replace(lines: Sequence[RubricLine], old: Sequence[RubricLine]) -> bool:
    """An imported rubric that has no positive points can still be mended a step at a time."""
    return has_positive(lines) or (bool(lines) and bool(old) and not has_positive(old))


def lines_by_rubric(rubric_ids: Iterable[int]) -> dict[int, list[RubricLine]]:
    lines = defaultdict(list)
    items = RubricItem.objects.filter(rubric__among=rubric_ids).order_by("rubric", "position")
    fields = "rubric", "criterion__text", "points", Cast("tags", TextField()), "criterion__scale"
    tags_of = cache(lambda listed: tuple(orjson.loads(listed)))
    for rubric, text, points, listed, scale in items.values_list(*fields):
        lines[rubric].append(RubricLine(text, points, tags_of(listed), scale))
    return lines


def lines_of(rubric_id: int) -> list[RubricLine]:
    return lines_by_rubric([rubric_id])[rubric_id]


def store(conversation: Conversation, lines: Sequence[RubricLine]) -> Rubric:
    """The conversation's rubric with exactly these lines, which it may have had before."""
    return Rubric.objects.get(pk=store_all(conversation.project, {conversation.pk: lines})[conversation.pk])


def store_all(project: Project, lines: Mapping[int, Sequence[RubricLine]]) -> dict[int, int]:
    """Rubrics' ids, by their conversations'."""
    records = {
        pk: RubricRecord(Place(prompt_id, "rubric", 1), prompt_id, tuple(lines[pk]))
        for pk, prompt_id in Conversation.objects.filter(pk__among=lines).values_list("pk", "prompt_id")
    }
    keyed = {(pk, record.digest()): record for pk, record in records.items()}
    ids = rubric_ids(project, keyed)
    return {key[0]: ids[key] for key in keyed}


def items_tagged(start: str, *, having: bool = True) -> QuerySet[Any]:
    """Rubric items with, or without, a tag that starts so. `listed` is their tags as searchable JSON text."""
    items = RubricItem.objects.annotate(listed=Cast("tags", TextField()))
    has_it = Q(listed__contains=orjson.dumps(start).decode()[:-1])
    return items.filter(has_it if having else ~has_it)


def add_criteria(
    project: Project,
    texts: Collection[str],
    origin: Origin,
    *,
    author: int | None = None,
    accepted_by: int | None = None,
) -> dict[str, int]:
    """The criteria's ids by text. Those that are new record where they came from; the others keep their past."""
    known = set(project.criteria.filter(digest__among=map(digest, texts)).values_list("pk", flat=True))
    ids = criterion_ids(project, texts)
    new = project.criteria.filter(pk__among=set(ids.values()) - known)
    new.update(origin=origin, author=author, accepted_by=accepted_by)
    return ids


def rubric_ids(project: Project, records: dict[tuple[int, str], RubricRecord]) -> dict[tuple[int, str], int]:
    """By conversation id and digest, adding those that are new. Datasets that overlap share their rubrics."""
    known = Rubric.objects.filter(conversation__among=[conversation for conversation, _ in records])
    ids = {(conversation, hashed): pk for conversation, hashed, pk in known.values_list("conversation", "digest", "pk")}
    missing = [key for key in records if key not in ids]
    columns = ["conversation_id", "digest", "has_positive", "axes"]
    new_ids = bulk.insert_with_ids(Rubric, columns, [(*key, *_summary(records[key])) for key in missing])
    ids |= zip(missing, new_ids, strict=True)
    criteria = criteria_on_scales(
        project, ((one.criterion, one.scale) for key in missing for one in records[key].lines)
    )
    tags_as_json = cache(bulk.as_json)
    bulk.insert(
        RubricItem,
        ["rubric_id", "position", "criterion_id", "points", "tags"],
        (
            (ids[key], position, criteria[line.criterion, line.scale], line.points, tags_as_json(line.tags))
            for key in missing
            for position, line in enumerate(records[key].lines)
        ),
    )
    for chunk in bulk.chunks(missing, 2000):
        stored = Conversation.objects.filter(pk__among=[conversation for conversation, _ in chunk])
        found = {pk: (status, turns) for pk, status, turns in stored.values_list("pk", "status", "messages")}
        rows = [(ids[key], _search_text(records[key], *found[key[0]])) for key in chunk]
        bulk.insert(RubricIndex, ["rubric_id", "text"], rows)
    return ids


def check_usable(place: Place, prompt_id: str, status: str, messages: list[Message]) -> None:
    """Only a conversation that has its text, and is not awaiting or refused by vetting, can have a rubric."""
    if not messages or status != Status.READY:
        cause = "has not been through vetting" if messages else "is not in the project, and the file does not give it"
        raise place.refuse(f"the conversation “{prompt_id}” {cause}.")


@lru_cache(maxsize=1024)
def _axis(line_tags: tuple[str, ...]) -> str:
    return tags.first(line_tags, "axis")


def _summary(record: RubricRecord) -> tuple[bool, str]:
    axes = sorted({_axis(line.tags) for line in record.lines})
    return has_positive(record.lines), "\n".join(["", *axes, ""])


def _search_text(record: RubricRecord, status: str, messages: list[Message]) -> str:
    if messages or any(line.points for line in record.lines):  # a sheet of labels may name what it has no text of
        check_usable(record.place, record.prompt_id, status, messages)
    texts = [record.prompt_id, *(turn["content"] for turn in messages), *(line.criterion for line in record.lines)]
    return "\n".join(map(str.casefold, texts))  # each by itself, since those that are ASCII fold many times as fast


def criterion_ids(project: Project, texts: Iterable[str], scale: str = "") -> dict[str, int]:
    """The ids of these criteria by text, adding those that are new."""
    by_digest = {digest([text, scale] if scale else text): text for text in dict.fromkeys(texts)}
    ids = dict(project.criteria.filter(digest__among=by_digest).values_list("digest", "pk"))
    # One that is withheld with its conversation is now another's too.
    withheld = ledger.rows_of(Overwritten.objects.filter(source=None), Criterion)
    for key in (key for key, pk in ids.items() if pk in withheld):
        Criterion.objects.filter(pk=ids[key]).update(text=by_digest[key])
    new = [(project.pk, key, text, scale) for key, text in by_digest.items() if key not in ids]
    new_ids = bulk.insert_with_ids(Criterion, ["project_id", "digest", "text", "scale"], new)
    ids |= {key: pk for (_, key, *_), pk in zip(new, new_ids, strict=True)}
    return {text: ids[key] for key, text in by_digest.items()}


def criteria_on_scales(project: Project, wanted: Iterable[tuple[str, str]]) -> dict[tuple[str, str], int]:
    """As `criterion_ids`, by text and scale."""
    texts = defaultdict(list)
    for text, scale in wanted:
        texts[scale].append(text)
    return {
        (text, scale): pk for scale, own in texts.items() for text, pk in criterion_ids(project, own, scale).items()
    }


def named_or_scaled(project: Project | int) -> dict[int, Criterion]:
    """By id. Every other criterion is a plain yes/no one."""
    found = Criterion.objects.filter(IS_NAMED_OR_SCALED, project=project).exclude(pk__in=hidden_lines.criteria())
    return found.order_by("pk").in_bulk()


def scales_of(project: Project | int) -> dict[int, Scale]:
    """By the id of each criterion that is not answered yes or no."""
    return {pk: one.levels for pk, one in named_or_scaled(project).items() if one.scale}
