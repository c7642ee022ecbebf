"""Which model is better?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from grading.analysis import checklist, loading, scored
from grading.analysis.alike import CommonConversations
from grading.analysis.checklist import Asked, Results
from grading.rendering import links
from grading.rendering.charts.forest import Axis, Line
from grading.rendering.charts.funnel import Band
from grading.rendering.document import Block, Link, Text, Tile, Tiles
from grading.reports.agreement import looks
from grading.reports.runs import paired
from grading.reports.studies.inquiry import Finding, Inquiry, Prospect, Prospects, settled_if
from grading.stats import settling
from grading.stats.anytime import Watch
from grading.stats.bootstrap import Estimate
from grading.stats.settling import MIN_TO_SETTLE, Belief, Outlook
from reviews.core.display import counted, signed
from reviews.datasets import names
from reviews.judgments import graders
from reviews.models import Purpose, Rater, Run, Study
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

    def difference(self, response_ids: Sequence[int], watch: Watch | None) -> tuple[Estimate, int]:
        """On these responses, with the number of conversations that it rests on."""
        own = [one.where(np.isin(one.ids, response_ids)) for one in self._scores]
        if len(own) < 2 or not len(own[0].ids):
            return Estimate(None), 0
        if self.criterion_id:
            found = paired.by_criterion(self._results.to(own[0].conversation_id), watch)
            return (found[0].difference, found[0].conversations) if found else (Estimate(None), 0)
        alike = CommonConversations.of(own, self._conversations)
        return paired.by_score(alike, watch)[-1] if alike.size else Estimate(None), alike.size


class Better(Inquiry):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.first, self.second = self.plan.run, self.plan.against
        runs = self.project.runs.filter(pk__in=study.cases.filter(purpose=Purpose.GRADING).values("response__run"))
        ordered = sorted(runs, key=lambda run: run.name != self.first)
        self.pair = _Pair(ordered, self.plan.criterion, Rater.all_physicians(self.project))
        self.margin, self.watch = self.plan.margin * self.pair.span, looks.of_study(study)
        self.axis = Axis(f"{self.first} minus {self.second}", Line("No difference", 0))
        self.rule = (
            f"From {MIN_TO_SETTLE} conversations, it is settled once the interval leaves out zero, or lies within "
            f"{self.margin:.3g} of it."
        )
        ids = dict(zip("ab", (run.pk for run in ordered), strict=False))
        url = links.to(self.project, "compare", grader=self.pair.rater, study=study.pk, **ids)
        self.report = Link("Read the comparison", url)

    def bounds(self, last: Estimate) -> Band:
        return Band("Margin", -self.margin, self.margin)

    def finding(self, responses: Sequence[int] | None = None) -> Finding:
        done = list(chain(*progress.completed(self.study))) if responses is None else responses
        difference, size = self.pair.difference(done, self.watch)
        low, high = difference.interval or (-math.inf, math.inf)
        is_settled = size >= MIN_TO_SETTLE and bool(settling.is_difference_settled(low, high, self.margin))
        if responses is not None:
            return Finding("", difference, settled_if(is_settled))
        tile = Tile(self.axis.title, difference, "signed", f"over {counted(size, 'conversation')}")
        blocks: list[Block] = [Tiles([tile])] if size else []
        if lost := len(done) // 2 - size:
            blocks.append(
                Text(
                    f"This leaves out {counted(lost, 'conversation')} with a criterion that nobody could judge.",
                    "notice",
                )
            )
        unsettled = f"It is not settled which of {self.first} and {self.second} is better."
        text = self._in_words(low, high) if is_settled else unsettled
        shown = (
            "The two models were shown to be about as good" if low <= 0 <= high else "One model was shown to be better"
        )
        plain = f"{shown}." if is_settled else "It did not show which of the two models is better."
        return Finding(text + self.coverage(), difference, settled_if(is_settled), blocks=blocks, in_plain_words=plain)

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


def prospects(proposal: Proposal) -> Prospects:
    plan, project = proposal.plan, proposal.study.project
    runs = [names.run(project, name) for name in (plan.run, plan.against)]
    responses = [candidate.response_id for candidate in proposal.pool]
    belief, deviation = USUAL_DIFFERENCE, USUAL_DEVIATION
    basis = f"Nothing is known of these runs yet, so they are taken to differ by about {belief.deviation} of the scale."
    for rater in filter(None, [graders.meant(project), Rater.all_physicians(project)]):
        pair = _Pair(runs, plan.criterion, rater)
        found, count = pair.difference(responses, None)
        if found.value is None or not found.error:
            continue
        value, error = found.value / pair.span, found.error / pair.span
        belief = belief.updated(Estimate(value, error=math.hypot(error, 0 if rater.is_physicians else GRADER_DOUBT)))
        deviation = math.sqrt(settling.blended(deviation**2, error**2 * count, count))
        basis = (
            f"The chance rests on the difference of {signed(found.value)} that {rater} found over "
            f"{counted(count, 'conversation')}, and allows for how unsure that is."
        )

    def outlook(supposed: Belief, size: int) -> Outlook:
        return settling.of_difference(supposed, deviation, plan.margin, size)

    def cases(size: int) -> dict[str, Outlook]:
        return {
            f"They differ by {gap:g} of the scale" if gap else "They do not differ": outlook(Belief(gap), size)
            for gap in SUPPOSED
        }

    return lambda size: Prospect(outlook(belief, size), basis, partial(cases, size))
