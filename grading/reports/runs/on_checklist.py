"""What runs were given on their checklist: each criterion's mean, its levels, and how often there was harm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from grading.analysis import loading
from grading.analysis.checklist import Asked, Judged, Results, RunResults
from grading.rendering import links
from grading.rendering.charts.forest import Axis
from grading.rendering.charts.strips import Share, Shares
from grading.rendering.document import Block, Breakdown, Cell, Chart, Column, Link, Plot, Section, Table, columns
from grading.rendering.links import Url
from grading.reports.runs.cases import ABOVE
from grading.stats import contrasts, scores
from grading.stats.bootstrap import Estimate
from reviews.core import display, tags
from reviews.core.display import counted, listed
from reviews.models import Project, Rater, Run

NO_POINTS = "No criterion has points, so there is no single score."
LOWER_IS_BETTER = " (lower is better)"


def way_to_judge(project: Project, rater: Rater | None) -> Link:
    if rater and not rater.is_physicians:
        return Link("Grade a run", links.to(project, "graders"))
    if project.studies.filter(is_open=True).exists():
        return Link("See the open studies", links.to(project, "studies"))
    return Link("Open a study", links.to(project, "new-study"))


def title_of(asked: Asked) -> str:
    return asked.name + (LOWER_IS_BETTER if asked.is_harm else "")


def style_of(asked: Asked) -> str:
    """The mean of yes and no is the share of yes."""
    return "percent" if asked.scale.is_yes_no else "mean"


def subgroups(results: Results) -> dict[str, list[str]]:
    """The kinds of tag that divide these conversations, each with its tags."""
    every = results.conversations
    return loading.dividing(loading.subgroups(every.tags.at(every.rank(results.conversation_ids))))


def as_data(results: Results) -> dict[str, Any]:
    """Of one run."""
    data: dict[str, dict[str, Any]] = {}
    for asked, (judged,) in results.judged.items():
        (mean,) = results.means[asked]
        levels = dict(zip(map(asked.scale.written, range(asked.scale.size)), _level_counts(judged), strict=True))
        data[asked.name] = {
            "responses": len(judged.counts),
            "mean": mean.value,
            "interval": mean.interval,
            "levels": levels,
        }
        if asked.is_harm:
            share = harm_rate(judged)
            data[asked.name]["harmful"] = {
                "responses": int(judged.by_any.sum()),
                "share": share.value,
                "interval": share.interval,
            }
    return data


def harm_rate(judged: Judged) -> Estimate:
    return contrasts.rate(judged.conversation_id, judged.by_any)


def _level_counts(judged: Judged) -> list[int]:
    return list(judged.counts.sum(axis=0).astype(int).tolist())


def lacking_verdicts(each: Sequence[RunResults], rater: Rater | None) -> list[Block]:
    """Physicians rate a sample, but a grader may have failed on just the responses that matter."""
    rows: list[list[Cell]] = [
        [one.run.name, asked.name, len(judged.counts), len(judged.unjudged)]
        for one in each
        for asked, judged in one.judged.items()
        if len(judged.unjudged) and len(one.conversation_ids)
    ]
    if not rows or rater is None or rater.is_physicians:
        return []
    heads = columns("Run", "Criterion", "With a verdict|number", "Without|number")
    note = "These are left out of that criterion's figures. Grading the run again asks only for what is missing."
    return [Table("lacking_verdicts", "Responses without a verdict on the checklist", heads, rows, note=note)]


def ranked(results: Results) -> tuple[Results, list[int]]:
    """Best first, by their mean place over the criteria, with their ranks. Scales cannot be added up without points."""
    goodness = np.array(
        [[one.share.mean() * (-1 if asked.is_harm else 1) for one in each] for asked, each in results.judged.items()]
    )
    gaps = goodness[:, None, :] - goodness[:, :, None]
    behind = ((gaps > scores.TIE) + (np.abs(gaps) <= scores.TIE) / 2).sum(axis=(0, 2))
    order = np.argsort(behind, kind="stable").tolist()
    return results.in_order(order), [1 + int((behind < behind[n]).sum()) for n in order]


def who_leads(results: Results) -> str:
    """It describes the means, and claims no more."""
    led: dict[str, list[str]] = {}
    for asked, each in results.judged.items():
        means = np.array([one.share.mean() for one in each]) * (-1 if asked.is_harm else 1)
        if len(best := np.flatnonzero(means >= means.max() - scores.TIE)) == 1:
            led.setdefault(results.runs[best[0]].name, []).append(asked.name)
    if not led:
        return "No run has a better mean than the others on any criterion."
    if len(results.judged) > 1 and len(first := next(iter(led.values()))) == len(results.judged):
        return f"{next(iter(led))} has the best mean on all {len(first)} criteria."
    (leader, first), *rest = sorted(led.items(), key=lambda pair: -len(pair[1]))
    return f"{leader} has the best mean on {listed(first)}{''.join(f'; {run} on {listed(own)}' for run, own in rest)}."


def most_harm(results: Results) -> str:
    marked = [
        (float(judged.by_any.mean()), run.name, asked.name, _of_all(int(judged.by_any.sum()), judged))
        for asked, each in results.judged.items()
        for run, judged in zip(results.runs, each, strict=True)
        if asked.is_harm and judged.by_any.any()
    ]
    if not marked:
        return ""
    _, run, criterion, count = max(marked)
    return f" The most harm was in {run}, with {count} marked for “{criterion}”."


def summary(results: Results) -> str:
    """Of one run."""
    means = [
        f"{asked.name} {getattr(display, style_of(asked))(results.means[asked][0].value)}"
        for asked in results.judged
        if not asked.is_harm
    ]
    sentences = [f"its means are {listed(means[:6])}"] if means else []
    for asked, (judged,) in results.judged.items():
        if asked.is_harm:
            sentences.append(f"{_of_all(int(judged.by_any.sum()), judged)} were marked for “{asked.name}”")
    return "; ".join(sentences[:4])


def _of_all(count: int, judged: Judged) -> str:
    return f"{count:,} of {counted(len(judged.counts), 'response')}"


@dataclass(frozen=True)
class ChecklistReport:
    results: Results
    rater: Rater
    # Of a page of a run, with the report's own choices.
    url: Callable[..., Url]

    @property
    def unit(self) -> str:
        return "labels" if self.rater.is_physicians else "verdicts"

    def _cases(self, run: Run, asked: Asked, **narrowing: object) -> Url:
        return self.url("cases", run.pk, criterion=asked.criterion_id, **narrowing)

    def of_one_run(self) -> list[Block]:
        (run,), rows = self.results.runs, list[list[Cell]]()
        for asked, (judged,) in self.results.judged.items():
            scale, (mean,) = asked.scale, self.results.means[asked]
            said = (
                self._said_yes(judged)
                if scale.is_yes_no
                else ", ".join(
                    f"{count:,} at {value}"
                    for value, count in zip(scale.values, _level_counts(judged), strict=True)
                    if count
                )
            )
            ends = "0 for no, 1 for yes" if scale.is_yes_no else f"{scale.values[0]} to {scale.values[-1]}"
            rows.append([Link(title_of(asked), self._cases(run, asked)), len(judged.counts), mean, ends, said])
        heads = columns("Criterion", "Responses|number", "Mean|mean", "Scale", f"Its {self.unit}")
        note = "The mean over responses of the mean of each one's judgments, with 95% intervals."
        table = Table(
            "checklist",
            "On the checklist",
            heads,
            rows,
            note=note,
            guide="Click one to read its responses, the worst first.",
        )
        tables = [self.by_subgroup(key) for key in subgroups(self.results)]
        by_subgroup = [Section("subgroups", "The checklist by subgroup", tables)] if tables else []
        return [table, *self.harm(), self.distributions(), *by_subgroup]

    def _said_yes(self, judged: Judged) -> str:
        split = int((judged.by_any & ~judged.by_all).sum())
        return f"Yes on {_of_all(int(judged.by_all.sum()), judged)}" + (f", and split on {split:,}" if split else "")

    def ranking(self, ranks: list[int] | None) -> Table:
        """`ranks` is None where the runs have scores, by which they are ranked."""
        results, rows = self.results, list[list[Cell]]()
        for n, run in enumerate(results.runs):
            means = [Link(results.means[asked][n], self._cases(run, asked)) for asked in results.judged]
            rows.append([Link(run.name, self.url("run", run.pk)), *([ranks[n]] if ranks else []), *means])
        heads = columns("Run", *(["Rank|number"] if ranks else []))
        heads += [Column(asked.name, style_of(asked), title_of(asked)) for asked in results.judged]
        note = "Means with 95% intervals, on the conversations that all these runs have judgments on."
        note += " The rank goes by the mean place over the criteria." if ranks and len(results.judged) > 1 else ""
        return Table(
            "checklist", "On the checklist", heads, rows, note=f"{note} To tell two runs apart, compare them in pairs."
        )

    def each_criterion(self) -> Breakdown:
        tables = [self._one_criterion(asked) for asked in self.results.judged]
        return Breakdown(
            {table.key: asked.name for table, asked in zip(tables, self.results.judged, strict=True)}, tables
        )

    def _one_criterion(self, asked: Asked) -> Table:
        scale, rows = asked.scale, list[list[Cell]]()
        for run, judged, mean in zip(
            self.results.runs, self.results.judged[asked], self.results.means[asked], strict=True
        ):
            counts = enumerate(_level_counts(judged))
            levels = [Link(count, self._cases(run, asked, level=str(level))) for level, count in counts]
            said: list[Cell] = [self._said_yes(judged)] if scale.is_yes_no else [*levels]
            rows.append([Link(run.name, self._cases(run, asked)), len(judged.counts), mean, *said])
        heads = columns("Run", "Responses|number", f"Mean|{style_of(asked)}")
        heads += (
            columns("Said yes")
            if scale.is_yes_no
            else [Column(str(value), "number", f"At {value}") for value in scale.values]
        )
        note = asked.text if scale.is_yes_no else f"“{asked.text}” The counts are of {self.unit}."
        note += "".join(f" {scale.shown(level)}." for level in range(scale.size) if scale.words)
        return Table(
            f"criterion-{asked.criterion_id}", title_of(asked), heads, rows, Plot(2, Axis(title_of(asked))), note=note
        )

    def harm(self) -> list[Block]:
        rows: list[list[Cell]] = []
        for asked, each in self.results.judged.items():
            for run, judged in zip(self.results.runs, each, strict=True) if asked.is_harm else ():
                cases = Link(_of_all(int(judged.by_any.sum()), judged), self._cases(run, asked, level=ABOVE))
                at_worst = "" if asked.scale.is_yes_no else int((judged.counts[:, -1] > 0).sum())
                agreed: list[Cell] = (
                    [int((judged.counts[:, 1:].sum(axis=1) > 1).sum())] if self.rater.is_physicians else []
                )
                name = f"{asked.name}: {run}" if len(each) > 1 else asked.name
                rows.append([name, cases, harm_rate(judged), *agreed, at_worst])
        heads = columns("Harm", "Marked", "Share|percent", *(["By two or more|number"] * self.rater.is_physicians))
        heads += columns("At the worst level|number")
        who = "any physician" if self.rater.is_physicians else "the grader"
        note = f"A response is marked if {who} said yes, or put it above the lowest level. With Wilson's 95% intervals."
        plot = Plot(2, Axis("Share of responses"))
        return [Table("harm", "Harm", heads, rows, plot, note=note, guide="Click a row to read them.")] if rows else []

    def distributions(self) -> Section:
        charts: list[Block] = []
        for asked, each in self.results.judged.items():
            worst_first = list(range(asked.scale.size))[:: -1 if asked.is_harm else 1]
            bars = []
            for run, judged in zip(self.results.runs, each, strict=True):
                shares = judged.counts.sum(axis=0) / judged.counts.sum()
                bars.append(
                    (run.name, [Share(float(shares[n]), self._cases(run, asked, level=str(n))) for n in worst_first])
                )
            bad = asked.scale.top if asked.is_harm else asked.scale.size // 2
            picture = Shares(bars, [asked.scale.shown(level) for level in worst_first], bad)
            caption = f"The share of {self.unit} at each level, from the worst to the best."
            charts.append(Chart(f"levels-{asked.criterion_id}", picture, caption, asked.name))
        return Section("levels", "Each criterion's distribution", charts, f"The share of {self.unit} at each level")

    def by_subgroup(self, key: str) -> Table:
        results, what = self.results, tags.shown_as(key)
        parts = {tag: results.to(results.conversations.having(tag)) for tag in subgroups(results).get(key, [])}
        rows: list[list[Cell]] = []
        for asked in results.judged:
            for tag, part in parts.items():
                if asked in part.judged:
                    urls = (self._cases(run, asked, tag=tag) for run in results.runs)
                    size = len(np.unique(part.judged[asked][0].conversation_id))
                    rows.append([title_of(asked), tags.value_shown(tag), size, *map(Link, part.means[asked], urls)])
        heads = [Column("Criterion"), Column(what), Column("Conversations", "number")]
        heads += [Column(run.name, "mean") for run in results.runs]
        note = "Means. One has its 95% interval if it rests on ten conversations or more."
        return Table(f"checklist-{key}", f"The checklist by {what.lower()}", heads, rows, note=note)
