"""A run's score as physicians would have given it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from django.utils.text import Truncator

from grading.analysis import draws, scored
from grading.rendering import links
from grading.rendering.charts.forest import Axis, Forest, Mark
from grading.rendering.document import Answer, Block, Cell, Chart, Document, Link, Table, Text, Tile, Tiles, columns
from grading.reports import set_aside
from grading.reports.agreement import looks, wording
from grading.reports.agreement.answer import with_standing
from grading.stats import anytime, bootstrap, correction, scores
from grading.stats.anytime import Watch
from grading.stats.arrays import MISSING, Bools, Floats, Ints, ratio, sum_by
from grading.stats.bootstrap import Estimate
from grading.stats.correction import MIN_CONVERSATIONS, Corrected
from reviews import judgments
from reviews.core import languages
from reviews.core.display import counted, figure, interval, percent
from reviews.models import Rater, Run, StudyQuestion

# A response with labels on fewer of its criteria than this would bring the grader's score as the physicians'.
MIN_LABELLED = 0.5


@dataclass(frozen=True)
class Sample:
    """For each response that the grader has scored, and that studies do not pass over for want of a physician."""

    ids: Ints
    conversation: Ints
    grader: Floats
    # NaN outside the sample.
    physicians: Floats
    # Of the sample's items, the share with no label that counts, where the grader's verdict stood in.
    borrowed: float
    # Responses that are not here, for want of a verdict or of positive points.
    unscored: int
    draw: draws.Draw
    # If a study that stops itself has added to it.
    watch: Watch | None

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

    def without(self, response_ids: Sequence[int]) -> "Sample":
        return replace(self, physicians=np.where(np.isin(self.ids, response_ids), np.nan, self.physicians))

    def estimate(self) -> Estimate:
        now = _as_estimate(self.corrected(), self.watch)
        if not (self.watch and self.watch.overrun):
            return now
        return anytime.narrowed(now, _as_estimate(self.without(self.watch.overrun).corrected(), self.watch))


def load(run: Run, grader: Rater | None, *, with_set_aside: bool = False) -> Sample:
    ids, conversation, _, lines = scored.load_lines(run)
    verdicts = lines.met_by(grader)
    by_grader = scored.score(lines, verdicts, len(ids))
    is_scored = ~np.isnan(by_grader)
    share_met = lines.met_by(Rater.all_physicians(run.project, with_set_aside=with_set_aside))
    is_borrowed = share_met == MISSING
    share_labelled = ratio(
        sum_by(lines.response, ~is_borrowed, len(ids)), np.bincount(lines.response, minlength=len(ids))
    )
    submitted = judgments.counting_assignments(run.project, with_set_aside=with_set_aside)
    submitted = submitted.filter(response__run=run, case__study__criteria__in=judgments.WHOLE_RUBRIC)
    is_labelled = (share_labelled >= MIN_LABELLED) & np.isin(ids, list(submitted.values_list("response", flat=True)))
    draw = draws.of(run, set(ids[is_scored].tolist()), set(ids[is_labelled].tolist()))
    inside = np.isin(ids, list(draw.sampled))
    met = np.where(is_borrowed, verdicts, share_met)
    by_physicians = scores.response_scores(lines.response, lines.points, met, len(ids))
    kept = is_scored & ~np.isin(ids, list(chain(*draw.out_of_reach.values())))
    return Sample(
        ids[kept],
        conversation[kept],
        by_grader[kept],
        np.where(inside, by_physicians, np.nan)[kept],
        borrowed=float(is_borrowed[inside[lines.response]].mean()) if inside.any() else 0.0,
        unscored=int((~is_scored).sum()),
        draw=draw,
        watch=_watch(run),
    )


def _watch(run: Run) -> Watch | None:
    worked_on = judgments.counting_assignments(run.project).filter(response__run=run).values("case__study")
    study = run.project.studies.filter(question=StudyQuestion.SCORE, pk__in=worked_on).order_by("pk").last()
    return looks.of_study(study) if study else None


def _as_estimate(result: Corrected | None, watch: Watch | None) -> Estimate:
    if result is None:
        return Estimate(None)
    bounds = result.watched_interval(watch.level) if watch else result.interval
    value, low, high = np.clip([result.value, *bounds], 0, 1).tolist()
    if high - low >= bootstrap.NO_WIDTH:
        return Estimate(value, (low, high), holds_at_any_time=bool(watch))
    flat = bootstrap.without_spread(value, result.sampled_conversations)
    return anytime.widened(flat, result.sampled_conversations, watch.level, lowest=0) if watch else flat


def report(run: Run, grader: Rater | None, sample: Sample) -> Document:
    title = f"Physician-corrected score of {run}"
    result = sample.corrected()
    gaps = _with_set_aside(run, grader, is_stated=bool(result)) + _left_out(sample) + _held_up(run, sample.draw)
    if result is None:
        text = (
            f"A corrected score needs a random sample of {MIN_CONVERSATIONS} conversations whose responses physicians "
            "have labelled on the whole rubric, and that the grader has scored. So far it has "
            f"{sample.conversations}."
        )
        return Document(title, [Answer(text), *gaps], {"corrected": None})
    corrected = sample.estimate()
    out_of_reach = sum(map(len, sample.draw.out_of_reach.values()))
    whole = result.total + sample.unscored + out_of_reach
    lead = f"Physicians would have given {run} a score of about {figure(corrected.value)}"
    lead += f" ({corrected.kind} {interval(corrected.interval)})"
    lead += "." if result.total == whole else f", on {result.total:,} of its {whole:,} responses."
    tiles = _tiles(grader, sample, result)
    marks = [Mark(str(tile.name), tile.estimate, links.to(run.project, "failures", run.pk)) for tile in tiles]
    chart = Chart("corrected", Forest(marks, Axis("Score")), "The three scores, with their intervals.")
    blocks: list[Block] = [Answer(lead, blocks=[Tiles(tiles), chart]), *gaps, Text(_method(sample, result), "hint")]
    blocks += [Text(wording.watched(sample.watch, "corrected score"), "hint")] if sample.watch else []
    data = {
        "score": corrected.value,
        "interval": corrected.interval,
        "holds_at_any_time": corrected.holds_at_any_time,
        "sampled": result.sampled,
        "responses": result.total,
        "borrowed": sample.borrowed,
        "unscored": sample.unscored,
        "out_of_reach": out_of_reach,
    }
    return with_standing(Document(title, blocks, {"corrected": data}), run.project, grader)


def _tiles(grader: Rater | None, sample: Sample, result: Corrected) -> list[Tile]:
    sampled = counted(result.sampled, "sampled response")
    by_grader = plain_mean(sample.conversation, sample.grader)
    of_sample = plain_mean(sample.conversation[sample.is_in], sample.physicians[sample.is_in])
    name, line = "By physicians alone", f"over {sampled}"
    if sample.borrowed:
        name, line = "The sample alone", f"{line}, with the grader's verdict on {percent(sample.borrowed)} of items"
    return [
        Tile("Corrected", sample.estimate(), "figure", f"from the grader on all and physicians on {sampled}"),
        Tile(f"By {grader} alone", by_grader, "figure", f"over {counted(result.total, 'response')}"),
        Tile(name, of_sample, "figure", line),
    ]


def _with_set_aside(run: Run, grader: Rater | None, *, is_stated: bool) -> list[Block]:
    """`is_stated` if the grader's standing will say what was set aside."""
    if not (said := set_aside.statement(run.project)):
        return []
    text = "With what was set aside included, there would be no corrected score."
    included = load(run, grader, with_set_aside=True).estimate()
    if included.value is not None:
        value, bounds = included.value, included.interval
        text = f"With what was set aside included, the corrected score would be {figure(value)} ({interval(bounds)})."
    return [Text(text if is_stated else f"{said} {text}", "notice")]


