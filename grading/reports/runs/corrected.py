"""A run's score as physicians would have given it, and how many more labels would narrow it."""

import math
from dataclasses import dataclass

import numpy as np
from django.db.models import QuerySet

from grading.reports import columns as loading
from grading.reports.document import Block, Chart, Document, Text, Tiles
from grading.reports.labelled import is_apart
from grading.reports.runs import scored
from grading.stats import correction, scores
from grading.stats.arrays import Bools, Floats, Ints, ratio, sum_by
from grading.stats.bootstrap import Estimate
from grading.stats.correction import MIN_CONVERSATIONS, Corrected
from reviews import bulk, judgments
from reviews.display import counted, figure, interval, percent
from reviews.models import Assignment, Case, Purpose, Rater, Run, Study

# A study is given out in random order, so any start of it is a random sample. Cases that were passed over,
# by routing or by skipping, spoil that: only a start that is at least this complete is used.
MIN_COMPLETE = 0.9


@dataclass(frozen=True)
class Sample:
    """For each response that the grader has scored."""

    ids: Ints
    conversation: Ints
    grader: Floats
    # NaN outside the sample.
    physicians: Floats
    # Of the sample's items, the share with no label that counts, where the grader's verdict stood in.
    borrowed: float
    items_per_response: float
    # Responses that are not here, for want of a verdict or of positive points.
    unscored: int

    @property
    def is_in(self) -> Bools:
        return ~np.isnan(self.physicians)

    @property
    def conversations(self) -> int:
        return len(np.unique(self.conversation[self.is_in]))

    def corrected(self) -> Corrected | None:
        if self.conversations < MIN_CONVERSATIONS:
            return None
        return correction.corrected_mean(self.physicians, self.grader[:, None], self.conversation)


@dataclass(frozen=True)
class Need:
    """What it takes to reach a width, beyond the sample so far."""

    wanted: int
    labels: int
    hours: float | None
    # The size of the study to open: those of the responses wanted that no open study will bring.
    responses: int


def _studies(run: Run) -> list[int]:
    """Those of whole rubrics, whose labels count and whose choice of the run's responses was left to chance."""
    studies = run.project.studies.filter(consensus_only=False).exclude(selection=Study.Selection.DISPUTES)
    return [s.pk for s in studies if not (is_apart(s) or s.plan.get("theme") or s.plan.get("language"))]


def _uniform(run: Run) -> QuerySet[Assignment]:
    return judgments.counting_assignments(run.project).filter(case__study__in=_studies(run), response__run=run)


def waiting(run: Run) -> int:
    """Responses that open studies have yet to get a first physician for, and that will join the sample."""
    cases = Case.objects.filter(
        study__in=_studies(run), study__is_open=True, purpose=Purpose.GRADING, response__run=run
    )
    return cases.exclude(response__in=_uniform(run).values("response")).values("response").distinct().count()


def sampled_responses(run: Run) -> list[int]:
    done: dict[int, set[int]] = {}
    for study, response in bulk.rows(_uniform(run), "case__study", "response"):
        done.setdefault(study, set()).add(response)
    sample: set[int] = set()
    everyone = set().union(*done.values())
    for study in done:
        cases = Case.objects.filter(study=study, purpose=Purpose.GRADING, response__run=run).order_by("position")
        order = loading.integers(cases.values_list("response", flat=True))
        is_done = np.isin(order, list(everyone))
        is_enough = is_done & (np.cumsum(is_done) >= MIN_COMPLETE * np.arange(1, len(order) + 1))
        end = np.flatnonzero(is_enough).max(initial=-1) + 1
        sample.update(order[:end][is_done[:end]].tolist())
    return sorted(sample)


def load(run: Run, grader: Rater | None) -> Sample:
    ids, conversation, _, lines = scored.load_lines(run)
    verdicts = loading.verdicts_at(lines.ids, grader)
    by_grader = scored.score(lines, verdicts, len(ids))
    inside = np.isin(ids, sampled_responses(run)) & ~np.isnan(by_grader)

    on_sample = (
        labels.filter(item__response__in=bulk.Ids(ids[inside].tolist()), item__rubric_item__isnull=False)
        for labels in judgments.counting_labels(run.project)
    )
    item, outcome = loading.integer_columns(on_sample, "item", "outcome")
    line = np.searchsorted(lines.ids, item)
    value = ratio(sum_by(line, outcome, len(lines.ids)), np.bincount(line, minlength=len(lines.ids)))
    is_borrowed = np.isnan(value)
    by_physicians = scores.response_scores(
        lines.response, lines.points, np.where(is_borrowed, verdicts, value), len(ids)
    )
    known = ~np.isnan(by_grader)
    return Sample(
        ids[known],
        conversation[known],
        by_grader[known],
        np.where(inside, by_physicians, np.nan)[known],
        borrowed=float(is_borrowed[inside[lines.response]].mean()) if inside.any() else 0.0,
        items_per_response=len(lines.ids) / max(len(ids), 1),
        unscored=int((~known).sum()),
    )


