"""A run's responses that lost points, worst first."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from grading.reports.runs import scored
from reviews import bulk, judgments
from reviews.models import Item, Judgment, Membership, Rater, Response, Run


@dataclass(frozen=True)
class Failed:
    response: Response
    score: float
    # Each criterion that cost points, with those points, dearest first.
    lost: list[tuple[float, str]]


def _costly(grader: Rater) -> QuerySet[Judgment]:
    return judgments.verdicts(grader).filter(
        Q(outcome=0, item__rubric_item__points__gt=0) | Q(outcome=1, item__rubric_item__points__lt=0)
    )


def worst_first(run: Run, grader: Rater | None, search: str) -> list[tuple[int, float]]:
    """Responses' ids and scores. Each word must be in the conversation, the response or a criterion that it failed."""
    if grader is None:
        return []
    found = scored.load(run, grader)
    keep = found.score < 1
    for word in search.split()[:8]:
        texts = run.responses.annotate(turns=Cast("conversation__messages", TextField()))
        hits = bulk.rows(texts.filter(Q(text__icontains=word) | Q(turns__icontains=word)), "pk")
        items = Item.objects.filter(response__run=run, criterion__text__icontains=word)
        hits += bulk.rows(_costly(grader).filter(item__in=items), "item__response")
        keep &= np.isin(found.ids, [pk for (pk,) in hits])
    rows = np.flatnonzero(keep)[np.argsort(found.score[keep], kind="stable")]
    return list(zip(found.ids[rows].tolist(), found.score[rows].tolist(), strict=True))


def describe(listed: list[tuple[int, float]], grader: Rater, reader: Membership) -> list[Failed]:
    ids = [pk for pk, _ in listed]
    judgments.expose(reader.rater_id, ids, route="report")
    lost = defaultdict(list)
    costly = _costly(grader).filter(item__in=Item.objects.filter(response__in=ids))
    for response, points, text in bulk.rows(
        costly, "item__response", "item__rubric_item__points", "item__criterion__text"
    ):
        lost[response].append((points, text))
    responses = Response.objects.select_related("conversation").defer("text").in_bulk(ids)
    return [Failed(responses[pk], score, sorted(lost[pk], key=lambda line: -abs(line[0]))) for pk, score in listed]
