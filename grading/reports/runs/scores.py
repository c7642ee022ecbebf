"""One run's scores under one grader."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from grading.analysis import caching, checklist, loading, scored, usage
from grading.analysis.checklist import Results, RunResults
from grading.analysis.failures import BANDS, band_of
from grading.rendering import links
from grading.rendering.charts.forest import Axis, Line
from grading.rendering.charts.planes import Curves, Series
from grading.rendering.charts.strips import Share, Shares
from grading.rendering.document import (
    Answer,
    Block,
    Breakdown,
    Cell,
    Chart,
    Document,
    Link,
    Plot,
    Section,
    Table,
    Term,
    Text,
    Tile,
    Tiles,
)
from grading.rendering.document import columns as heads
from grading.rendering.links import Url
from grading.reports.agreement.answer import qualified
from grading.reports.runs import methods, on_checklist
from grading.reports.runs.on_checklist import NO_POINTS, ChecklistReport, way_to_judge
from grading.stats import bootstrap, scores
from grading.stats.arrays import Floats
from grading.stats.bootstrap import Estimate
from reviews.core import display, tags
from reviews.core.display import counted, figure, interval
from reviews.datasets import penalties
from reviews.models import Dataset, Item, Rater, Run

TAG_KINDS = {"theme": "Theme", "axis": "Axis", "cluster": "Consensus criterion", "tags": "Subgroup"}


def report(run: Run, grader: Rater | None, subset: Dataset | None = None, subgroup: str = "") -> Document:
    """`subset` is a dataset that the run's own contains."""
    return qualified(run.project, grader, lambda rater: unqualified(run, rater, subset, subgroup))


@caching.cached(caching.of_content)
def unqualified(run: Run, grader: Rater | None, subset: Dataset | None, subgroup: str = "") -> Document:
    """Without its grader's standing."""
    dataset = subset or run.dataset
    assert dataset
    whole, by_tag = scored.load_with_tags(run, grader)
    wanted, conversations = loading.conversation_ids(dataset, subgroup), loading.conversations(run.project)
    found, own = (
        (whole.to(wanted), checklist.load(run, grader).to(wanted))
        if subset or subgroup
        else (whole, checklist.load(run, grader))
    )
    results = Results.of([own], conversations)
    penalty = penalties.of(dataset, set(found.conversation_id.tolist()))
    rank, size = conversations.rank(found.conversation_id), len(conversations.ids)
    tag_scores = scored.tag_scores(found, by_tag, conversations)
    values = [found.score, scores.length_adjusted(found.score, found.length, penalty or 0), *tag_scores.values()]
    totals, counts = scores.by_conversation(rank, np.column_stack(values), size)
    overall, adjusted, *estimates = scores.run_scores(totals, counts)
    responses, _, *sizes = counts.sum(axis=0).astype(int).tolist()
    tagged = dict(zip(tag_scores, zip(estimates, sizes, strict=True), strict=True))
    worst = _worst_at_k(scores.worst_at_k(rank, found.score, size), overall)
    used = usage.of(run).to(found.conversation_id)

    data: dict[str, Any] = {
        "run": run.name,
        "dataset": dataset.cited,
        "grader": grader and str(grader),
        "subgroup": subgroup or None,
        "score": overall.value,
        "interval": overall.interval,
        "responses": len(found.ids),
        "scored": responses,
        "incomplete": found.incomplete,
        "bounds": found.bounds,
        "unanswered": len(np.setdiff1d(wanted, found.conversation_id)),
        "length_adjusted": None,
        "endings": used.endings,
        "worst_at_k": {str(k): estimate.value for k, (estimate, _) in enumerate(worst, 1)},
        "tags": {tag: {"score": e.value, "interval": e.interval, "responses": n} for tag, (e, n) in tagged.items()},
        "criteria": on_checklist.as_data(results),
    }
    complete = "" if found.incomplete else ", none incomplete"
    tiles = [Tile("Score", overall, "figure", f"over {counted(responses, 'response')}{complete}")]
    if penalty:
        data["length_adjusted"] = {"score": adjusted.value, "interval": adjusted.interval, "penalty": penalty}
        line = f"less {penalty:g} for every 500 characters beyond 2,000"
        tiles.append(Tile("Length-adjusted", adjusted, "figure", line))
    url = partial(links.to, run.project, grader=grader, dataset=subset and subset.exact, subgroup=subgroup)
    failures = partial(url, "failures", run.pk)
    shown: list[Block] = [Tiles(tiles), _distribution(found.score, failures)] if responses else []
    has_points = not np.isnan(found.worst).all()
    if has_points or not (own.judged or _lacks_criteria(run)):
        blocks: list[Block] = [Answer(_sentence(data, overall, grader), blocks=shown)]
        blocks += _gaps(run, grader, data)
    else:
        blocks = [_without_score(run, grader, own, results, data), *_unanswered(data)]
    if any(used.endings.values()):
        blocks.append(Text(used.endings_in_words(), "notice"))
    blocks += _by_tag(tagged, overall, failures)
    blocks += ChecklistReport(results, grader, url).of_one_run() if grader and results else []
    blocks += on_checklist.lacking_verdicts([own], grader)
    blocks += _reliability(run, worst, failures())
    if grader and (responses or results):
        blocks.append(methods.section([run], grader, results, found.ids[~np.isnan(found.score)], dataset, subgroup))
    return Document(f"Scores of {run}", blocks, data)


