"""What score would physicians give?"""

from collections.abc import Sequence

import numpy as np

from grading.analysis import scored
from grading.rendering import links
from grading.rendering.charts.forest import Axis
from grading.rendering.document import Block, Link, Text, Tile, Tiles
from grading.reports.agreement import looks
from grading.reports.runs import corrected
from grading.reports.studies.inquiry import Finding, Inquiry, Prospect
from grading.stats import anytime, correction, settling
from grading.stats.bootstrap import Estimate
from grading.stats.settling import MIN_CONVERSATIONS, ExpectedScore
from reviews.core.display import counted, figure, interval
from reviews.datasets import names
from reviews.models import Rater, Study
from reviews.studies import progress
from reviews.studies.opening import Proposal

# Of one response's score, as on HealthBench.
USUAL_VARIANCE = 0.3**2


class Score(Inquiry):
    """With a grader it is the corrected score, and without one the mean of the physicians' own scores."""

    style = "figure"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.run = self.project.runs.filter(responses__cases__study=study, responses__cases__purpose="grading").first()
        self.width, self.own = study.plan["width"], set(progress.finished(study).values_list("response", flat=True))
        self.sample = corrected.load(self.run, study.grader) if self.run and study.grader else None
        self.axis = Axis("Score")
        self.rule = f"It is settled once the interval is no more than {self.width:g} wide."
        page, rater = ("corrected", study.grader) if study.grader else ("run", Rater.all_physicians(self.project))
        self.report = Link(
            "Read the report", links.to(self.project, page, self.run.pk, grader=rater) if self.run else ""
        )

    def finding(self, responses: Sequence[int] | None = None) -> Finding:
        kept = self.own if responses is None else set(responses)
        if self.sample:
            sample = self.sample.without(list(self.own - kept))
            estimate, size = sample.estimate(), sample.conversations
        else:
            estimate, size = self._by_physicians_alone(kept)
        name = self.study.plan["run"]
        if size < MIN_CONVERSATIONS or not estimate.interval:
            text = f"A score for {name} needs {MIN_CONVERSATIONS} conversations, and so far it has {size}."
            return Finding(text, Estimate(None), is_settled=False)
        low, high = estimate.interval
        text = f"Physicians would give {name} a score of about {figure(estimate.value)} ({interval((low, high))})."
        tile = Tile("Score", estimate, "figure", f"from physicians on {counted(size, 'conversation')}")
        return Finding(text, estimate, high - low <= self.width, blocks=[Tiles([tile])])

    def _by_physicians_alone(self, responses: set[int]) -> tuple[Estimate, int]:
        watch = looks.of_study(self.study)
        if not (self.run and watch):
            return Estimate(None), 0
        found = scored.load(self.run, Rater.all_physicians(self.project))
        rows = np.isin(found.ids, list(responses)) & ~np.isnan(found.score)
        size = len(np.unique(found.conversation_id[rows]))
        mean = corrected.plain_mean(found.conversation_id[rows], found.score[rows]) if size else Estimate(None)
        now = anytime.widened(mean, size, watch.level, lowest=0)
        if responses.isdisjoint(watch.overrun):
            return now, size
        return anytime.narrowed(now, self._by_physicians_alone(responses - set(watch.overrun))[0]), size


def prospect(proposal: Proposal, size: int) -> Prospect:
    plan, grader = proposal.plan, proposal.study.grader
    run = names.run(proposal.study.project, plan.run, scored=True)
    sample = corrected.load(run, grader) if grader else None
    if sample and len(sample.ids):
        so_far, total = sample.corrected(), len(sample.ids)
        floor = correction.variance_of_mean(sample.grader, sample.conversation)
        expected = ExpectedScore.of(float(sample.grader.var()), floor, int(sample.is_in.sum()), total, so_far)
        known = (
            f"physicians' scores on {counted(sample.conversations, 'conversation')}"
            if so_far
            else f"the spread of {grader}'s scores"
        )
        basis = f"The chance rests on {known}."
    else:
        total = len(proposal.pool)
        expected = ExpectedScore(USUAL_VARIANCE / total, USUAL_VARIANCE, 0.5, 0, total)
        basis = "With no grader's scores to go on, responses are taken to vary as much as on HealthBench."
    size = min(size, expected.total - expected.sampled)
    notes: list[Block] = []
    if (reached := expected.sampled + size) >= MIN_CONVERSATIONS:
        width = expected.widths(np.array([reached]), expected.residual)[0]
        notes.append(Text(f"If it ran to its end, the interval would be about {width:.2g} wide."))
    return Prospect(settling.of_score(expected, plan.width, size), basis, notes=notes)
