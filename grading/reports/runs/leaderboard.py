"""The leaderboard, and its breakdowns."""

from dataclasses import replace
from typing import cast

import numpy as np

from grading.analysis import loading, scored, usage
from grading.analysis.checklist import Results
from grading.rendering.charts.forest import Axis, Forest, Mark
from grading.rendering.document import (
    Answer,
    Block,
    Breakdown,
    Cell,
    Chart,
    Column,
    Document,
    Link,
    Plot,
    Table,
    Text,
    columns,
)
from grading.reports.runs import on_checklist
from grading.reports.runs import scores as run_scores
from grading.reports.runs.board import Leaderboard, RankedRuns
from grading.reports.runs.on_checklist import ChecklistReport
from grading.stats import scores
from grading.stats.arrays import Floats
from grading.stats.bootstrap import Estimate
from reviews.core import languages, tags
from reviews.core.display import counted, figure, percent
from reviews.datasets import penalties
from reviews.models import Run

BREAKDOWNS = {"theme": "Theme", "axis": "Axis", "language": "Language", "cluster": "Consensus criterion"}
BRIEF_RUNS = 4
FURTHER_HEADS = columns(
    "Responses|number",
    "Incomplete|number",
    "Empty, refused or cut off|number",
    "Mean characters|number",
    "Cost of a response|money",
)


def ranking(board: Leaderboard, standings: RankedRuns) -> Document:
    title, results = f"Leaderboard: {board.dataset}", board.results(standings)
    by_score = _ranked(board, standings) if standings.runs else []
    gaps = [*board.gaps(standings), *_left_out(board, standings, results)]
    if not (results and board.grader):
        return Document(title, [board.answer(standings), *by_score, *gaps])
    results, ranks = on_checklist.ranked(results)
    report = ChecklistReport(results, board.grader, board.url)
    if standings.runs:
        blocks = [board.answer(standings), *by_score, report.ranking(None)]
    else:
        blocks = [_on_checklist(board, results, has_points=bool(standings.unranked)), report.ranking(ranks)]
    return Document(title, [*blocks, *report.harm(), report.each_criterion(), *gaps, report.distributions()])


def _on_checklist(board: Leaderboard, results: Results, *, has_points: bool) -> Answer:
    basis = (
        f"{counted(len(results.runs), 'run')} on {board.where}, as judged by {board.grader}, over the "
        f"{results.extent} judged in all of them."
    )
    text = (
        on_checklist.who_leads(results) + on_checklist.most_harm(results)
        if len(results.runs) > 1
        else f"For {results.runs[0]}, {on_checklist.summary(results)}."
    )
    hints = [Text(basis if has_points else f"{basis} {on_checklist.NO_POINTS}", "hint")]
    if len(results.runs) > 1:
        pair = board.url("compare", a=results.runs[0].pk, b=results.runs[1].pk)
        hints.append(Text("A better mean may be chance.", "hint", Link("Compare the first two.", pair)))
    return Answer(text, blocks=hints)


def _left_out(board: Leaderboard, standings: RankedRuns, results: Results) -> list[Block]:
    """The runs that are not in the checklist's figures, each of which still has its own page."""
    absent = [one for one in standings.on_checklist if not results or one.run not in results.runs]
    if not absent or (standings.unranked and not results) or not any(one.judged for one in absent):
        return []
    rows: list[list[Cell]] = [[board.link(one.run), len(one.conversation_ids)] for one in absent]
    note = (
        "A run with far fewer than the rest stands beside them only if you pick it. "
        "A study that samples by question gives all runs the same ones."
    )
    heads = columns("Run", "Conversations judged|number")
    return [Table("unjudged", "Runs that are not ranked on the checklist", heads, rows, note=note)]


def _ranked(board: Leaderboard, standings: RankedRuns) -> list[Block]:
    found, penalty = list(enumerate(standings.alike.runs)), penalties.of(board.dataset, standings.shared_ids.tolist())
    estimates = standings.alike.estimates(
        [(n, one.score) for n, one in found]
        + [(n, scores.length_adjusted(one.score, one.length, penalty)) for n, one in found if penalty]
    )
    plain, adjusted = estimates[: len(found)], estimates[len(found) :]
    rows: list[list[Cell]] = []
    for n, run in enumerate(standings.runs):
        rank = 1 + sum((other.value or 0) - (plain[n].value or 0) > scores.TIE for other in plain)
        lengths, used = standings.alike.responses(n)[2], usage.of(run).to(standings.shared_ids)
        counts = len(lengths), standings.alike.runs[n].incomplete, sum(used.endings.values())
        means = float(lengths.mean()), usage.cost_per_response(run, used)
        rows.append([board.link(run), rank, plain[n], *adjusted[n : n + 1], *counts, *means])
    heads = columns("Run", "Rank|number", "Score|figure", *(["Length-adjusted|figure"] if penalty else []))
    note = "With 95% intervals. To tell two runs apart, compare them in pairs."
    if penalty:
        note += f" The length-adjusted score takes off {penalty:g} for every 500 characters beyond 2,000"
        note += ", and adds as much below."
    return [Table("leaderboard", "Ranking", heads + FURTHER_HEADS, rows, Plot(2, Axis("Score")), note=note)]


