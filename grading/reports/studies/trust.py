"""Can I trust this grader?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from django.db.models import Avg, Count, QuerySet

from grading.analysis.labelled import LabelArrays, LabelFilters
from grading.rendering.document import Block, Link, Text, Tiles
from grading.reports.agreement import answer, breakdown, looks, measures, wording
from grading.reports.agreement.query import CRITERIA_IN_WORDS, AgreementQuery
from grading.reports.studies.inquiry import Finding, Inquiry, Prospect, Prospects, settled_if
from grading.stats import anytime, settling
from grading.stats.bootstrap import Estimate
from grading.stats.matched import MIN_CONVERSATIONS, NEAR_GUESSING, Matched
from grading.stats.settling import Belief, ExpectedAgreement, Outlook
from reviews import judgments
from reviews.core.display import counted, figure, signed
from reviews.judgments import graders
from reviews.models import Criteria, Item, Rater, Study
from reviews.studies import fitting
from reviews.studies.candidates import Candidate, ids_of
from reviews.studies.opening import Proposal

SUPPOSED = {
    0.07: "0.07 above",
    0.03: "0.03 above",
    0: "as good as physicians",
    -0.03: "0.03 below",
    -0.12: "0.12 below",
}
PLAIN_WORDS = {
    "matches": "The model grader was shown to agree with physicians about as well as they agree with each other.",
    "below": "The model grader was shown to agree with physicians less well than they agree with each other.",
    "unclear": "It did not show whether the model grader agrees with physicians as well as they do with each other.",
}


class Trust(Inquiry):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.query = AgreementQuery(self.project, study.grader, LabelFilters(study.criteria, str(study.pk)))
        self.items = self.query.items()
        self.verdicts, self.watch = self.items.verdicts(study.grader), looks.of_study(study)
        self.axis = breakdown.against_margin(self.query)
        self.rule = "It is settled once the whole interval is in the passing zone, or wholly under it."
        self.report = Link("Read the report", self.query.url("agreement"))

    def finding(self, responses: Sequence[int] | None = None) -> Finding:
        keep = np.ones(len(self.items.ids), bool) if responses is None else np.isin(self.items.response, responses)
        items, verdicts = self.items.where(keep), self.verdicts[keep]
        result = breakdown.compare(self.query, items, verdicts, self.watch)
        if responses is not None:
            return Finding("", result.difference, _ending(result))
        whole = answer.build(self.query, items, verdicts, result)
        blocks: list[Block] = [block for block in whole.blocks if isinstance(block, Tiles)]
        if result.items and result.conclusion == "unclear":
            blocks.append(Text(answer.why_unclear(self.query, items, result)))
        covered = CRITERIA_IN_WORDS[self.study.criteria], self.plan.run and f"the run {self.plan.run}"
        return Finding(
            whole.text + self.coverage(*covered),
            result.difference,
            _ending(result),
            whole.badge,
            blocks,
            PLAIN_WORDS[result.conclusion],
        )


def _ending(result: Matched) -> Study.Ending | None:
    if not answer.needs_clearer_criteria(result):
        return settled_if(result.conclusion != "unclear")
    # The report says so sooner, but to stop on it takes an interval that holds at any time.
    _, highest = anytime.widened(result.physicians, result.conversations, anytime.ONE_SIDED).interval or (0, 1)
    return Study.Ending.DISCORD if highest < NEAR_GUESSING else None


def prospects(proposal: Proposal, criteria: Criteria) -> Prospects:
    """For a number of its responses, which have these criteria. A study in the free form is read once, at its end."""
    study, project = proposal.study, proposal.study.project
    grader = study.grader or graders.meant(project)
    query = AgreementQuery(project, grader, LabelFilters(criteria.value))
    items = query.items()
    items = items.where(np.full(len(items.ids), items.criteria == criteria.value))
    so_far = breakdown.compare_all(query, items, items.verdicts(grader))
    physicians = measures.macro_f1(items.conversation, items.labels.physician_pairs)
    pool = _judged_on(query, proposal.pool)
    asked = fitting.asked(replace(proposal.plan, criteria=criteria.value)).filter(response__among=ids_of(pool))
    item_counts = dict(asked.values_list("response").annotate(Count("pk")))
    conversations = len({one.conversation_id for one in pool if one.response_id in item_counts})
    notes = [*_on_tuning(query, study), *_answered(query, items, so_far)]
    expected = ExpectedAgreement.of(so_far, physicians, _met_share(grader, asked))

    def outlook(supposed: ExpectedAgreement, size: int) -> Outlook:
        items_each = sum(item_counts.values()) / len(pool)
        return settling.of_trust(
            supposed, project.margin, items_each, size, stops_itself=bool(study.question), test_number=query.test_number
        )

    def cases(size: int) -> dict[str, Outlook]:
        return {
            f"The grader is {words}": outlook(replace(expected, difference=Belief(difference)), size)
            for difference, words in SUPPOSED.items()
        }

    def prospect(responses: int) -> Prospect:
        size = round(responses * len(pool) / len(proposal.pool))
        if (most := min(conversations, size)) < MIN_CONVERSATIONS:
            basis = f"A conclusion needs {MIN_CONVERSATIONS} conversations, and this can have {most}."
            return Prospect(Outlook(0, size), basis, notes=notes)
        return Prospect(outlook(expected, size), _basis(so_far, physicians), partial(cases, size), notes)

    return prospect


def _judged_on(query: AgreementQuery, pool: list[Candidate]) -> list[Candidate]:
    if not query.is_narrowed_to_test_half:
        return pool
    held_out = fitting.in_test_half(query.project)
    return [one for one in pool if one.conversation_id in held_out]


def _on_tuning(query: AgreementQuery, study: Study) -> list[Block]:
    if not query.is_narrowed_to_test_half:
        return []
    follows = "the study draws only from the test half" if study.question else "only the test half's labels can test it"
    return [Text(f"The prompt of {query.grader} was tuned, so {follows}.", "notice")]


def _met_share(grader: Rater | None, asked: QuerySet[Item]) -> float:
    """Physicians are taken to say yes about as often as the grader does, which is known before they start."""
    verdicts = judgments.verdicts(grader or 0).filter(item__in=asked.filter(criterion__scale=""))
    share = verdicts.aggregate(share=Avg("outcome"))["share"]
    return settling.USUAL_MET_SHARE if share is None else float(np.clip(share, 0.05, 0.95))


def _basis(so_far: Matched, physicians: Estimate) -> str:
    usual = settling.USUAL_DIFFERENCE.deviation
    if so_far.difference.error is not None:
        return (
            f"The chance rests on the project's labels on {counted(so_far.conversations, 'conversation')}, where the "
            f"grader minus the physicians is {signed(so_far.difference.value)}, and allows for how unsure that is."
        )
    agreement = (
        f"The project's physicians agree with each other at {figure(physicians.value, 2)}."
        if physicians.error
        else f"Physicians are taken to agree with each other at about {settling.USUAL_PHYSICIANS.mean}."
    )
    return f"With too few labels to go on, the grader is taken to be within about {usual} of physicians. {agreement}"


def _answered(query: AgreementQuery, items: LabelArrays, so_far: Matched) -> list[Block]:
    if so_far.conclusion == "unclear":
        return []
    found = wording.conclusion(str(query.grader), so_far, query.project.margin)
    text = f"The project's labels on {CRITERIA_IN_WORDS[items.criteria]} already give an answer. {found}"
    return [Text(text, "notice", Link("Read the report.", query.url("agreement")))]
