"""Where graders fail together, whom a grader favours, and how far it pulls physicians along."""

from collections.abc import Iterator

import numpy as np

from grading.analysis import labelled
from grading.analysis.labelled import LabelArrays
from grading.rendering import links
from grading.rendering.charts.forest import Axis
from grading.rendering.document import Answer, Block, Cell, Document, Link, Plot, Section, Table, Text, columns
from grading.reports.agreement.query import AgreementQuery
from grading.stats import contrasts
from grading.stats.arrays import MISSING, Bools, Floats, Ints
from grading.stats.bootstrap import Estimate
from reviews.core.display import counted, interval, signed
from reviews.core.records import HARM
from reviews.judgments import graders
from reviews.models import Rater


def find(query: AgreementQuery, items: LabelArrays) -> tuple[Bools, Bools]:
    """Where every grader with a verdict contradicts every physician; and where that could have happened."""
    labels = items.labels
    is_graded, (are_above, are_below) = np.zeros(len(items.ids), bool), np.ones((2, len(items.ids)), bool)
    for verdicts in map(items.verdicts, graders.independent(query.project)):
        is_graded |= verdicts != MISSING
        are_above &= (verdicts == MISSING) | (verdicts - labels.highest > labels.tolerance)
        are_below &= (verdicts == MISSING) | (labels.lowest - verdicts > labels.tolerance)
    return is_graded & (are_above | are_below), is_graded


def build(query: AgreementQuery, items: LabelArrays) -> Document:
    title = "Blind spots"
    if not len(items.ids):
        return Document(title, [query.nothing(items)])
    blocks = _shared_errors(query, items)
    verdicts = items.verdicts(query.grader)
    if query.grader and (verdicts != MISSING).any():
        kindness, drift = _kindness(query.grader, items, verdicts), _drift(query, query.grader, items, verdicts)
        blocks.append(Section("kindness", f"Whom {query.grader} favours", kindness, "Long answers, or its own family"))
        blocks.append(Section("drift", "How far assisted labels drift toward the grader", [drift]))
    return Document(title, blocks)


def _shared_errors(query: AgreementQuery, items: LabelArrays) -> list[Block]:
    is_wrong, is_graded = find(query, items)
    if not is_graded.any():
        link = Link("Start a grader", links.to(query.project, "graders"))
        return [Answer("No model grader has a verdict on these items yet.", link)]

    def row(name: str, keep: Bools, **narrowing: str) -> list[Cell]:
        count, share = int(is_wrong[keep].sum()), contrasts.mean(items.conversation[keep], is_wrong[keep].astype(float))
        link = Link(count, query.url("agreement-items", kind="blind", **narrowing))
        return [name, int(keep.sum()), link, share]

    themes = items.facets["theme"]
    rows = [row("Overall", is_graded)]
    rows += [row(labelled.shown_as("theme", t), is_graded & themes.equals(t), theme=t) for t in themes.present()]
    lead = (
        f"On {int(is_wrong.sum()):,} of {counted(int(is_graded.sum()), 'item')}, every grader that has a verdict says "
        "one thing and every physician who labelled it says the other. No vote among these graders can mend that."
    )
    note = f"The graders are {', '.join(map(str, graders.independent(query.project)))}. With 95% intervals."
    heads = columns("Theme", "Items|number", "Blind spots|number", "Share|percent")
    plot = Plot(3, Axis("Share of items"))
    return [
        Answer(lead, Link("Read them, worst points first", query.url("agreement-items", kind="blind"))),
        Table("blind_spots", "Blind spots by theme", heads, rows, plot, has_overall=True, note=note),
        *query.coverage(items),
    ]


def _finding(difference: Estimate, more: str, less: str) -> str:
    if difference.interval is None:
        return "too few conversations to say"
    return more if difference.interval[0] > 0 else less if difference.interval[1] < 0 else "no difference shown"


