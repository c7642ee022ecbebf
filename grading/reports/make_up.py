"""What a dataset is made of."""

from collections import Counter

import orjson
from django.db.models import Count, Q

from grading.analysis import caching, labelled, loading
from grading.rendering import links
from grading.rendering.document import Answer, Block, Breakdown, Cell, Document, Link, Table, Text, columns
from reviews.core import tags
from reviews.core.display import counted
from reviews.models import Dataset, Origin, RubricItem


@caching.cached(caching.of_content)
def report(dataset: Dataset) -> Document:
    themes, spoken, origins = _count_conversations(dataset)
    axes, negative, consensus = _count_criteria(dataset)
    summary = (
        f"{counted(themes.total(), 'conversation')} with {counted(axes.total(), 'criterion,criteria')}. "
        f"With negative points: {negative:,}. Consensus criteria: {consensus:,}."
    )
    if on_checklist := dataset.checklist.count():
        conversations, checklist = counted(themes.total(), "conversation"), counted(on_checklist, "criterion,criteria")
        summary = (
            f"{summary} The checklist adds {checklist}."
            if axes
            else f"{conversations}, and a checklist of {checklist}."
        )
    written = "; ".join(f"{Origin(origin).label}: {count:,}" for origin, count in origins.most_common())
    counts = ("theme", "Conversations", themes), ("axis", "Criteria", axes), ("language", "Conversations", spoken)
    tables = [_shares(dataset, *counted_by) for counted_by in counts]
    blocks: list[Block] = [
        Answer(summary, blocks=[Text(written, "hint")]),
        Breakdown({table.key: table.key.capitalize() for table in tables}, tables),
    ]
    return Document(f"Dataset {dataset}", blocks)


def _count_conversations(dataset: Dataset) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """By theme, by language and by origin."""
    entries = dataset.entries.annotate(listed=loading.json_as_text("conversation__tags"))
    groups = entries.values_list("listed", "conversation__language", "conversation__origin").annotate(n=Count("pk"))
    themes, spoken, origins = Counter[str](), Counter[str](), Counter[str]()
    for listed, language, origin, count in groups:
        themes[tags.first(orjson.loads(listed), "theme")] += count
        spoken[language or ""] += count
        origins[origin] += count
    return themes, spoken, origins


def _count_criteria(dataset: Dataset) -> tuple[Counter[str], int, int]:
    """By axis, those with negative points, and the consensus criteria."""
    items = RubricItem.objects.filter(rubric__entries__dataset=dataset).annotate(listed=loading.json_as_text("tags"))
    lists = items.values_list("listed").annotate(n=Count("pk"), negative=Count("pk", filter=Q(points__lt=0)))
    axes: Counter[str] = Counter()
    negative = consensus = 0
    for listed, count, below in lists:
        found = orjson.loads(listed)
        axes[tags.first(found, "axis")] += count
        negative += below
        consensus += count if tags.cluster(found) else 0
    return axes, negative, consensus


def _shares(dataset: Dataset, facet: str, unit: str, counts: Counter[str]) -> Table:
    rows: list[list[Cell]] = []
    for name, count in counts.most_common():
        url = links.to(dataset.project, "rubrics", dataset=dataset.exact, **{facet: name})
        rows.append(
            [Link(labelled.shown_as(facet, name), url) if name else "None given", count, count / counts.total()]
        )
    return Table(facet, f"{unit} by {facet}", columns(facet.capitalize(), f"{unit}|number", "Share|percent"), rows)
