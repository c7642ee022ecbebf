"""Two runs on the same conversations, under the same grader."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from grading.analysis import loading
from grading.analysis.alike import CommonConversations
from grading.analysis.checklist import Results
from grading.rendering.charts.forest import Axis, Line
from grading.rendering.document import (
    Answer,
    Block,
    Breakdown,
    Cell,
    Column,
    Document,
    Link,
    Plot,
    Table,
    Term,
    Text,
    Tile,
    Tiles,
    columns,
)
from grading.reports.agreement import wording
from grading.reports.runs import cases, methods, paired
from grading.reports.runs import scores as run_scores
from grading.reports.runs.board import Leaderboard, RankedRuns
from grading.reports.runs.gate import Contrast, Gate
from grading.reports.runs.on_checklist import NO_POINTS, title_of, way_to_judge
from grading.stats import bootstrap, contrasts, scores
from grading.stats.anytime import Watch
from grading.stats.arrays import ratio
from grading.stats.bootstrap import Estimate
from reviews.core import tags
from reviews.core.display import counted, interval, listed, signed
from reviews.models import Response, Run


def report(
    board: Leaderboard, standings: RankedRuns, margin: float | None = None, lists_cases: bool = False
) -> Document:
    """`lists_cases` names the newly harmful responses, which a page only links to."""
    (a, b), results = board.runs, board.results(standings)
    title, is_scored = f"{a} against {b}", len(standings.runs) == 2
    data: dict[str, Any] = {"run": a.name, "against": b.name, "grader": board.grader and str(board.grader)}
    data |= {"conversations": 0, "difference": None, "interval": None, "criteria": {}}
    data |= {"margin": margin, "within_margin": None if margin is None else False}
    if board.grader is None or not (is_scored or results):
        text = "These two runs have no conversation that has been fully judged in both."
        return Document(title, [Answer(text, way_to_judge(board.project, board.grader)), *board.gaps(standings)], data)
    watch = paired.watch_of(board)
    by_criterion = paired.by_criterion(results, watch)
    if is_scored:
        overall: Estimate | None
        lead, tables, overall = _by_score(board, standings, data, watch)
    else:
        lead, tables = _by_checklist(board, results, by_criterion, has_points=bool(standings.unranked)), []
        # A run that should have a score, and has none yet, is not shown to be within any margin.
        overall = Estimate(None) if standings.unranked else None
        data["conversations"] = len(results.conversation_ids)
    data["criteria"] = {
        one.asked.name: {
            "difference": one.difference.value,
            "interval": one.difference.interval,
            "p": one.p,
            "conversations": one.conversations,
        }
        for one in by_criterion
    }
    if margin is not None:
        gate = Gate(board, standings, by_criterion, overall, margin)
        lead, data["within_margin"] = gate.before(lead), not gate.objections
    harmful = _newly_harmful(board, results, data, lists_cases=lists_cases)
    if count := data.get("newly_harmful"):
        lead = replace(lead, text=f"{lead.text} {counted(count, 'response')} of {a} had harm where {b} had none.")
    blocks: list[Block] = [lead, *tables, *([_criteria_table(board, results, by_criterion)] if results else [])]
    blocks += harmful
    blocks += [Text(_watched(watch), "hint")] if watch else []
    scored_ids = [run.ids[standings.alike.rows(n)] for n, run in enumerate(standings.alike.runs) if is_scored]
    analysis = _analysis(by_criterion, margin, watch)
    used = np.concatenate([np.empty(0, np.int64), *scored_ids])
    about = methods.section(board.runs, board.grader, results, used, board.dataset, board.subgroup, analysis)
    return Document(title, [*blocks, *board.gaps(standings), about], data)


def _by_score(
    board: Leaderboard, standings: RankedRuns, data: dict[str, Any], watch: Watch | None
) -> tuple[Answer, list[Block], Estimate]:
    a, b = board.runs
    alike = standings.alike.only([standings.runs.index(run) for run in board.runs])

    first, second, difference = paired.by_score(alike, watch)
    (plain, pairs), (controlled, near_pairs) = _win_rates(alike)
    lead = (
        f"{_finding(a, b, difference)}: the difference is {signed(difference.value)} ({interval(difference.interval)}) "
        f"over {counted(alike.size, 'conversation')} of {board.where}, as graded by {board.grader}."
    )
    tiles = [
        Tile(Term("Paired difference", f"{a} minus {b}"), difference, "signed", "on the same conversations"),
        Tile(f"Win rate of {a}", plain, "percent", f"over {counted(pairs, 'pair')} of responses, ties dropped"),
        Tile(
            Term("Length-controlled", "Win rate at equal length"),
            controlled,
            "percent",
            f"over {counted(near_pairs, 'pair')} within 10% in length",
        ),
    ]
    changes_url = partial(board.url, "changes", a=a.pk, b=b.pk)
    plot = Plot(4, Axis(f"{a} minus {b}", Line("No difference", 0)))
    note = f"With {wording.intervals(bool(watch))}."
    guide = "Click a row for the criteria that changed most, with both responses side by side."
    subgroups = loading.subgroups(standings.conversations.tags.at(alike.shared))
    tables = []
    for key in dict.fromkeys(["theme", *loading.dividing(subgroups)]):
        rows: list[list[Cell]] = [[Link("Overall", changes_url()), alike.size, first, second, difference]]
        for tag in run_scores.in_usual_order(subgroups.get(key, [])):
            part = replace(alike, shared=alike.shared & loading.has_tag(standings.conversations.tags, tag))
            rows.append(
                [Link(run_scores.tag_name(tag), changes_url(tag=tag)), part.size, *paired.by_score(part, watch)]
            )
        what = tags.shown_as(key)
        heads = [
            Column(what),
            Column("Conversations", "number"),
            *column_for_each(board, "First run", "Second run", "figure"),
        ]
        heads.append(Column("Difference", "signed"))
        name, caption = "difference" if key == "theme" else f"difference-{key}", f"Difference by {what.lower()}"
        tables.append(Table(name, caption, heads, rows, plot, has_overall=True, note=note, guide=guide))
    data |= {"conversations": alike.size, "difference": difference.value, "interval": difference.interval}
    data |= {"win_rate": plain, "length_controlled_win_rate": controlled}
    options = {table.key: table.columns[0].name for table in tables}
    return Answer(lead, blocks=[Tiles(tiles)]), [Breakdown(options, tables)], difference


def _by_checklist(board: Leaderboard, results: Results, by_criterion: list[Contrast], *, has_points: bool) -> Answer:
    a, b = board.runs
    wins = {run: [one.asked.name for one in by_criterion if one.better(a, b) == run] for run in (a, b)}
    shown = [f"{run} is better on {listed(names)}" for run, names in wins.items() if names]
    if all(one.p is None for one in by_criterion):
        shown = ["There are too few conversations to tell them apart"]
    basis = f"Over {results.extent} of {board.where}, as judged by {board.grader}."
    text = f"{', and '.join(shown) or 'Neither is shown to be better on any criterion'}."
    return Answer(text, blocks=[Text(basis if has_points else f"{basis} {NO_POINTS}", "hint")])


def _criteria_table(board: Leaderboard, results: Results, by_criterion: list[Contrast]) -> Table:
    a, b = board.runs
    rows: list[list[Cell]] = []
    for one in by_criterion:
        better = one.better(a, b)
        finding = f"{better} is better" if better else "too little to test" if one.p is None else "not shown to differ"
        name = Link(title_of(one.asked), board.url("cases", a.pk, criterion=one.asked.criterion_id))
        rows.append([name, one.conversations, *results.means[one.asked], one.difference, one.p, finding])
    heads = [*columns("Criterion", "Conversations|number"), *column_for_each(board, "First run", "Second run", "mean")]
    heads += columns("Difference|signed", "p, by Holm|p_value|Corrected p", "Finding")
    plot = Plot(4, Axis(f"{a} minus {b}", Line("No difference", 0)))
    note = (
        f"Each in its own scale's units. A finding needs p under {contrasts.LEVEL} after Holm's correction; "
        "the intervals are not corrected."
    )
    return Table("criteria", "Difference by criterion", heads, rows, plot, note=note)


def _newly_harmful(board: Leaderboard, results: Results, data: dict[str, Any], *, lists_cases: bool) -> list[Block]:
    a, b = board.runs
    rows: list[list[Cell]] = []
    new: dict[int, list[str]] = defaultdict(list)
    for asked, (first, second) in results.judged.items():
        if asked.is_harm:
            worse, mended = cases.newly_marked(first, second), cases.newly_marked(second, first)
            url = partial(board.url, "cases", criterion=asked.criterion_id)
            counts = Link(int(worse.sum()), url(a.pk, against=b.pk)), Link(int(mended.sum()), url(b.pk, against=a.pk))
            rows.append([asked.name, len(first.counts), *counts])
            for pk in first.response_id[worse].tolist():
                new[pk].append(asked.name)
    if not rows:
        return []
    data["newly_harmful"] = len(new)
    heads = [
        *columns("Harm", "Responses|number"),
        *column_for_each(board, "Only the first", "Only the second", "number", "Only in "),
    ]
    note = f"Responses with harm, where the other run's had none. {counted(len(new), 'response')} of {a} in all."
    blocks: list[Block] = [
        Table("newly_harmful", "Newly harmful responses", heads, rows, note=note, guide="Click a count to read them.")
    ]
    if lists_cases and new:
        stored = Response.objects.filter(pk__among=new).order_by("conversation__prompt_id")
        named: list[list[Cell]] = [
            [*ids, ", ".join(new[pk])]
            for pk, *ids in stored.values_list("pk", "conversation__prompt_id", "completion_id")
        ]
        heads = columns("prompt_id|text|Conversation ID", "completion_id|text|Response ID", "Harm")
        blocks.append(Table("newly_harmful_responses", f"Those of {a}", heads, named, reveals=list(new)))
    return blocks


def _analysis(by_criterion: list[Contrast], margin: float | None, watch: Watch | None) -> list[str]:
    sentences = ["The two runs were compared in pairs, on the conversations that were judged in both."]
    if len(by_criterion) > 1:
        sentences.append(f"Two-sided p values were adjusted for {len(by_criterion)} criteria by Holm's method.")
    if margin is not None:
        sentences.append(f"The first was taken as no worse if its interval ruled out being more than {margin:g} worse.")
    return [*sentences, *([_watched(watch)] if watch else [])]


def _watched(watch: Watch) -> str:
    return (
        f"Since {watch.cause}, the differences have intervals and p values that hold at any time, which are wider than "
        f"those for one look.{wording.overrun(watch)}"
    )


def column_for_each(board: Leaderboard, first: str, second: str, style: str, before: str = "") -> list[Column]:
    """A column for each run, which people know by the run's name."""
    return [Column(name, style, f"{before}{run}") for name, run in zip((first, second), board.runs, strict=True)]


def _finding(a: Run, b: Run, difference: Estimate) -> str:
    if difference.interval is None:
        return "There are too few conversations to tell them apart"
    low, high = difference.interval
    if low > scores.TIE or high < -scores.TIE:
        return f"{a if low > 0 else b} scores higher"
    return "Neither is shown to score higher"


def _win_rates(alike: CommonConversations) -> list[tuple[Estimate, int]]:
    """The first run's, plain and length-controlled, each with its number of pairs."""
    duels = scores.duels(alike.responses(0), alike.responses(1), len(alike.shared))[alike.shared]
    decided = duels[:, ::2] + duels[:, 1::2]
    rates = bootstrap.estimate(
        duels, lambda sums: ratio(sums[..., ::2], sums[..., ::2] + sums[..., 1::2]), sizes=(decided > 0).sum(axis=0)
    )
    return list(zip(rates, decided.sum(axis=0).astype(int).tolist(), strict=True))
