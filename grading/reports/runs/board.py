"""Which runs stand on a leaderboard, and on which conversations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grading.analysis import alike, caching, loading, scored
from grading.analysis.alike import CommonConversations
from grading.analysis.loading import Conversations
from grading.rendering import links
from grading.rendering.document import Answer, Block, Cell, Document, Link, Table, Text
from grading.rendering.document import columns as heads
from grading.rendering.links import Url
from grading.reports.agreement.answer import with_standing
from grading.stats import scores
from grading.stats.arrays import Ints
from reviews.core.display import counted, figure, interval
from reviews.core.errors import UserError
from reviews.datasets import versions
from reviews.judgments import graders
from reviews.models import Dataset, Project, Rater, Run

# Unless runs are picked by hand, one that is far less complete than the rest does not shrink their ranking.
MIN_COVERAGE = 0.9


@dataclass(frozen=True)
class RankedRuns:
    """The runs that are ranked, best first, and those that are not."""

    runs: list[Run]
    alike: CommonConversations
    conversations: Conversations
    unranked: list[tuple[Run, scored.RunScores]]

    @property
    def shared_ids(self) -> Ints:
        return self.conversations.ids[self.alike.shared]


@dataclass(frozen=True)
class Leaderboard:
    dataset: Dataset
    grader: Rater | None
    runs: list[Run]
    is_picked: bool = False

    def url(self, page: str, *args: int, **values: object) -> Url:
        """It keeps to this dataset, where a run answered a larger one."""
        return links.to(self.project, page, *args, grader=self.grader, dataset=self.dataset.exact, **values)

    def link(self, run: Run) -> Link:
        return Link(run.name, self.url("run", run.pk))

    @property
    def project(self) -> Project:
        return self.dataset.project

    def report(self, build: Callable[..., Document], *args: object) -> Document:
        """`build(board, standings, *args)`, kept until a response or a verdict arrives."""
        return with_standing(self._report(build, args), self.project, self.grader)

    @caching.cached(caching.of_content)
    def _report(self, build: Callable[..., Document], args: tuple[object, ...]) -> Document:
        return build(self, self.standings(), *args)

    def hardest(self, standings: RankedRuns, size: int) -> list[int]:
        """The ids of the conversations of a Hard subset, by the paper's rule."""
        if not standings.runs or (self.is_picked and standings.unranked):
            raise UserError("Choose runs that this grader has graded, on conversations that they share.")
        common = standings.alike
        means = np.column_stack([np.divide(*common.sums(n, one.score)) for n, one in enumerate(common.runs)])
        chosen: list[int] = standings.shared_ids[scores.hardest(means, size)].tolist()
        if len(chosen) < size:
            raise UserError(f"Only {len(chosen):,} of the shared conversations have a run that scores above zero.")
        return chosen

    def standings(self) -> RankedRuns:
        # A run on a larger dataset stands here with its responses to this one alone.
        wanted = loading.conversation_ids(self.dataset)
        found = {run: scored.load(run, self.grader).to(wanted) for run in self.runs}
        conversations = loading.conversations(self.project)
        sizes = {run: int(alike.complete(one, conversations).sum()) for run, one in found.items()}
        least = max(0 if self.is_picked else MIN_COVERAGE * max(sizes.values(), default=0), 1)
        ranked = [run for run, size in sizes.items() if size >= least]
        shared = CommonConversations.of([found[run] for run in ranked], conversations)
        order = sorted(range(len(ranked)), key=lambda n: -shared.mean(n)) if shared.size else []
        best_first = [ranked[n] for n in order]
        unranked = [(run, one) for run, one in found.items() if run not in best_first]
        return RankedRuns(best_first, shared.only(order), conversations, unranked)

    def answer(self, standings: RankedRuns, sentence: str = "") -> Answer:
        """That sentence, or else who leads, with what it rests on."""
        if not standings.runs:
            text = "These runs have no conversation that is complete in all of them, so there is no ranking yet."
            return Answer(text, Link("Grade a run", links.to(self.project, "graders")))
        basis = (
            f"{counted(len(standings.runs), 'run')} on {self.dataset.cited}, as graded by {self.grader}, over the "
            f"{counted(standings.alike.size, 'conversation')} complete in all of them."
        )
        return Answer(sentence or _who_leads(standings), blocks=[Text(basis, "hint")])

    def gaps(self, standings: RankedRuns) -> list[Block]:
        """The runs that are incomplete or unranked, which every report on a board owns up to."""
        ranked = [
            (run, one, "yes") for run, one in zip(standings.runs, standings.alike.runs, strict=True) if one.incomplete
        ]
        rows: list[list[Cell]] = [
            [self.link(run), is_ranked, len(one.ids), one.incomplete, interval(one.bounds) if one.bounds else "none"]
            for run, one, is_ranked in ranked + [(run, one, "no") for run, one in standings.unranked]
        ]
        if not rows:
            return []
        title = "Incomplete and unranked runs"
        titles = heads("Run", "Ranked", "Responses|number", "Incomplete|number", "Own score, at worst and best")
        text = (
            "A response that lacks a verdict has no score, so its conversation is left out for every run. A run that "
            "covers far fewer conversations than the rest is ranked with them only if you pick it."
        )
        return [Table("unranked", title, titles, rows, note=text)]


def _who_leads(standings: RankedRuns) -> str:
    means = np.clip([standings.alike.mean(n) for n in range(len(standings.runs))], 0, 1)
    leaders = [run.name for run, mean in zip(standings.runs, means, strict=True) if means[0] - mean <= scores.TIE]
    if len(means) == 1:
        return f"{leaders[0]} scores {figure(means[0])}."
    return f"{' and '.join(leaders)} {'share' if len(leaders) > 1 else 'has'} the highest score, {figure(means[0])}."


def usual_dataset(project: Project) -> Dataset | None:
    """That of the first run by a model, or else by physicians."""
    run = min(project.runs.scored(), key=lambda run: run.by_physicians, default=None)
    return run.dataset if run else None


def usual(project: Project) -> Leaderboard | None:
    """The one that the leaderboard's page shows unless it is asked for another."""
    dataset = usual_dataset(project)
    return Leaderboard(dataset, graders.meant(project), runs_on(dataset)) if dataset else None


def runs_on(dataset: Dataset) -> list[Run]:
    """Its own runs, and those of datasets that contain it with the same rubrics, as main does Hard."""
    return list(dataset.project.runs.scored().filter(dataset__in=[dataset.pk, *_containing(dataset)]))


def datasets_of(run: Run) -> list[Dataset]:
    """Its own, and those that its own contains."""
    every = run.project.datasets.order_by("pk")
    return [
        one for one in every if one.pk == run.dataset_id or (not one.is_archived and run.dataset_id in _containing(one))
    ]


_containing = caching.cached(caching.of_content)(versions.containing)