def shares_of(values: Floats, failures: Callable[..., Url]) -> list[Share]:
    """Of these scores, in each band, with the address of that band's failures."""
    known = values[~np.isnan(values)]
    counts = np.bincount(band_of(known), minlength=len(BANDS))
    return [Share(count / len(known), failures(band=str(band))) for band, count in enumerate(counts.tolist())]


def _distribution(values: Floats, failures: Callable[..., Url]) -> Chart:
    picture = Shares([("Its responses, by their scores", shares_of(values, failures))], BANDS)
    return Chart(
        "distribution", picture, "The share in each range.", guide="Click one for its responses that lost points."
    )


def _worst_at_k(lowest: Floats, overall: Estimate) -> list[tuple[Estimate, int]]:
    """For each k, the score and the number of conversations that have so many samples."""
    has_k = ~np.isnan(lowest)
    # The worst of a conversation's only sample is that sample, so there is nothing to resample again.
    estimates = scores.run_scores(np.nan_to_num(lowest), has_k.astype(float)) if has_k.shape[1] > 1 else [overall]
    return list(zip(estimates, has_k.sum(axis=0).tolist(), strict=False))


def _reliability(run: Run, worst: list[tuple[Estimate, int]], url: Url) -> list[Block]:
    if len(worst) < 2:
        return []
    rows: list[list[Cell]] = [[str(k), size, estimate] for k, (estimate, size) in enumerate(worst, 1)]
    series = Series(run.name, [(k, estimate.value or 0) for k, (estimate, _) in enumerate(worst, 1)], url)
    title, caption = "On a bad day (worst at k)", "The score if each conversation got the worst of k samples."
    chart = Chart("worst-at-k", Curves([series], "Samples, k", "Score"), caption)
    table = Table("worst_at_k", title, heads("k|text|Samples, k", "Conversations|number", "Score|figure"), rows)
    return [Section("worst", title, [chart, table], "How reliable it is")]


def _sentence(data: dict[str, Any], overall: Estimate, grader: Rater | None) -> str:
    judgments = "labels" if grader and grader.is_physicians else "verdicts"
    if overall.value is None:
        return f"{data['run']} has no score yet: none of its responses has all its {judgments}."
    bounds = f" (95% interval {interval(overall.interval)})" if overall.interval else ""
    return f"{data['run']} scores {figure(overall.value)}{bounds} on {_where(data)}, as graded by {grader}."


def _where(data: dict[str, Any]) -> str:
    return f"{data['dataset']} ({display.tag(data['subgroup'])})" if data["subgroup"] else str(data["dataset"])


def _lacks_criteria(run: Run) -> bool:
    return not Item.objects.filter(response__run=run).exists()


def _without_score(run: Run, grader: Rater | None, own: RunResults, results: Results, data: dict[str, Any]) -> Answer:
    """For a run whose criteria have no points."""
    if results:
        judged = len({pk for (one,) in results.judged.values() for pk in one.response_id.tolist()})
        basis = f"{judged:,} of its {counted(data['responses'], 'response')} have been judged. {NO_POINTS}"
        text = f"As {grader} judged {run} on {_where(data)}, {on_checklist.summary(results)}."
        return Answer(text, blocks=[Text(basis, "hint")])
    if own.judged:
        return Answer(f"No response of {run} has been judged on the checklist yet.", way_to_judge(run.project, grader))
    link = Link("Choose a checklist", links.to(run.project, "checklist", dataset=run.dataset))
    return Answer(f"{run} has no criteria to be judged on yet.", link)


