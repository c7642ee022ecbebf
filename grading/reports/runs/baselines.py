"""Physicians' own responses: how they score, and how often they improved on what they were shown."""

from collections import defaultdict

import numpy as np

from grading.reports import links
from grading.reports.document import Block, Cell, Chart, Document, Heading, Link, Table, Text, columns
from grading.reports.runs import scored
from grading.reports.runs import scores as run_scores
from grading.stats import contrasts
from grading.stats.bootstrap import Estimate
from grading.stats.scores import TIE
from reviews.curation import writing
from reviews.models import Project, Rater, Run


def report(project: Project, grader: Rater | None) -> Document:
    runs = [run for run in scored.runs_of(project) if run.by_physicians]
    if not runs:
        return Document(
            "Physician baselines",
            [
                Text(
                    "No physician-written responses are here yet. Import the published ones, "
                    "or ask your own physicians.",
                    "lead",
                )
            ],
        )
    scores: list[list[Cell]] = []
    improvements: list[list[Cell]] = []
    for run in runs:
        data, sources = run_scores.report(run, grader).data, list(run.started_from.order_by("pk"))
        link = Link(run.name, links.to(project, "run", run.pk, grader=grader))
        scores.append(
            [
                link,
                ", ".join(map(str, sources)) or "unassisted",
                data["responses"],
                data["incomplete"],
                Estimate(data["score"], data["interval"]),
            ]
        )
        if sources:
            improvements.append([link, *_improvement(run, sources, grader)])
    blocks: list[Block] = [
        Text("Each run covers its own conversations, so these scores are not a ranking.", "lead"),
        Table(
            "baselines",
            "Physicians' scores",
            columns("Run", "Started from", "Responses|number", "Incomplete|number", "Score|figure"),
            scores,
        ),
    ]
    if improvements:
        arguments = {
            "rows": [(str(row[0]), row[-1]) for row in improvements],
            "x_label": "Physicians less the responses shown",
            "lines": [("no change", 0.0)],
        }
        heads = columns(
            "Run",
            "Conversations|number",
            "Improved|percent",
            "Same|percent",
            "Worse|percent",
            "Mean change in score|signed",
        )
        blocks += [
            Heading("Did physicians improve on the models?"),
            Chart(
                "improvement",
                "Each physician's response against the mean of those that they were shown.",
                "intervals",
                arguments,
            ),
            Table("improvement", "Improvement on the responses shown", heads, improvements),
        ]
    return Document("Physician baselines", blocks)


def _improvement(run: Run, sources: list[Run], grader: Rater | None) -> list[Cell]:
    tasks = run.project.tasks.filter(kind=writing.KIND, params__run=run.pk)
    # Published runs have no tasks: their physicians saw every response of the source.
    shown = {conversation: params["shown"] for conversation, params in tasks.values_list("conversation", "params")}
    offered = defaultdict(list)
    for source in (scored.load(one, grader) for one in sources):
        for pk, conversation, score in zip(
            source.ids.tolist(), source.conversation_id.tolist(), source.score.tolist(), strict=True
        ):
            if pk in shown.get(conversation, [pk]):
                offered[conversation].append(score)
    own = scored.load(run, grader)
    change = own.score - np.array([np.mean(offered.get(c, np.nan)) for c in own.conversation_id.tolist()])
    known = ~np.isnan(change)
    conversation, change = own.conversation_id[known], change[known]
    outcomes = [change > TIE, np.abs(change) <= TIE, change < -TIE, change]
    return [int(known.sum()), *(contrasts.mean(conversation, values.astype(float)) for values in outcomes)]