def _left_out(sample: Sample) -> list[Block]:
    texts = []
    if sample.unscored:
        texts.append(f"This leaves out {counted(sample.unscored, 'response')} to which the grader has given no score.")
    if groups := sample.draw.out_of_reach:
        count = counted(sum(map(len, groups.values())), "response")
        listed = "; ".join(f"{_group_name(group)} ({len(groups[group]):,})" for group in sorted(groups))
        texts.append(f"This leaves out {count} that none of the project's physicians can be given: {listed}.")
    return [Text(text, "notice") for text in texts]


def _group_name(group: draws.Audience) -> str:
    return ", ".join(filter(None, [languages.shown_as(group.language), group.specialty]))


def _held_up(run: Run, draw: draws.Draw) -> list[Block]:
    if not draw.blocking:
        return []
    text = f"{counted(len(draw.blocking), 'response')} that studies drew cannot be used yet."
    if draw.held_up:
        text += (
            f" So {counted(draw.held_up, 'labelled response is,labelled responses are')} not in the sample yet: a "
            "study is given out in random order, and stays a random sample only while few cases are passed over."
        )
    ids = [case.response_id for case in draw.blocking]
    named = run.responses.only("completion_id", "conversation", "run").in_bulk(ids)
    rows: list[list[Cell]] = []
    for response, study, cause in draw.blocking:
        completion_id, conversation = named[response].completion_id, named[response].conversation_id
        link = Link(Truncator(completion_id).chars(16), links.to(run.project, "conversation", conversation))
        rows.append([link, cause.value, Link(study.name, links.to(run.project, "study", study.pk))])
    heads = columns("Response", "Why it has no labels", "Study")
    return [Text(text, "notice"), Table("passed_over", "Cases that were passed over", heads, rows, shown=20)]


def plain_mean(conversation: Ints, values: Floats) -> Estimate:
    distinct, index = np.unique(conversation, return_inverse=True)
    return scores.run_scores(*scores.by_conversation(index, values[:, None], len(distinct)))[0]


def _method(sample: Sample, result: Corrected) -> str:
    if result.sampled == result.total:
        how = f"All {result.total:,} responses that this covers are in the sample, so the grader's scores are not used."
    else:
        how = (
            "This is a power-tuned prediction-powered mean: the sample measures the grader's error, and the grader's "
            f"scores, given a weight of {result.weights[0]:.2f}, take out what they can of the sample's noise."
        )
    text = f"{how} The interval covers other conversations like these, not other physicians."
    if sample.borrowed:
        text += f" On {percent(sample.borrowed)} of the sample's items no label counts, and the verdict stands in."
    return text
