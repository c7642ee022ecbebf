"""The leaderboard's charts: cost, date, reliability and length."""

import numpy as np

from grading.reports.document import Block, Cell, Chart, Document, Heading, Table, Text, columns
from grading.reports.runs import usage
from grading.reports.runs.board import Board, Field
from grading.stats import scores
from grading.stats.arrays import ratio, sum_by
from grading.stats.bootstrap import Estimate

MAX_SERIES = 6
LENGTH_BINS = 5


def charts(board: Board, field: Field) -> Document:
    blocks: list[Block] = [board.basis(field)]
    if field.runs:
        estimates = field.alike.scores()
        blocks += _cost(field, estimates) + _dates(field, estimates) + _repeats(field) + _shapes(field)
    return Document(f"Leaderboard: {board.dataset}, charts", blocks)


def _cost(field: Field, estimates: list[Estimate]) -> list[Block]:
    costs = [usage.cost_per_response(run) for run in field.runs]
    points = [
        (run.name, cost, e) for run, cost, e in zip(field.runs, costs, estimates, strict=True) if cost is not None
    ]
    if not points:
        return [
            Heading("Score against cost"),
            Text("No run has a known cost. Give prices when a model answers, or on a run's details page.", "hint"),
        ]

    def is_beaten(cost: float, score: float) -> bool:
        return any((c, -(e.value or 0)) < (cost, -score) and (e.value or 0) >= score for _, c, e in points)

    rows: list[list[Cell]] = [
        [name, cost, e, "no" if is_beaten(cost, e.value or 0) else "yes"] for name, cost, e in points
    ]
    arguments = {"points": points, "x_label": "Dollars a response", "y_label": "Score", "is_cost": True}
    return [
        Heading("Score against cost"),
        Chart("cost", "The dashed line is the frontier: the best score that each price buys.", "scatter", arguments),
        Table(
            "cost",
            "Score against cost",
            columns("Run", "Cost of a response|money", "Score|figure", "On the frontier"),
            rows,
        ),
    ]


def _dates(field: Field, estimates: list[Estimate]) -> list[Block]:
    dated = [(run.name, run.released, e) for run, e in zip(field.runs, estimates, strict=True) if run.released]
    if not dated:
        return [
            Heading("Score by release date"),
            Text("No run has a release date. Set it on a run's details page.", "hint"),
        ]
    arguments = {
        "points": [(name, day.toordinal(), e) for name, day, e in dated],
        "x_label": "Released",
        "y_label": "Score",
        "is_cost": False,
    }
    return [
        Heading("Score by release date"),
        Chart("released", "Scores with 95% intervals, by the model's release date.", "scatter", arguments),
        Table(
            "released",
            "Score by release date",
            columns("Run", "Released", "Score|figure"),
            [[n, d.isoformat(), e] for n, d, e in dated],
        ),
    ]


def _repeats(field: Field) -> list[Block]:
    alike = field.alike
    curves, spreads = [], []
    for n, run in enumerate(field.runs):
        rank, values = alike.ranks[n][alike.rows(n)], alike.runs[n].score[alike.rows(n)]
        # Only as many samples as every conversation has, so that each point rests on the same conversations.
        samples = int(np.bincount(rank)[alike.shared[: rank.max() + 1]].min())
        if samples > 1:
            worst = scores.worst_at_k(rank, values, len(alike.shared))[alike.shared, :samples]
            curves.append((run.name, list(range(1, samples + 1)), np.clip(worst.mean(axis=0), 0, 1).tolist()))
            spreads.append((run.name, scores.repeat_scores(rank, values, samples).tolist()))
    if not curves:
        return [
            Heading("Reliability"),
            Text("This needs a run with two or more samples of every conversation.", "hint"),
        ]
    worst_rows: list[list[Cell]] = [[name, k, y] for name, ks, ys in curves for k, y in zip(ks, ys, strict=True)]
    spread_rows: list[list[Cell]] = [[name, len(v), min(v), max(v), float(np.std(v, ddof=1))] for name, v in spreads]
    return [
        Heading("Reliability"),
        Chart(
            "worst-at-k",
            "Worst at k: the score if each conversation got the worst of k samples.",
            "curves",
            {"series": curves[:MAX_SERIES], "x_label": "k", "y_label": "Score"},
        ),
        Table("worst_at_k", "Worst at k", columns("Run", "k|number", "Score|figure"), worst_rows, shown=16),
        Chart(
            "spread",
            "Run-to-run spread: each dot is one whole pass over the conversations.",
            "dots",
            {"rows": spreads, "x_label": "Score"},
        ),
        Table(
            "spread",
            "Run-to-run spread",
            columns("Run", "Passes|number", "Lowest|figure", "Highest|figure", "Standard deviation|figure"),
            spread_rows,
        ),
    ]


def _shapes(field: Field) -> list[Block]:
    alike, edges = field.alike, np.linspace(-0.2, 1, 7)
    shares, by_length = [], []
    for n, run in enumerate(field.runs):
        values, lengths = alike.runs[n].score[alike.rows(n)], alike.runs[n].length[alike.rows(n)]
        counts, _ = np.histogram(np.maximum(values, edges[0]).round(9), edges.round(9))
        shares.append((run.name, (edges[:-1] + 0.1).tolist(), (counts / len(values)).tolist()))
        order, bins = np.argsort(lengths, kind="stable"), min(LENGTH_BINS, len(values))
        group = np.arange(len(values)) * bins // len(values)
        means = ratio(sum_by(group, np.column_stack([lengths, values])[order], bins), np.bincount(group)[:, None])
        by_length.append((run.name, means[:, 0].tolist(), means[:, 1].tolist()))
    ranges = ["Below 0", *(f"{low:.1f} to {low + 0.2:.1f}" for low in edges[1:-1].round(9) + 0.0)]
    leaders = f" The {MAX_SERIES} leading runs are drawn." if len(shares) > MAX_SERIES else ""
    length_rows: list[list[Cell]] = [[name, x, y] for name, xs, ys in by_length for x, y in zip(xs, ys, strict=True)]
    return [
        Heading("Score distribution"),
        Chart(
            "distribution",
            f"The share of responses in each fifth of the scale; the first point holds all below zero.{leaders}",
            "curves",
            {"series": shares[:MAX_SERIES], "x_label": "A response's score", "y_label": "Share of responses"},
        ),
        Table(
            "distribution",
            "Score distribution",
            columns("Run", *(f"{r}|percent" for r in ranges)),
            [[name, *ys] for name, _, ys in shares],
        ),
        Heading("Score against length"),
        Chart(
            "length",
            f"Each point is a fifth of a run's responses, by length.{leaders}",
            "curves",
            {"series": by_length[:MAX_SERIES], "x_label": "Characters", "y_label": "Mean score"},
        ),
        Table(
            "length",
            "Score against length",
            columns("Run", "Mean characters|number", "Mean score|figure"),
            length_rows,
            shown=15,
        ),
    ]
