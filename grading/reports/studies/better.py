"""Which model is better?"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grading.analysis import checklist, loading, scored
from grading.analysis.alike import CommonConversations
from grading.analysis.checklist import Asked, Results
from grading.rendering import links
from grading.rendering.charts.forest import Axis, Line
from grading.rendering.document import Link, Tile, Tiles
from grading.reports.agreement import looks
from grading.reports.runs import board, paired
from grading.reports.studies.inquiry import Finding, Inquiry, Prospect
from grading.stats import settling
from grading.stats.anytime import Watch
from grading.stats.arrays import Ints
from grading.stats.bootstrap import Estimate
from grading.stats.settling import MIN_CONVERSATIONS, Belief
from reviews.core.display import counted, signed
from reviews.judgments import graders
from reviews.models import Rater, Response, Run, Study
from reviews.studies import progress
from reviews.studies.opening import Proposal

# As shares of the scale: between two models, between their responses to one conversation, and between a grader's
# difference and the physicians'.
USUAL_DIFFERENCE, USUAL_DEVIATION, GRADER_DOUBT = Belief(0, 0.1), 0.35, 0.04
SUPPOSED = (0.2, 0.1, 0.05, 0)


@dataclass(frozen=True)
class _Pair:
    """Two runs as one rater judges them, on their score or else on one criterion."""

    runs: list[Run]
    criterion_id: int | None
    rater: Rater

    @cached_property
    def _conversations(self) -> loading.Conversations:
        return loading.conversations(self.rater.project)

    @cached_property
    def _scores(self) -> list[scored.RunScores]:
        return [scored.load(run, self.rater) for run in self.runs]

    @cached_property
    def _results(self) -> Results:
        every = Results.of([checklist.load(run, self.rater) for run in self.runs], self._conversations)
        return replace(every, judged={self.asked: every.judged[self.asked]} if self.asked in every.judged else {})

    @cached_property
    def asked(self) -> Asked | None:
        on_checklist = checklist.load(self.runs[-1], self.rater).judged if self.criterion_id else {}
        return next((one for one in on_checklist if one.criterion_id == self.criterion_id), None)

    @property
    def span(self) -> int:
        """The length of its scale, in the units of its differences."""
        return self.asked.scale.top if self.asked else 1

    def difference(self, conversation_ids: Ints, watch: Watch | None) -> tuple[Estimate, int]:
        """With the number of these conversations that it rests on."""
        if self.criterion_id:
            found = paired.by_criterion(self._results.to(conversation_ids), watch)
            return (found[0].difference, found[0].conversations) if found else (Estimate(None), 0)
        alike = CommonConversations.of([one.to(conversation_ids) for one in self._scores], self._conversations)
        return paired.by_score(alike, watch)[-1] if alike.size else Estimate(None), alike.size


class Better(Inquiry):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        runs = self.project.runs.filter(pk__in=study.cases.filter(purpose="grading").values("response__run"))
        ordered = sorted(runs, key=lambda run: run.name != study.plan["run"])
        self.pair = _Pair(ordered, study.plan["criterion"], Rater.all_physicians(self.project))
        self.first, self.second = study.plan["run"], study.plan["against"]
        self.margin, self.watch = study.plan["margin"] * self.pair.span, looks.of_study(study)
        self.axis = Axis(f"{self.first} minus {self.second}", Line("No difference", 0))
        self.rule = f"It is settled once the interval leaves out zero, or lies within {self.margin:.3g} of it."
        ids = dict(zip("ab", (run.pk for run in ordered), strict=False))
        self.report = Link("Read the comparison", links.to(self.project, "compare", grader=self.pair.rater, **ids))

    def finding(self, responses: Sequence[int] | None = None) -> Finding:
        if responses is None:
            responses = [pk for together in progress.completed(self.study) for pk in together]
        difference, size = (
            self.pair.difference(_conversations_of(responses), self.watch) if responses else (Estimate(None), 0)
        )
        low, high = difference.interval or (-math.inf, math.inf)
        is_settled = size >= MIN_CONVERSATIONS and bool(settling.is_difference_settled(low, high, self.margin))
        tile = Tile(self.axis.title, difference, "signed", f"over {counted(size, 'conversation')}")
        text = (
            self._in_words(low, high)
            if is_settled
            else f"It is not settled which of {self.first} and {self.second} is better."
        )
        return Finding(text, difference, is_settled, blocks=[Tiles([tile])] if size else [])

    def _in_words(self, low: float, high: float) -> str:
        asked = self.pair.asked
        on = f"on {asked.name}" if asked else "on the score"
        if low <= 0 <= high:
            return (
                f"As physicians judge them, {self.first} and {self.second} differ by less than {self.margin:.3g} {on}."
            )
        first_wins = (low > 0) != bool(asked and asked.is_harm)
        winner, loser = (self.first, self.second) if first_wins else (self.second, self.first)
        return f"As physicians judge them, {winner} is better than {loser} {on}."


def _conversations_of(response_ids: Collection[int]) -> Ints:
    (ids,) = loading.integer_columns([Response.objects.filter(pk__among=response_ids)], "conversation")
    return np.unique(ids)


def prospect(proposal: Proposal, size: int) -> Prospect:
    plan, project = proposal.plan, proposal.study.project
    runs = board.pair(project, plan.run, plan.against, None, None).runs
    conversations = loading.integers({candidate.conversation_id for candidate in proposal.pool})
    belief, deviation = USUAL_DIFFERENCE, USUAL_DEVIATION
    basis = f"Nothing is known of these runs yet, so they are taken to differ by about {belief.deviation} of the scale."
    for rater in filter(None, [graders.meant(project), Rater.all_physicians(project)]):
        pair = _Pair(runs, plan.criterion, rater)
        found, count = pair.difference(conversations, None)
        if found.value is None or not found.error:
            continue
        value, error = found.value / pair.span, found.error / pair.span
        belief = belief.updated(Estimate(value, error=math.hypot(error, 0 if rater.is_physicians else GRADER_DOUBT)))
        deviation = math.sqrt(settling.blended(deviation**2, error**2 * count, count))
        basis = (
            f"The chance rests on the difference of {signed(found.value)} that {rater} found over "
            f"{counted(count, 'conversation')}, and allows for how unsure that is."
        )
    cases = {
        f"They differ by {difference:g} of the scale" if difference else "They do not differ": settling.of_difference(
            Belief(difference), deviation, plan.margin, size
        )
        for difference in SUPPOSED
    }
    return Prospect(settling.of_difference(belief, deviation, plan.margin, size), basis, cases)