def _gaps(run: Run, grader: Rater | None, data: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    if data["incomplete"] and grader and grader.is_physicians:
        text = (
            f"{data['incomplete']:,} of {counted(data['responses'], 'response')} are not fully labelled, so unscored."
        )
        blocks.append(Text(text, "notice", way_to_judge(run.project, grader)))
    elif data["incomplete"]:
        url = links.to(run.project, "graders")
        if grader and grader.is_configured:
            url = links.to(run.project, "grader", grader.pk)
        text = (
            f"{data['incomplete']:,} of {counted(data['responses'], 'response')} are incomplete, so unscored. With "
            f"their missing verdicts at their worst and at their best, the score would be {interval(data['bounds'])}."
        )
        blocks.append(Text(text, "notice", Link("Grade the rest.", url)))
    blocks += _unanswered(data)
    if unscorable := data["responses"] - data["scored"] - data["incomplete"]:
        blocks.append(
            Text(
                f"{counted(unscorable, 'response')} can have no score, for want of positive points in the rubric.",
                "notice",
            )
        )
    return blocks


def _unanswered(data: dict[str, Any]) -> list[Block]:
    text = f"The run has no response to {counted(data['unanswered'], 'conversation')} of {_where(data)}."
    return [Text(f"{text} Its figures cover only the others.", "notice")] if data["unanswered"] else []


def _by_tag(tagged: dict[str, tuple[Estimate, int]], overall: Estimate, failures: Callable[..., Url]) -> list[Block]:
    rows: dict[str, list[list[Cell]]] = {kind: [] for kind in TAG_KINDS}
    for tag in in_usual_order(tagged):
        kind = tag.partition(":")[0] if tag.partition(":")[0] in TAG_KINDS else "tags"
        name = Term(tag, display.tag(tag)) if kind == "tags" else tag_name(tag)
        estimate, responses = tagged[tag]
        rows[kind].append([Link(name, failures(tag=tag)), responses, estimate])
    options = {kind: title for kind, title in TAG_KINDS.items() if rows[kind]}
    plot = Plot(2, Axis("Score", Line(f"Overall, {figure(overall.value)}", overall.value or 0)))
    note, guide = "With 95% intervals.", "Click a row to read the responses that lost points there."
    tables = []
    for kind, title in options.items():
        titles = heads(title, "Responses|number", "Score|figure")
        tables.append(Table(kind, f"Score by {title.lower()}", titles, rows[kind], plot, note=note, guide=guide))
    return [Breakdown(options, tables)] if tables else []


def in_usual_order(found: Iterable[str]) -> list[str]:
    """HealthBench's themes as the paper lists them, then all other tags by name."""
    order = {f"theme:{theme}": n for n, theme in enumerate(tags.THEMES)}
    return sorted(found, key=lambda tag: (order.get(tag, len(order)), tag))


def tag_name(tag: str) -> str:
    return tags.shown_as(tag if tag.startswith("cluster:") else tag.partition(":")[2])


def simple_evals(run: Run, grader: Rater | None, subgroup: str = "") -> dict[str, Any]:
    found, by_tag = scored.load_with_tags(run, grader)
    found = found.within(run.dataset, subgroup) if subgroup else found
    named = {"overall_score": found.score} | scored.tag_scores(found, by_tag, loading.conversations(run.project))
    metrics: dict[str, Any] = {}
    for name, column in named.items():
        # Sorted, so that the draws do not depend on the order of import.
        if len(values := np.sort(column[~np.isnan(column)])):
            spread = bootstrap.spread_of_mean(values, clip=True)
            metrics |= {
                name: scores.run_score(values),
                f"{name}:n_samples": len(values),
                f"{name}:bootstrap_std": spread,
            }
    if metrics:
        metrics |= {f"score:{key}": metrics[f"overall_score:{key}"] for key in ("n_samples", "bootstrap_std")}
    return {"score": metrics.get("overall_score"), "metrics": metrics}