def _kindness(grader: Rater, items: LabelArrays, verdicts: Ints) -> list[Block]:
    labels, is_graded = items.labels, verdicts != MISSING
    # Saying "met" is kind on a positive criterion, and harsh on a negative one.
    mean_label = labels.counts @ np.arange(labels.counts.shape[1]) / labels.counts.sum(axis=1)
    kindness = (verdicts - mean_label) / labels.top * np.where((items.points < 0) | items.having(HARM), -1, 1)

    def among(keep: Bools) -> Floats:
        return np.where(keep & is_graded, kindness, np.nan)

    by_family = list(_families(grader, items))
    rows: list[list[Cell]] = []
    for title, first, second in [*_lengths(items, is_graded), *by_family]:
        found = contrasts.difference_of_means(items.conversation, among(first), among(second), is_signed=True)
        rows.append([title, int(((first | second) & is_graded).sum()), *found, _finding(found[2], "kinder", "harsher")])
    overall = contrasts.mean(items.conversation, among(is_graded), is_signed=True)
    blocks: list[Block] = [
        Text(
            "Kindness is the share of items on which the grader rules in a response's favour, less the physicians' "
            f"share on the same items. Overall it is {signed(overall.value)} (95% interval: "
            f"{interval(overall.interval)})."
        )
    ]
    heads = columns("Responses", "Items|number", "Kindness to the first|signed", "To the second|signed")
    heads += columns("Difference|signed", "Finding")
    blocks += [Table("kindness", "Is it kinder to some responses?", heads, rows)] if rows else []
    if not (by_family and _family_of(grader)):
        text = "To test for kindness to its own family, give the grader and the runs their model families."
        blocks.append(Text(text, "hint"))
    return blocks


def _lengths(items: LabelArrays, is_graded: Bools) -> Iterator[tuple[str, Bools, Bools]]:
    """The longest third of the responses, and the shortest."""
    has_text = (items.length > 0) & is_graded
    if not has_text.any():
        return
    short, long = np.quantile(items.length[has_text], [1 / 3, 2 / 3], method="nearest")
    if short < long:
        title = f"Responses of {long:,} characters or more, against those of {short:,} or fewer"
        yield title, has_text & (items.length >= long), has_text & (items.length <= short)


def _family_of(grader: Rater) -> str:
    return str(grader.grader.config.get("family", "")).lower() if grader.is_configured else ""


def _families(grader: Rater, items: LabelArrays) -> Iterator[tuple[str, Bools, Bools]]:
    runs, of_run = items.facets["run"], dict(grader.project.runs.values_list("name", "family"))
    family = runs.renamed([of_run[name].lower() for name in runs.names])
    for name in family.present() if len(family.present()) > 1 else ():
        title = f"Its own family, {name}" if name == _family_of(grader) else f"The family {name}"
        yield f"{title}, against other known families", family.equals(name), ~family.equals(name) & ~family.equals("")


def _drift(query: AgreementQuery, grader: Rater, items: LabelArrays, verdicts: Ints) -> Block:
    """How much more often labels agree with the grader when they were given with its verdicts in sight."""
    assisted = labelled.assisted(query.project, query.filters, grader)
    is_paired = bool(np.isin(assisted.ids, items.ids).any())
    follows = _agreeing(assisted, assisted.verdicts(grader), np.isin(assisted.ids, items.ids) | (not is_paired))
    alone = _agreeing(items, verdicts, np.isin(items.ids, assisted.ids) | (not is_paired))
    if np.isnan(follows).all() or query.is_apart:
        return Text("This needs an assisted study with this grader, beside labels that count.", "hint")

    found = contrasts.difference_of_means(
        np.concatenate([side.conversation[side.labels.item] for side in (assisted, items)]),
        np.concatenate([follows, np.full_like(alone, np.nan)]),
        np.concatenate([np.full_like(follows, np.nan), alone]),
    )
    compared = "On the same items" if is_paired else "On different items, which may differ in difficulty"
    finding = _finding(found[2], "toward the grader", "away from it")
    row: list[Cell] = [compared, int((~np.isnan(follows)).sum()), int((~np.isnan(alone)).sum()), *found, finding]
    heads = columns("Compared", "Assisted labels|number", "Unassisted labels|number")
    heads += columns("Agree with the grader, assisted|percent", "Unassisted|percent", "Drift|signed", "Finding")
    return Table("drift", "Drift of assisted labels", heads, [row])


def _agreeing(items: LabelArrays, verdicts: Ints, keep: Bools) -> Floats:
    """For each label, whether it is the grader's verdict; NaN without one, or on an item that is not kept."""
    item = items.labels.item
    return np.where((keep & (verdicts != MISSING))[item], verdicts[item] == items.labels.level, np.nan)
