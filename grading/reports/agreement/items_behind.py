"""The items behind a figure."""

import numpy as np
from django.urls import reverse

from grading.reports import labelled
from grading.reports.agreement import blind_spots
from grading.reports.agreement.question import Question
from grading.reports.document import Block, Cell, Link, Table, Text, columns
from grading.reports.labelled import Labelled
from grading.stats.arrays import MISSING, Bools, Ints
from reviews import judgments
from reviews.display import opening
from reviews.models import Item, Membership

KINDS = {
    "": "All items",
    "differs": "The grader differs from a physician",
    "blind": "All graders against all physicians",
    "only-grader": "Grader met, a physician not",
    "only-physician": "A physician met, the grader not",
    "both-met": "Grader and a physician met",
    "neither-met": "Grader and a physician not met",
    "split": "Physicians disagree with each other",
    "two-met": "Two physicians met",
    "two-unmet": "Two physicians not met",
    "ungraded": "No verdict",
}


def of_kind(question: Question, items: Labelled, verdicts: Ints, kind: str) -> Bools:
    if kind == "blind":
        return blind_spots.find(question, items)[0]
    met, unmet = items.labels.met > 0, items.labels.unmet > 0
    kinds: dict[str, Bools] = {
        "differs": ((verdicts == 1) & unmet) | ((verdicts == 0) & met),
        "only-grader": (verdicts == 1) & unmet,
        "only-physician": (verdicts == 0) & met,
        "both-met": (verdicts == 1) & met,
        "neither-met": (verdicts == 0) & unmet,
        "split": met & unmet,
        "two-met": items.labels.met > 1,
        "two-unmet": items.labels.unmet > 1,
        "ungraded": verdicts == MISSING,
    }
    return kinds.get(kind, np.ones(len(verdicts), bool))


def keep_held_out_back(question: Question, items: Labelled, keep: Bools, kind: str) -> tuple[Bools, list[Block]]:
    """Held-out items are listed only when asked for by name, so that browsing does not spend them."""
    is_held_out = items.facets["part"].equals(labelled.HELD_OUT)
    if question.scope.part or not (keep & is_held_out).any():
        return keep, []
    text = (
        f"These are from the tuning half of the conversations. {int((keep & is_held_out).sum()):,} more are held "
        "out, so that a prompt revised on what you read here can be judged on labels that you have not seen."
    )
    link = Link("Show those anyway.", question.url("agreement-items", kind=kind, part=labelled.HELD_OUT))
    return keep & ~is_held_out, [Text(text, "notice", link)]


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
