"""The leaderboard, and its breakdowns."""

import numpy as np

from grading.reports import labelled
from grading.reports.document import Block, Cell, Chart, Column, Document, Heading, Table, Text, columns
from grading.reports.runs import usage
from grading.reports.runs.board import Board, Field
from grading.stats import scores
from grading.stats.arrays import Floats
from grading.stats.bootstrap import Estimate
from reviews.display import interval

BREAKDOWNS = {"theme": "Theme", "axis": "Axis", "language": "Language", "cluster": "Consensus criterion"}


def ranking(board: Board, field: Field) -> Document:
    blocks: list[Block] = [board.basis(field)]
    if field.runs:
        found, penalty = field.alike.runs, board.dataset.length_penalty
        plain = [(n, one.score) for n, one in enumerate(found)]
        adjusted = [(n, scores.length_adjusted(one.score, one.length, penalty)) for n, one in enumerate(found)]
        estimates = field.alike.estimates(plain + adjusted)
        rows: list[list[Cell]] = []
        for n, run in enumerate(field.runs):
            rank = 1 + sum((other.value or 0) > (estimates[n].value or 0) for other in estimates[: len(found)])
            own = field.alike.rows(n)
            counts = int(own.sum()), found[n].incomplete, sum(usage.of(run).endings.values())
            cost = usage.cost_per_response(run)
            rows.append(
                [
                    board.link(run),
                    rank,
                    estimates[n],
                    estimates[len(found) + n],
                    *counts,
                    float(found[n].length[own].mean()),
                    cost,
                ]
            )
        heads = columns(
            *("Run", "Rank|number", "Score|figure", "Length-adjusted|figure", "Responses|number", "Incomplete|number"),
            *("Empty, refused or cut off|number", "Mean characters|number", "Cost of a response|money"),
        )
        marks = [(run.name, estimates[n]) for n, run in enumerate(field.runs[:30])]
        blocks += [
            Chart(
                "leaderboard",
                "Scores with 95% intervals. To tell two runs apart, compare them in pairs.",
                "intervals",
                {"rows": marks, "x_label": "Score"},
            ),
            Table("leaderboard", "Leaderboard", heads, rows),
            Text(
                f"The length-adjusted score takes off {penalty:g} for every 500 characters beyond "
                "2,000, and adds as much below.",
                "hint",
            ),
        ]
    gaps = [(run, one) for run, one in zip(field.runs, field.alike.runs, strict=True) if one.incomplete]
    if field.unranked or gaps:
        rows = [
            [
                board.link(run),
                "no" if (run, one) in field.unranked else "yes",
                len(one.ids),
                one.incomplete,
                interval(one.bounds),
            ]
            for run, one in gaps + field.unranked
        ]
        blocks += [
            Heading("Incomplete and unranked runs"),
            Text(
                "A run that covers far fewer conversations than the rest is not ranked with them. Tick "
                "runs above to rank them on what they share."
            ),
            Table(
                "unranked",
                "Incomplete and unranked runs",
                columns("Run", "Ranked", "Responses|number", "Incomplete|number", "Own score, at worst and best"),
                rows,
            ),
        ]
    return Document(f"Leaderboard: {board.dataset}", blocks)


def breakdown(board: Board, field: Field, by: str) -> Document:
    title = f"Leaderboard: {board.dataset}, by {BREAKDOWNS[by].lower()}"
    if not field.runs:
        return Document(title, [board.basis(field)])
    groups = [_groups(field, n, by) for n in range(len(field.runs))]
    rows: list[list[Cell]] = []
    for group in groups[0]:
        values = [(n, own[group]) for n, own in enumerate(groups) if group in own]
        if size := int((field.alike.sums(*values[0])[1] > 0).sum()):
            estimates = field.alike.estimates(values)
            shown = map(_error_rate, estimates) if by == "cluster" else estimates
            rows.append([labelled.shown_as(by, group), size, *shown])
    if not rows:
        return Document(title, [board.basis(field), Text(f"These conversations have no {BREAKDOWNS[by].lower()}.")])
    style, what = ("percent", "Error rate") if by == "cluster" else ("figure", "Score")
    heads = [*columns(BREAKDOWNS[by], "Conversations|number"), *(Column(run.name, style) for run in field.runs)]
    arguments = {"rows": [(row[0], row[2]) for row in rows[:40]], "x_label": f"{what} of {field.runs[0].name[:40]}"}
    note = (
        "The share of responses that fail each consensus criterion, so lower is better."
        if by == "cluster"
        else "Each with its 95% interval."
    )
    return Document(
        title,
        [
            board.basis(field),
            Chart(by, f"{what} of the leading run, with 95% intervals.", "intervals", arguments),
            Text(note),
            Table(by, f"{what} by {BREAKDOWNS[by].lower()}", heads, rows),
        ],
    )


def _groups(field: Field, run: int, by: str) -> dict[str, Floats]:
    """For each group, the run's responses' scores in it, NaN outside."""
    found = field.alike.runs[run]
    if by in ("axis", "cluster"):
        named = {
            tag if by == "cluster" else tag.partition(":")[2]: tag for tag in found.by_tag if tag.startswith(f"{by}:")
        }
        return {name: found.over(tag) for name, tag in named.items()}
    facet = (field.conversations.language if by == "language" else field.conversations.tagged(by)).at(
        field.alike.ranks[run]
    )
    return {name: np.where(facet.equals(name), found.score, np.nan) for name in facet.present()}


def _error_rate(score: Estimate) -> Estimate:
    bounds = score.interval and (1 - score.interval[1], 1 - score.interval[0])
    return Estimate(None if score.value is None else 1 - score.value, bounds)