def as_estimate(result: Corrected) -> Estimate:
    low, high = np.clip(result.interval, 0, 1).tolist()
    return Estimate(float(np.clip(result.value, 0, 1)), (low, high))


def need(run: Run, sample: Sample, width: float) -> Need | None:
    """None if no number of labels on this run gives so narrow an interval."""
    total, have = len(sample.ids), int(sample.is_in.sum())
    if len(np.unique(sample.conversation)) < MIN_CONVERSATIONS:
        return None
    if result := sample.corrected():
        residual = result.residual_variance
        floor = max(result.standard_error**2 - residual * (1 / have - 1 / total), 0)
        if result.interval[1] - result.interval[0] <= width:
            return Need(0, 0, 0, 0)
    else:  # nothing is known of the grader's error yet, so count on no help from it
        residual, floor = float(sample.grader.var()), correction.variance_of_mean(sample.grader, sample.conversation)
    wanted = correction.sample_for_width(width, floor, residual, total)
    if wanted is None or have == total:
        return None
    # Several samples of one conversation may be drawn, so the least sample needs some to spare.
    least = MIN_CONVERSATIONS if total == len(np.unique(sample.conversation)) else math.ceil(1.5 * MIN_CONVERSATIONS)
    more = min(max(wanted - have, least - have, 1), total - have)
    labels, pace = round(more * sample.items_per_response), judgments.seconds_per_label(run.project)
    return Need(more, labels, pace and labels * pace / 3600, responses=max(more - waiting(run), 0))


def report(run: Run, grader: Rater | None, sample: Sample) -> Document:
    title = f"Physician-corrected score of {run}"
    result = sample.corrected()
    if result is None:
        text = (
            f"A corrected score needs a random sample of {MIN_CONVERSATIONS} conversations whose responses physicians "
            "have labelled on the whole rubric, and that the grader has scored. So far it has "
            f"{sample.conversations}."
        )
        return Document(title, [Text(text, "lead")], {"corrected": None})

    corrected, sampled = as_estimate(result), counted(result.sampled, "sampled response")
    by_grader, everything = _plain_mean(sample.conversation, sample.grader), counted(result.total, "response")
    alone = _plain_mean(sample.conversation[sample.is_in], sample.physicians[sample.is_in])
    tiles = [
        ("Corrected", corrected, "figure", f"from the grader on all and physicians on {sampled}"),
        (f"By {grader} alone", by_grader, "figure", f"over {everything}"),
        ("By physicians alone", alone, "figure", f"over {sampled}"),
    ]
    lead = (
        f"Physicians would have given {run} a score of about {figure(corrected.value)} (95% interval "
        f"{interval(corrected.interval)})."
    )
    arguments = {"rows": [tile[:2] for tile in tiles], "x_label": "Score"}
    blocks: list[Block] = [
        Text(lead, "lead"),
        Chart("corrected", "The three scores, with 95% intervals.", "intervals", arguments),
        Tiles(tiles),
        Text(_method(sample, result), "hint"),
    ]
    if sample.unscored:
        text = f"This leaves out {counted(sample.unscored, 'response')} to which the grader has given no score."
        blocks.append(Text(text, "notice"))
    data = {"score": corrected.value, "interval": corrected.interval, "sampled": result.sampled}
    return Document(title, blocks, {"corrected": data | {"borrowed": sample.borrowed, "unscored": sample.unscored}})


def _plain_mean(conversation: Ints, values: Floats) -> Estimate:
    distinct, index = np.unique(conversation, return_inverse=True)
    return scores.run_scores(*scores.by_conversation(index, values[:, None], len(distinct)))[0]


def _method(sample: Sample, result: Corrected) -> str:
    if result.sampled == result.total:
        how = "Physicians have labelled every response, so this is their own score and nothing needs correcting."
    else:
        how = (
            "This is a power-tuned prediction-powered mean: the sample measures the grader's error, and the grader's "
            f"scores, given a weight of {result.weights[0]:.2f}, take out what they can of the sample's noise."
        )
    return (
        f"{how} The interval covers other conversations like these, not other physicians. On "
        f"{percent(sample.borrowed)} of the sample's items no label counts, and the grader's verdict stands in."
    )
