"""Which runs stand on a leaderboard, and on which conversations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from django.db.models import Exists, OuterRef

from grading.reports import caching, columns, links
from grading.reports.columns import Conversations
from grading.reports.document import Block, Document, Link, Text
from grading.reports.runs import alike, scored
from grading.reports.runs.alike import Alike
from reviews.display import counted
from reviews.models import Dataset, Rater, Run

# Unless runs are picked by hand, one that is far less complete than the rest does not shrink their ranking.
MIN_COVERAGE = 0.9


@dataclass(frozen=True)
class Field:
    """The runs that are ranked, best first, and those that are not."""

    runs: list[Run]
    alike: Alike
    conversations: Conversations
    unranked: list[tuple[Run, scored.Scored]]


@dataclass(frozen=True)
class Board:
    dataset: Dataset
    grader: Rater | None
    runs: list[Run]
    is_picked: bool = False

    def link(self, run: Run) -> Link:
        return Link(run.name, links.to(self.dataset.project, "run", run.pk, grader=self.grader))

    def report(self, build: Callable[..., Document], *args: object) -> Document:
        """`build(board, field, *args)`, kept until a response or a verdict arrives."""
        key = (
            build.__name__,
            self.dataset.pk,
            self.grader and self.grader.pk,
            [r.pk for r in self.runs],
            self.is_picked,
            args,
        )
        return caching.cached(self.dataset.project, key, lambda: build(self, self.field(), *args), uses_labels=False)

    def field(self) -> Field:
        found = [scored.load(run, self.grader) for run in self.runs]
        conversations = columns.conversations(self.dataset.project)
        within = np.isin(conversations.ids, columns.integer_columns([self.dataset.entries.all()], "conversation")[0])
        sizes = [int((alike.complete(one, conversations) & within).sum()) for one in found]
        least = max(0 if self.is_picked else MIN_COVERAGE * max(sizes, default=0), 1)
        ranked = [n for n, size in enumerate(sizes) if size >= least]
        shared = Alike.of([found[n] for n in ranked], conversations, within)
        ranked = ranked if shared.size else []
        means = {n: found[n].score[shared.rows(place)].mean() for place, n in enumerate(ranked)}
        ranked.sort(key=lambda n: -means[n])
        return Field(
            [self.runs[n] for n in ranked],
            Alike.of([found[n] for n in ranked], conversations, within),
            conversations,
            [(run, one) for n, (run, one) in enumerate(zip(self.runs, found, strict=True)) if n not in ranked],
        )

    def basis(self, field: Field) -> Block:
        if not field.runs:
            link = Link("Grade a run.", links.to(self.dataset.project, "graders"))
            return Text(
                "These runs have no conversation that is complete in all of them, so there is no ranking yet.",
                "lead",
                link,
            )
        return Text(
            f"{counted(len(field.runs), 'run')} on {self.dataset.cited}, as graded by {self.grader}, over the "
            f"{counted(field.alike.size, 'conversation')} complete in all of them.",
            "lead",
        )


def runs_on(dataset: Dataset) -> list[Run]:
    """Its own runs, and those of datasets that contain it with the same rubrics, as main does Hard."""
    runs = scored.runs_of(dataset.project)

    def containing() -> set[int]:
        others = {run.dataset for run in runs if run.dataset and run.dataset.name != dataset.name}
        return {
            o.pk
            for o in others
            if not dataset.entries.filter(
                ~Exists(o.entries.filter(conversation=OuterRef("conversation"), rubric=OuterRef("rubric")))
            ).exists()
        }

    fitting = {dataset.pk} | caching.cached(dataset.project, ("containing", dataset.pk), containing, uses_labels=False)
    return [run for run in runs if run.dataset_id in fitting]
