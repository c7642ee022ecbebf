"""The items behind a figure."""

import numpy as np
from django.urls import reverse

from grading.reports import labelled
from grading.reports.agreement import Question
from grading.reports.document import Cell, Link, Table, columns
from grading.reports.labelled import Labelled
from grading.stats.arrays import MISSING, Bools, Ints
from reviews import judgments
from reviews.display import opening
from reviews.models import Item, Membership

KINDS = {
    "": "All items",
    "differs": "The grader differs from a physician",
    "only-grader": "Grader met, a physician not",
    "only-physician": "A physician met, the grader not",
    "split": "Physicians disagree with each other",
    "ungraded": "No verdict",
}


def of_kind(items: Labelled, verdicts: Ints, kind: str) -> Bools:
    met, unmet = items.labels.met > 0, items.labels.unmet > 0
    only_grader, only_physician = (verdicts == 1) & unmet, (verdicts == 0) & met
    kinds: dict[str, Bools] = {
        "differs": only_grader | only_physician,
        "only-grader": only_grader,
        "only-physician": only_physician,
        "split": met & unmet,
        "ungraded": verdicts == MISSING,
    }
    return kinds.get(kind, np.ones(len(verdicts), bool))


def worst_first(items: Labelled, keep: Bools) -> Ints:
    rows = np.flatnonzero(keep)
    return rows[np.argsort(-np.abs(np.nan_to_num(items.points[rows])), kind="stable")]


def table(question: Question, reader: Membership, items: Labelled, verdicts: Ints, rows: list[int]) -> Table:
    """These rows show judgments, so making the table records an exposure to their responses."""
    judgments.expose(reader.rater_id, items.response[rows].tolist(), route="report")
    stored = Item.objects.select_related("criterion", "response__conversation").in_bulk(items.ids[rows].tolist())
    cells: list[list[Cell]] = []
    for row in rows:
        item = stored[items.ids[row]]
        url = f"{reverse('response', args=[question.project.slug, item.response_id])}#item-{item.pk}"
        cluster = item.cluster and labelled.shown_as("cluster", item.cluster)
        cells.append(
            [
                Link(opening(item.response.conversation), url),
                cluster or item.criterion.text[:200],
                "" if np.isnan(items.points[row]) else f"{items.points[row]:+g}",
                int(items.labels.met[row]),
                int(items.labels.unmet[row]),
                {0: "not met", 1: "met", MISSING: "no verdict"}[verdicts[row]],
            ]
        )
    heads = columns(
        "Conversation", "Criterion", "Points|number", "Physicians: met|number", "Physicians: not met|number", "Grader"
    )
    return Table("items", "Items", heads, cells)
