"""A run's score as physicians would have given it."""

import numpy as np

from grading.analysis import draws
from grading.rendering import links
from grading.rendering.charts.forest import Axis, Forest, Mark
from grading.rendering.document import Answer, Block, Cell, Chart, Document, Link, Table, Text, Tile, Tiles, columns
from grading.reports import set_aside
from grading.reports.agreement import wording
from grading.reports.agreement.answer import with_standing
from grading.reports.runs.sample import Sample, load_sample
from grading.stats import scores
from grading.stats.arrays import Floats, Ints
from grading.stats.bootstrap import Estimate
from grading.stats.correction import MIN_CONVERSATIONS, Corrected
from reviews.core import languages
from reviews.core.display import counted, cut_to, figure, interval, percent
from reviews.models import Rater, Run


def report(run: Run, grader: Rater | None, sample: Sample) -> Document:
    title = f"Physician-corrected score of {run}"
    result = sample.corrected()
    gaps = _with_set_aside(run, grader, is_stated=bool(result)) + left_out(sample) + _held_up(run, sample.draw)
    if result is None:
        text = (
            f"A corrected score needs a random sample of {MIN_CONVERSATIONS} conversations whose responses physicians "
            f"have labelled on the whole rubric. So far it has {sample.conversations}."
        )
        return Document(title, [Answer(text), *gaps], {"corrected": None})
    corrected = sample.estimate()
    lead = in_words(run, sample, corrected)
    tiles = _tiles(grader, sample, result)
    marks = [Mark(str(tile.name), tile.estimate, links.to(run.project, "failures", run.pk)) for tile in tiles]
    chart = Chart("corrected", Forest(marks, Axis("Score")), "Each score with its interval.")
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
        "out_of_reach": sample.whole - result.total - sample.unscored,
    }
    return with_standing(
        Document(title, blocks, {"corrected": data}), run.project, grader if sample.has_grader else None
    )


def in_words(run: Run, sample: Sample, score: Estimate) -> str:
    text = f"Physicians would have given {run} a score of about {figure(score.value)}"
    text += f" ({score.kind} {interval(score.interval)})"
    covered = len(sample.ids)
    return f"{text}." if covered == sample.whole else f"{text}, on {covered:,} of its {sample.whole:,} responses."


def _tiles(grader: Rater | None, sample: Sample, result: Corrected) -> list[Tile]:
    sampled = counted(result.sampled, "sampled response")
    if not sample.has_grader:
        return [Tile("By physicians alone", sample.estimate(), "figure", f"over {sampled}")]
    by_grader = _plain_mean(sample.conversation, sample.grader)
    of_sample = _plain_mean(sample.conversation[sample.is_in], sample.physicians[sample.is_in])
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
    included = load_sample(run, grader, with_set_aside=True).estimate()
    if included.value is not None:
        value, bounds = included.value, included.interval
        text = f"With what was set aside included, the corrected score would be {figure(value)} ({interval(bounds)})."
    return [Text(text if is_stated else f"{said} {text}", "notice")]


def left_out(sample: Sample) -> list[Block]:
    texts = []
    if sample.unscored:
        texts.append(f"This leaves out {counted(sample.unscored, 'response')} to which the grader has given no score.")
    if used_up := sample.draw.used_up:
        texts.append(f"This leaves out {counted(len(used_up), 'response')} that every physician had been given before.")
    if groups := sample.draw.out_of_reach:
        count = counted(sum(map(len, groups.values())), "response")
        listed = "; ".join(f"{_group_name(group)} ({len(groups[group]):,})" for group in sorted(groups))
        texts.append(f"This leaves out {count} that none of the project's physicians can be given: {listed}.")
    return [Text(text, "notice") for text in texts]


def _group_name(group: draws.Audience) -> str:
    return ", ".join(filter(None, [languages.shown_as(group.language), group.specialty]))


def why_held_up(draw: draws.Draw) -> Text:
    text = f"{counted(len(draw.blocking), 'response')} that studies drew cannot be used yet."
    if draw.held_up:
        text += (
            f" So {counted(draw.held_up, 'labelled response is,labelled responses are')} not in the sample yet: a "
            "study is given out in random order, and stays a random sample only while few cases are passed over."
        )
    return Text(text, "notice")


def _held_up(run: Run, draw: draws.Draw) -> list[Block]:
    if not draw.blocking:
        return []
    ids = [case.response_id for case in draw.blocking]
    responses = run.responses.filter(pk__among=ids).values_list("pk", "completion_id", "conversation")
    named = {
        pk: Link(cut_to(completion_id, 16), links.to(run.project, "conversation", conversation))
        for pk, completion_id, conversation in responses
    }
    rows: list[list[Cell]] = [
        [named[response], cause.value, Link(study.name, links.to(run.project, "study", study.pk))]
        for response, study, cause in draw.blocking
    ]
    heads = columns("Response", "Why it has no labels", "Study")
    return [why_held_up(draw), Table("passed_over", "Cases that were passed over", heads, rows, shown=20)]


def _plain_mean(conversation: Ints, values: Floats) -> Estimate:
    distinct, index = np.unique(conversation, return_inverse=True)
    return scores.run_scores(*scores.by_conversation(index, values[:, None], len(distinct)))[0]


def _method(sample: Sample, result: Corrected) -> str:
    if not sample.has_grader:
        how = "No grader's scores are used: this is the mean of the sample."
        how += " The grader's prompt may have been tuned on some of these labels." if sample.is_fitted else ""
    elif result.sampled == result.total:
        how = f"All {result.total:,} responses that this covers are in the sample, so the grader's scores are not used."
    else:
        how = (
            "This is a power-tuned prediction-powered mean: the sample measures the grader's error, and the grader's "
            f"scores, given a weight of {result.weights[0]:.2f}, take out what they can of the sample's noise."
        )
    text = f"{how} The interval covers other conversations like these, not other physicians."
    if sample.borrowed:
        instead = "the verdict stands in" if sample.has_grader else "they are left out of their responses' scores"
        text += f" On {percent(sample.borrowed)} of the sample's items no label counts, and {instead}."
    return text
