"""What a study has found."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from grading.analysis import caching
from grading.analysis.labelled import LabelFilters
from grading.rendering.charts.funnel import Funnel, Stage
from grading.rendering.document import Answer, Block, Chart, Text
from grading.reports.agreement import answer, looks, wording
from grading.reports.studies.better import Better
from grading.reports.studies.inquiry import SETTLED, UNSETTLED, Finding, Inquiry
from grading.reports.studies.score import Score
from grading.reports.studies.trust import PLAIN_WORDS, Trust
from grading.stats.bootstrap import MIN_CONVERSATIONS
from reviews.core.display import counted
from reviews.judgments import graders
from reviews.models import Study, StudyQuestion
from reviews.studies import progress, revising

INQUIRIES: dict[str, type[Inquiry]] = {
    StudyQuestion.TRUST: Trust,
    StudyQuestion.BETTER: Better,
    StudyQuestion.SCORE: Score,
}
STAGES = 14


class Result(NamedTuple):
    answer: Answer
    # Its labels leave nothing more to ask.
    is_final: bool
    in_plain_words: str


class Stop(NamedTuple):
    ending: Study.Ending
    # The ids of the finished responses that call for it.
    responses: list[int]


@caching.cached(caching.of_labels)
def reason_to_stop(study: Study) -> Stop | None:
    done = list(chain(*progress.completed(study)))
    ending = INQUIRIES[study.question](study).finding(done).ending if done else None
    return Stop(ending, done) if ending else None


@caching.cached(caching.of_labels)
def in_brief(study: Study) -> Result:
    """Of a study with a question."""
    inquiry = INQUIRIES[study.question](study)
    return _result(inquiry, inquiry.finding(), [])


@caching.cached(caching.of_labels)
def in_full(study: Study) -> Result:
    """With its figures, and the chart of how its interval has narrowed."""
    inquiry = INQUIRIES[study.question](study)
    finding = inquiry.finding()
    blocks: list[Block] = list(finding.blocks)
    if stages := _stages(inquiry, finding):
        funnel = Funnel(stages, inquiry.axis, revising.unit_of(study), inquiry.style, inquiry.bounds(finding.estimate))
        blocks.append(Chart("narrowing", funnel, f"The interval holds at any time. {inquiry.rule}"))
    else:
        blocks.append(Text(f"Its interval will be drawn here once there is one. {inquiry.rule}", "hint"))
    if (watch := looks.of_study(study)) and watch.overrun:
        blocks.append(Text(wording.overrun(watch).strip(), "hint"))
    return _result(inquiry, finding, blocks)


def _result(inquiry: Inquiry, finding: Finding, blocks: list[Block]) -> Result:
    badge = finding.badge or (SETTLED if finding.ending else UNSETTLED)
    link = inquiry.report if finding.estimate.value is not None else None
    return Result(Answer(finding.text, link, badge, blocks), bool(finding.ending), finding.in_plain_words)


def _stages(inquiry: Inquiry, last: Finding) -> list[Stage]:
    """Worked out again from the labels as they now stand, so that it shows none that were corrected or set aside."""
    done = progress.completed(inquiry.study)
    if not (done and last.estimate.interval):
        return []
    # The first few intervals are so wide that they would flatten the rest.
    sizes = np.unique(np.linspace(max(MIN_CONVERSATIONS, len(done) / 5), len(done), STAGES).astype(int))
    earlier = [
        Stage(size, inquiry.finding(list(chain(*done[:size]))).estimate) for size in sizes.tolist() if size < len(done)
    ]
    return [*(stage for stage in earlier if stage.estimate.interval), Stage(len(done), last.estimate)]


def in_words(study: Study) -> str:
    """For its physicians, once it has ended. In the free form, it is what its labels say of the grader."""
    if study.question:
        return in_brief(study).in_plain_words
    grader = study.grader or graders.meant(study.project)
    found = answer.alone(study.project, grader, LabelFilters(study=str(study.pk))).data
    if found["standing"] != "untested":
        return PLAIN_WORDS[found["standing"]]
    return f"It gathered {counted(found['labels'], 'label')} for the researchers, and did not test a grader."
