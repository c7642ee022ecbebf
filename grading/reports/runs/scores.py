"""One run's scores under one grader."""

from typing import Any

import numpy as np
from django.urls import reverse

from grading.reports import caching, columns
from grading.reports.document import Block, Cell, Chart, Document, Heading, Link, Table, Text, Tiles
from grading.reports.document import columns as heads
from grading.reports.runs import scored, usage
from grading.stats import bootstrap, scores
from grading.stats.bootstrap import Estimate
from reviews import names, tags
from reviews.display import counted, figure, interval
from reviews.models import Rater, Run

SECTIONS = {"theme": "theme", "axis": "axis", "cluster": "consensus criterion"}


def choose_grader(run: Run, name: str | None) -> Rater | None:
    """None if no grader has touched the run: all its responses are then incomplete."""
    available = [] if name else scored.graders_of(run)
    return names.grader(run.project, name, available) if name or available else None


def report(run: Run, grader: Rater | None) -> Document:
    return caching.cached(
        run.project, ("scores", run.pk, grader and grader.pk), lambda: _build(run, grader), uses_labels=False
    )


def _build(run: Run, grader: Rater | None) -> Document:
    found = scored.load(run, grader)
    conversations = columns.conversations(run.project)
    rank, size = conversations.rank(found.conversation_id), len(conversations.ids)
    assert run.dataset
    penalty = run.dataset.length_penalty
    by_tag = scored.tag_scores(found, conversations)
    matrix = np.column_stack(
        [found.score, scores.length_adjusted(found.score, found.length, penalty), *by_tag.values()]
    )
    totals, counts = scores.by_conversation(rank, matrix, size)
    overall, adjusted, *estimates = scores.run_scores(totals, counts)
    sizes = counts.sum(axis=0).astype(int).tolist()
    tagged = dict(zip(by_tag, zip(estimates, sizes[2:], strict=True), strict=True))
    lowest = scores.worst_at_k(rank, found.score, size)
    worst = scores.run_scores(np.nan_to_num(lowest), (~np.isnan(lowest)).astype(float)) if lowest.size else []

    data: dict[str, Any] = {
        "run": run.name,
        "dataset": run.dataset.cited,
        "grader": grader and str(grader),
        "score": overall.value,
        "interval": overall.interval,
        "responses": len(found.ids),
        "scored": sizes[0],
        "incomplete": found.incomplete,
        "bounds": found.bounds,
        "length_adjusted": {"score": adjusted.value, "interval": adjusted.interval, "penalty": penalty},
        "endings": usage.of(run).endings,
        "worst_at_k": {str(k): estimate.value for k, estimate in enumerate(worst, 1)},
        "tags": {tag: {"score": e.value, "interval": e.interval, "responses": n} for tag, (e, n) in tagged.items()},
    }
    tiles = [
        ("Score", overall, "figure", f"over {counted(sizes[0], 'response')}"),
        ("Length-adjusted", adjusted, "figure", f"less {penalty:g} for every 500 characters beyond 2,000"),
    ]
    blocks: list[Block] = [Text(_sentence(data, overall), "lead"), *_gaps(run, grader, data), Tiles(tiles)]
    blocks += _by_tag(tagged)
    if len(worst) > 1:
        rows: list[list[Cell]] = [[str(k), int((~np.isnan(lowest[:, k - 1])).sum()), e] for k, e in enumerate(worst, 1)]
        blocks += [
            Heading("Worst at k"),
            Text("The score if each conversation got the worst of k samples: how bad it is on a bad day."),
            Table("worst_at_k", "Worst at k", heads("k", "Conversations|number", "Score|figure"), rows),
        ]
    return Document(f"Scores of {run}", blocks, data)


def _sentence(data: dict[str, Any], overall: Estimate) -> str:
    if overall.value is None:
        return f"{data['run']} has no score yet: none of its responses has all its verdicts."
    bounds = f" (95% interval {interval(overall.interval)})" if overall.interval else ""
    return f"{data['run']} scores {figure(overall.value)}{bounds} on {data['dataset']}, as graded by {data['grader']}."


def _gaps(run: Run, grader: Rater | None, data: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    if data["incomplete"]:
        slug = run.project.slug
        url = (
            reverse("grader", args=[slug, grader.pk])
            if grader and grader.is_configured
            else reverse("graders", args=[slug])
        )
        text = (
            f"{data['incomplete']:,} of {counted(data['responses'], 'response')} are incomplete, so unscored. With "
            f"their missing verdicts at their worst and at their best, the score would be {interval(data['bounds'])}."
        )
        blocks.append(Text(text, "notice", Link("Grade the rest.", url)))
    else:
        blocks.append(Text("No response is incomplete.", "hint"))
    if any(data["endings"].values()):
        blocks.append(Text(usage.of(run).endings_in_words(), "notice"))
    if unscorable := data["responses"] - data["scored"] - data["incomplete"]:
        blocks.append(
            Text(
                f"{counted(unscorable, 'response')} can have no score, for want of positive points in the rubric.",
                "notice",
            )
        )
    return blocks


def _by_tag(tagged: dict[str, tuple[Estimate, int]]) -> list[Block]:
    blocks: list[Block] = []
    order = {f"theme:{theme}": n for n, theme in enumerate(tags.THEMES)}
    for kind, title in [*SECTIONS.items(), ("", "other tag")]:
        chosen = [
            tag for tag in tagged if (tag.partition(":")[0] == kind if kind else tag.partition(":")[0] not in SECTIONS)
        ]
        rows: list[list[Cell]] = [
            [
                tags.shown_as(tag if kind == "cluster" else tag.partition(":")[2]) if kind else tag,
                tagged[tag][1],
                tagged[tag][0],
            ]
            for tag in sorted(chosen, key=lambda tag: (order.get(tag, len(order)), tag))
        ]
        if not rows:
            continue
        blocks.append(Heading(f"By {title}"))
        if kind in ("theme", "axis"):
            arguments = {"rows": [(row[0], row[2]) for row in rows[:40]], "x_label": "Score"}
            blocks.append(Chart(kind, f"The score by {title}, with 95% intervals.", "intervals", arguments))
        blocks.append(
            Table(
                kind or "tags", f"Score by {title}", heads(title.capitalize(), "Responses|number", "Score|figure"), rows
            )
        )
    return blocks


def simple_evals(run: Run, grader: Rater | None) -> dict[str, Any]:
    found = scored.load(run, grader)
    named = {"overall_score": found.score} | scored.tag_scores(found, columns.conversations(run.project))
    metrics: dict[str, Any] = {}
    for name, column in named.items():
        # Sorted, so that the draws do not depend on the order of import.
        if len(values := np.sort(column[~np.isnan(column)])):
            spread = bootstrap.spread_of_mean(values, clip=True)
            metrics |= {
                name: scores.run_score(values),
                f"{name}:n_samples": len(values),
                f"{name}:bootstrap_std": spread,
            }
    if metrics:
        metrics |= {f"score:{key}": metrics[f"overall_score:{key}"] for key in ("n_samples", "bootstrap_std")}
    return {"score": metrics.get("overall_score"), "metrics": metrics}