def brief(board: Leaderboard) -> Answer:
    """Its answer and its first few runs, for the overview."""
    document = board.report(ranking)
    rows = next((table.rows for table in document.tables if table.key == "leaderboard"), [])[:BRIEF_RUNS]
    link = Link("See the leaderboard", board.url("runs"))
    if not rows:
        tables = [replace(table, note="", shown=BRIEF_RUNS) for table in document.tables if table.key == "checklist"]
        return (
            replace(document.answer, link=link, blocks=[*document.answer.blocks, *tables])
            if tables
            else document.answer
        )
    marks = [Mark(str(run), cast(Estimate, score), cast(Link, run).url) for run, _, score, *_ in rows]
    chart = Chart("leaderboard", Forest(marks, Axis("Score")), "The leading runs, with 95% intervals.")
    return replace(document.answer, link=link, blocks=[*document.answer.blocks, chart])


def breakdown(board: Leaderboard, standings: RankedRuns, by: str) -> Document:
    """`by` is one of `BREAKDOWNS` or a kind of tag. Any other came with the reader from another page."""
    results, every = board.results(standings), standings.conversations
    if standings.runs:
        kinds = loading.subgroups(every.tags.at(standings.alike.shared))
        options = BREAKDOWNS | {key: _kind(key) for key in loading.dividing(kinds)}
    else:
        options = {key: _kind(key) for key in on_checklist.subgroups(results)}
    if not options:
        text = "These conversations are in no subgroups. A further column in their file would make some."
        return Document(
            f"Leaderboard: {board.dataset}",
            [Answer(text) if results else board.answer(standings), *board.gaps(standings)],
        )
    by = by if by in options else next(iter(options))
    what, blocks = options[by].lower(), list[Block]()
    if results and board.grader and by in on_checklist.subgroups(results):
        blocks = [ChecklistReport(on_checklist.ranked(results)[0], board.grader, board.url).by_subgroup(by)]
    if standings.runs:
        table = _broken_down(board, standings, by)
        sentence = _weakest(standings.runs[0], table) if table.rows else f"These conversations have no {what}."
        lead, tables = board.answer(standings, sentence), [table] if table.rows else []
    else:
        lead, tables = _on_checklist(board, results, has_points=bool(standings.unranked)), []
    control = Breakdown(options, tables)
    return Document(f"Leaderboard: {board.dataset}, by {what}", [lead, control, *blocks, *board.gaps(standings)])


def _kind(by: str) -> str:
    return BREAKDOWNS.get(by) or tags.shown_as(by)


def _weakest(leader: Run, table: Table) -> str:
    """It describes the figures, and says where chance could explain them."""
    sign, write = (-1, percent) if table.key == "cluster" else (1, figure)
    figures = {str(row[0]): cast(Estimate, cast(Link, row[2]).text) for row in table.rows}
    if len({estimate.value for estimate in figures.values()}) < 2:
        return ""
    worst, second, *_ = sorted(figures, key=lambda name: sign * (figures[name].value or 0))
    intervals = [figures[name].interval or (0, 1) for name in (worst, second)]
    is_apart = max(low for low, _ in intervals) > min(high for _, high in intervals)
    what = "highest error rate" if table.key == "cluster" else "lowest score"
    doubt = "" if is_apart else ", but it is not shown to be worse there than everywhere else"
    return f"{leader}, the leading run, has its {what} on “{worst}” ({write(figures[worst].value)}){doubt}."


def _broken_down(board: Leaderboard, standings: RankedRuns, by: str) -> Table:
    groups = [_groups(board, standings, n, by) for n in range(len(standings.runs))]
    rows: list[list[Cell]] = []
    for name, leader in groups[0].items():
        # On the shared conversations all runs have the same rubrics, and so the same groups.
        if size := int((standings.alike.sums(0, leader)[1] > 0).sum()):
            estimates = standings.alike.estimates([(n, own[name]) for n, own in enumerate(groups)])
            figures = map(_error_rate, estimates) if by == "cluster" else estimates
            tag = f"language:{name}" if by == "language" else name
            urls = (board.url("failures", run.pk, tag=tag) for run in standings.runs)
            shown = languages.shown_as(name) if by == "language" else run_scores.tag_name(name)
            rows.append([shown, size, *map(Link, figures, urls)])
    style, what = ("percent", "Error rate") if by == "cluster" else ("figure", "Score")
    heads = [Column(_kind(by)), Column("Conversations", "number"), *(Column(run.name, style) for run in standings.runs)]
    note = "The share of responses that fail each consensus criterion, so lower is better. " if by == "cluster" else ""
    note += "The plot is of the leading run. A figure has its 95% interval if it rests on ten conversations or more."
    plot = Plot(2, Axis(f"{what} of {standings.runs[0]}"))
    return Table(by, f"{what} by {_kind(by).lower()}", heads, rows, plot, note=note)


def _groups(board: Leaderboard, standings: RankedRuns, run: int, by: str) -> dict[str, Floats]:
    """For each language or tag, the run's responses' scores in it, NaN outside."""
    found = standings.alike.runs[run]
    if by == "language":
        facet = standings.conversations.language.at(standings.alike.ranks[run])
        return {name: np.where(facet.equals(name), found.score, np.nan) for name in facet.present()}
    _, by_tag = scored.load_with_tags(standings.runs[run], board.grader)
    tagged = scored.tag_scores(found, by_tag, standings.conversations, f"{by}:")
    return {tag: tagged[tag] for tag in run_scores.in_usual_order(tagged)}


def _error_rate(score: Estimate) -> Estimate:
    bounds = score.interval and (1 - score.interval[1], 1 - score.interval[0])
    return Estimate(None if score.value is None else 1 - score.value, bounds)
