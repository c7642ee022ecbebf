"""Which runs stand on a leaderboard, and on which conversations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from grading.analysis import alike, caching, checklist, loading, scored
from grading.analysis.alike import CommonConversations
from grading.analysis.checklist import Results, RunResults
from grading.analysis.loading import Conversations
from grading.rendering import links
from grading.rendering.document import Answer, Block, Cell, Document, Link, Table, Text
from grading.rendering.document import columns as heads
from grading.rendering.links import Url
from grading.reports.agreement.answer import qualified
from grading.reports.runs.on_checklist import NO_POINTS, lacking_verdicts, way_to_judge
from grading.stats import scores
from grading.stats.arrays import Ints
from reviews.core import display
from reviews.core.display import counted, figure, interval
from reviews.core.errors import UserError
from reviews.datasets import facets, names, versions
from reviews.judgments import graders
from reviews.models import Dataset, Item, Project, Rater, Run, Study
from reviews.studies import progress

# Unless runs are picked by hand, one that is far less complete than the rest does not shrink their ranking.
MIN_COVERAGE = 0.9
# Likewise on the checklist, where physicians' work arrives a response at a time.
MIN_JUDGED = 0.5
CARRY = "A run on an earlier version of a dataset can be carried to the newest, on that dataset's page."


@dataclass(frozen=True)
class RankedRuns:
    """The runs that are ranked, best first, and those that are not."""

    runs: list[Run]
    alike: CommonConversations
    conversations: Conversations
    unranked: list[tuple[Run, scored.RunScores]]
    # Each run's judgments on the checklist, whether or not it has a score.
    on_checklist: list[RunResults]

    @property
    def shared_ids(self) -> Ints:
        return self.conversations.ids[self.alike.shared]


@dataclass(frozen=True)
class Leaderboard:
    dataset: Dataset
    grader: Rater | None
    runs: list[Run]
    is_picked: bool = False
    subgroup: str = ""
    # Only the responses that this study has completed.
    study: Study | None = None

    def url(self, page: str, *args: int, **values: object) -> Url:
        """It keeps to this dataset, where a run answered a larger one."""
        kept = {"dataset": self.dataset, "subgroup": self.subgroup, "study": self.study and self.study.pk}
        return links.to(self.project, page, *args, grader=self.grader, **kept, **values)

    def link(self, run: Run) -> Link:
        return Link(run.name, self.url("run", run.pk))

    @property
    def project(self) -> Project:
        return self.dataset.project

    def report(self, build: Callable[..., Document], *args: object) -> Document:
        """`build(board, standings, *args)`, kept until a response or a verdict arrives."""
        return qualified(self.project, self.grader, lambda rater: replace(self, grader=rater)._report(build, args))

    @caching.cached(lambda board: (caching.of_labels if board.study else caching.of_content)(board))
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
        wanted = loading.conversation_ids(self.dataset, self.subgroup)
        found = {run: scored.load(run, self.grader).to(wanted) for run in self.runs}
        if self.study:
            done = list(chain(*progress.completed(self.study)))
            found = {run: one.where(np.isin(one.ids, done)) for run, one in found.items()}
            wanted = np.concatenate([one.conversation_id for one in found.values()])
        conversations = loading.conversations(self.project)
        sizes = {run: int(alike.complete(one, conversations).sum()) for run, one in found.items()}
        least = max(0 if self.is_picked else MIN_COVERAGE * max(sizes.values(), default=0), 1)
        ranked = [run for run, size in sizes.items() if size >= least]
        shared = CommonConversations.of([found[run] for run in ranked], conversations)
        order = sorted(range(len(ranked)), key=lambda n: -shared.mean(n)) if shared.size else []
        best_first = [ranked[n] for n in order]
        has_points = any(one.bounds for one in found.values())
        unranked = [(run, one) for run, one in found.items() if run not in best_first and has_points]
        on_checklist = [one.to(wanted) for one in checklist.load_all(self.runs, self.grader)]
        return RankedRuns(best_first, shared.only(order), conversations, unranked, on_checklist)

    def results(self, standings: RankedRuns) -> Results:
        """On the checklist, of the runs that have judgments on enough conversations to stand beside the rest."""
        sizes = [len(one.conversation_ids) for one in standings.on_checklist]
        least = 0 if self.is_picked else max(MIN_JUDGED * max(sizes, default=0), 1)
        kept = [one for one, size in zip(standings.on_checklist, sizes, strict=True) if size >= least]
        return Results.of(kept, standings.conversations)

    @property
    def where(self) -> str:
        within = [display.tag(self.subgroup), self.study and f"the study “{self.study}”"]
        narrowed = ", ".join(words for words in within if words)
        return f"{self.dataset.cited} ({narrowed})" if narrowed else self.dataset.cited

    def answer(self, standings: RankedRuns, sentence: str = "") -> Answer:
        """That sentence, or else who leads, with what it rests on."""
        if not standings.runs:
            return self._unranked(standings)
        basis = (
            f"{counted(len(standings.runs), 'run')} on {self.where}, as graded by {self.grader}, over the "
            f"{counted(standings.alike.size, 'conversation')} complete in all of them."
        )
        return Answer(sentence or _who_leads(standings), blocks=[Text(basis, "hint")])

    def _unranked(self, standings: RankedRuns) -> Answer:
        choose = Link("Choose a checklist", links.to(self.project, "checklist", dataset=self.dataset))
        if not (standings.unranked or any(one.judged for one in standings.on_checklist)):
            if Item.objects.filter(response__run__in=self.runs).exists():
                return Answer(f"{NO_POINTS} To rank these runs, ask the same criteria of all of them.", choose)
            return Answer("These runs have no criteria to be judged on yet.", choose)
        if not standings.unranked and self.results(standings):
            return Answer(NO_POINTS, Link("See the results on the checklist", self.url("runs")))
        text = "These runs have no conversation that is complete in all of them, so there is no ranking yet."
        return Answer(text, way_to_judge(self.project, self.grader))

    def gaps(self, standings: RankedRuns) -> list[Block]:
        """The runs that are incomplete or unranked, which every report on a board owns up to."""
        ranked = [
            (run, one, "yes") for run, one in zip(standings.runs, standings.alike.runs, strict=True) if one.incomplete
        ]
        rows: list[list[Cell]] = [
            [self.link(run), is_ranked, len(one.ids), one.incomplete, interval(one.bounds) if one.bounds else "none"]
            for run, one, is_ranked in ranked + [(run, one, "no") for run, one in standings.unranked]
        ]
        lacking = lacking_verdicts(standings.on_checklist, self.grader)
        if not rows:
            return lacking
        title = "Incomplete and unranked runs"
        titles = heads("Run", "Ranked", "Responses|number", "Incomplete|number", "Own score, at worst and best")
        text = (
            "A response that lacks a judgment has no score, so its conversation is left out for every run. A run that "
            "covers far fewer conversations than the rest is ranked with them only if you pick it."
        )
        return [Table("unranked", title, titles, rows, note=text), *lacking]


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
    return Leaderboard(dataset, graders.scorer(project), runs_on(dataset)) if dataset else None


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


def shared_datasets(first: Run, second: Run) -> list[Dataset]:
    """Those on which two runs can be compared. First comes that of whichever run's rubrics the other has too."""
    of_second = datasets_of(second)
    shared = [dataset for dataset in datasets_of(first) if dataset in of_second]
    return sorted(shared, key=lambda dataset: (dataset != first.dataset, dataset != second.dataset))


def pair(project: Project, run: str | None, against: str | None, grader: str | None, tag: str | None) -> Leaderboard:
    """By the names that a command or the API was given."""
    first, second = (names.run(project, name, scored=True) for name in (run, against))
    if first == second:
        raise UserError("Name two different runs.", about="against")
    if not (shared := shared_datasets(first, second)):
        where = " and ".join(f"“{one}” is on {one.dataset.exact}" for one in (first, second) if one.dataset)
        raise UserError(f"{where}, so they were not given the same conversations and criteria. {CARRY}")
    available = [one for one in scored.graders_of(first) if one in scored.graders_of(second)]
    rater = graders.scorer_by_script(project, grader, available)
    return Leaderboard(shared[0], rater, [first, second], True, facets.known_tag(project, tag))
