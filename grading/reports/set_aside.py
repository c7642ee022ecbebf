"""What every report says of what was set aside, so that nobody can shop for a result with it."""

from dataclasses import replace
from typing import Any

import numpy as np

from grading.analysis import caching, scored
from grading.rendering import cells
from grading.rendering.document import Block, Document, Link, Section, Text, Tiles
from grading.stats import scores
from reviews import judgments
from reviews.core.display import counted, figure
from reviews.models import Project, Rater


@caching.cached(caching.of_labels)
def listed(project: Project) -> list[dict[str, Any]]:
    """Under the names that JSON has."""
    return [
        {
            "what": str(one),
            "labels": judgments.count_covered(one),
            "date": f"{one.created:%Y-%m-%d}",
            "reason": one.reason,
        }
        for one in project.set_asides.in_force()
    ]


def statement(project: Project) -> str:
    """Empty if nothing is set aside."""
    template = "Set aside on {date}: {what} ({count}), for the reason “{reason}”."
    return " ".join(template.format(**one, count=counted(one["labels"], "label")) for one in listed(project))


def disclosed(document: Document, project: Project, included: Document, link: Link) -> Document:
    """`included` is the same report with what was set aside."""
    tiles = [tile for block in included.answer.blocks if isinstance(block, Tiles) for tile in cells.tiles_of(block)]
    figures = [f"{name}: {shown.text}{f' ({shown.interval})' if shown.interval else ''}." for name, shown, _ in tiles]
    text = " ".join(
        [statement(project), "With all of it included, this report would say:", included.answer.text, *figures]
    )
    blocks = [_in_methods(block, text) for block in with_note(document, Text(text, "notice", link)).blocks]
    if not tiles and included.tables:
        table = replace(
            included.tables[0], key="with_set_aside", title=f"{included.tables[0].title}, with what was set aside"
        )
        blocks.append(Section("set-aside", "With what was set aside", [table]))
    return replace(
        document, blocks=blocks, data=document.data | {"set_aside": listed(project), "with_set_aside": included.data}
    )


def with_note(document: Document, note: Block) -> Document:
    """Inside its answer, which is all that the overview shows."""
    first = document.answer
    blocks = [replace(first, blocks=[*first.blocks, note]) if block is first else block for block in document.blocks]
    return replace(document, blocks=blocks)


def _in_methods(block: Block, text: str) -> Block:
    if isinstance(block, Section) and block.key == "methods":
        return replace(block, blocks=[*block.blocks, Text(text)])
    return block


def scores_with_it(project: Project, grader: Rater) -> list[str]:
    """For each run that has lost responses to it, the score with them."""
    sentences = []
    for part in project.runs.exclude(set_aside=None).exclude(dataset=None).order_by("pk"):
        runs = [part, *project.runs.filter(pk=part.split_from_id or 0)]
        value = scores.run_score(np.concatenate([scored.load(run, grader).score for run in runs]))
        if value is not None:
            sentences.append(f"With the responses that were set aside, {runs[-1]} would score {figure(value)}.")
    return sentences
