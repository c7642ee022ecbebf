"""What score would physicians give?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from grading.rendering import links
from grading.rendering.charts.forest import Axis
from grading.rendering.charts.funnel import Band
from grading.rendering.document import Block, Link, Text, Tile, Tiles
from grading.reports.runs import corrected
from grading.reports.runs.sample import Sample, load_sample
from grading.reports.studies.inquiry import Finding, Inquiry, Prospect, Prospects, settled_if
from grading.stats import correction, settling
from grading.stats.bootstrap import Estimate
from grading.stats.correction import MIN_CONVERSATIONS
from grading.stats.settling import ExpectedScore, Outlook
from reviews.core import bulk
from reviews.core.display import counted
from reviews.datasets import names
from reviews.models import Study
from reviews.studies import progress
from reviews.studies.opening import Proposal

# Of one response's score, as on HealthBench.
USUAL_VARIANCE = 0.3**2
TOO_FEW = "It gathered too few labels to give the model a score."


class Score(Inquiry):
    style = "figure"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.run = names.run(self.project, self.plan.run)
        self.sample, self.own = load_sample(self.run, study.grader), bulk.ids_of(progress.finished(study), "response")
        self.axis = Axis("Score")
        self.rule = f"It is settled once the interval is no more than {self.plan.width:g} wide."
        self.report = Link("Read the report", links.to(self.project, "corrected", self.run.pk, grader=study.grader))

    def bounds(self, last: Estimate) -> Band:
        middle = float(np.mean(last.interval or 0))
        return Band("The width that you want", middle - self.plan.width / 2, middle + self.plan.width / 2)

    def finding(self, responses: Sequence[int] | None = None) -> Finding:
        sample = self.sample if responses is None else self.sample.without(list(self.own - set(responses)))
        estimate, blocks = sample.estimate(), corrected.left_out(sample)
        if sample.draw.blocking:
            blocks.append(replace(corrected.why_held_up(sample.draw), link=Link("See which.", self.report.url)))
        if not estimate.interval:
            needs = f"A score for {self.run} needs {MIN_CONVERSATIONS} conversations"
            return Finding(
                f"{needs}, and so far it has {sample.conversations}.",
                estimate,
                None,
                blocks=blocks,
                in_plain_words=TOO_FEW,
            )
        low, high = estimate.interval
        tile = Tile("Score", estimate, "figure", f"from physicians on {counted(sample.conversations, 'conversation')}")
        text = corrected.in_words(self.run, sample, estimate)
        plain = f"By the physicians' labels, the model earns about {estimate.value:.0%} of the points that it could."
        return Finding(text, estimate, settled_if(high - low <= self.plan.width), None, [Tiles([tile]), *blocks], plain)


def prospects(proposal: Proposal) -> Prospects:
    run = names.run(proposal.study.project, proposal.plan.run)
    return partial(_prospect, proposal, load_sample(run, proposal.study.grader))


def _prospect(proposal: Proposal, sample: Sample, size: int) -> Prospect:
    plan, grader = proposal.plan, proposal.study.grader
    so_far, have = sample.corrected(), int(sample.is_in.sum())
    total = max(len(sample.ids) - len(proposal.used_up), have + 1)
    conversations = len(
        {candidate.conversation_id for candidate in proposal.pool} | set(sample.conversation[sample.is_in])
    )
    if (most := min(conversations, sample.conversations + size)) < MIN_CONVERSATIONS:
        return Prospect(Outlook(0, size), f"A score needs {MIN_CONVERSATIONS} conversations, and this can have {most}.")
    if sample.has_grader or so_far:
        floor = correction.variance_of_mean(sample.grader, sample.conversation) * len(sample.ids) / total
        expected = ExpectedScore.of(float(sample.grader.var()), floor, have, total, so_far)
        known = f"physicians' scores on {counted(sample.conversations, 'conversation')}"
        basis = f"The chance rests on {known if so_far else f'the spread of the scores by {grader}'}."
    else:
        expected = ExpectedScore(USUAL_VARIANCE / conversations, USUAL_VARIANCE, 0.5, have, total)
        basis = "With no grader's scores to go on, responses are taken to vary as much as on HealthBench."
    size = min(size, total - have)
    width = expected.widths(np.array([max(have + size, MIN_CONVERSATIONS)]), expected.residual)[0]
    notes: list[Block] = [Text(f"If it ran to its end, the interval would be about {width:.2g} wide.")]
    if (bounds := sample.estimate().interval) and sample.watch and bounds[1] - bounds[0] <= plan.width:
        notes = [Text("The interval is already that narrow, so this study would stop at once.", "notice")]
    return Prospect(settling.of_score(expected, plan.width, size), basis, notes=notes)
