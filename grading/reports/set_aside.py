"""What every report says of what was set aside, so that nobody can shop for a result with it."""

from dataclasses import replace
from typing import Any

import numpy as np

from grading.analysis import caching, loading, scored
from grading.rendering import cells
from grading.rendering.document import Block, Document, Link, Section, Text, Tiles
from grading.stats import scores
from grading.stats.arrays import Floats
from reviews import judgments
from reviews.core.display import counted, day, figure
from reviews.models import Judgment, Project, Rater, Response, Run, SetAside


@caching.cached(caching.of_labels)
def listed(project: Project) -> list[dict[str, Any]]:
    """Under the names that JSON has."""
    return [
        {"what": str(one), **amounts(one), "date": one.created.date(), "reason": one.reason}
        for one in project.set_asides.in_force()
    ]


def amounts(one: SetAside) -> dict[str, int]:
    return {
        "labels": judgments.count_covered(one),
        "responses": Response.objects.filter(run__set_aside=one).count(),
        "verdicts": Judgment.objects.filter(rater__in=one.project.raters.filter(set_aside=one)).count(),
    }


def in_words(counts: dict[str, Any]) -> str:
    said = [counted(counts[f"{noun}s"], noun) for noun in ("label", "response", "verdict") if counts[f"{noun}s"]]
    return ", ".join(said) or "no labels"


def statement(project: Project) -> str:
    """Empty if nothing is set aside."""
    return " ".join(
        f"Set aside on {day(one['date'])}: {one['what']} ({in_words(one)}), “{one['reason']}”."
        for one in listed(project)
    )


def disclosed(document: Document, project: Project, included: Document, link: Link | None = None) -> Document:
    """`included` is the same report with what was set aside."""
    shown = [tile for block in included.answer.blocks if isinstance(block, Tiles) for tile in cells.tiles_of(block)]
    figures = ", ".join(f"{name.lower()} {value.text}" for name, value, _ in shown)
    if shown and (last := shown[-1]).figure.interval:
        figures += f" ({last.tile.estimate.kind}: {last.figure.interval})"
    badge = included.answer.badge
    finding = f"“{badge.words}”, with {figures}." if badge and figures else included.answer.text
    text = f"{statement(project)} With all of it included: {finding}"
    blocks = [_in_methods(block, text) for block in with_note(document, Text(text, "notice", link)).blocks]
    if included.tables and not shown:
        table = replace(included.tables[0], key="with_set_aside", title="With what was set aside")
        blocks.append(Section("set-aside", table.title, [table]))
    data = {"set_aside": listed(project), "with_set_aside": included.data}
    return replace(document, blocks=blocks, data=document.data | data)


def with_note(document: Document, note: Block) -> Document:
    """Inside its answer, which is all that the overview shows."""
    first = document.answer
    blocks = [replace(first, blocks=[*first.blocks, note]) if block is first else block for block in document.blocks]
    return replace(document, blocks=blocks)


def _in_methods(block: Block, text: str) -> Block:
    if isinstance(block, Section) and block.key == "methods":
        return replace(block, blocks=[*block.blocks, Text(text)])
    return block


@caching.cached(caching.of_content)
def scores_with_it(project: Project, grader: Rater | None) -> list[str]:
    """For each run that has lost responses or verdicts to it, the score with them."""
    gone = project.raters.graders().exclude(set_aside=None).filter(split_from=None)
    sentences = []
    for one in dict.fromkeys(filter(None, [grader, *gone])):
        parts = list(project.raters.filter(split_from=one))
        for run in project.runs.exclude(dataset=None).filter(split_from=None).order_by("pk"):
            pieces = [run, *project.runs.filter(split_from=run)]
            has_lost = Judgment.objects.filter(rater__in=parts, item__response__run=run).exists()
            if has_lost or run.set_aside_id or one.set_aside_id or len(pieces) > 1:
                value = scores.run_score(np.concatenate([_scores(piece, one) for piece in pieces]))
                sentences += [] if value is None else [f"{run} would score {figure(value)} by {one}."]
    return sentences


def _scores(run: Run, grader: Rater) -> Floats:
    ids, _, _, lines = scored.load_lines(run)
    return scored.score(lines, lines.shares(loading.verdicts_with_set_aside(lines.ids, grader)), len(ids))


def beside_scores(project: Project, grader: Rater | None, standing: str = "") -> str:
    """`standing` says how the grader would stand with it included. Empty if nothing is set aside."""
    said = statement(project)
    would = " ".join(filter(None, [*scores_with_it(project, grader), standing])) if said else ""
    return f"{said} With all of it included: {would}" if would else said
