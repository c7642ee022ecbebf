"""What small shifts of context do to a model's score, against the noise between plain repeats."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grading.analysis import loading, scored
from grading.rendering import links
from grading.rendering.charts.forest import Axis, Line
from grading.rendering.document import Answer, Block, Cell, Document, Link, Plot, Section, Table, Text, columns
from grading.reports.agreement.answer import with_standing
from grading.stats import contrasts, scores
from grading.stats.arrays import Floats, defined
from grading.stats.bootstrap import Estimate
from reviews.core.display import counted, interval, signed
from reviews.models import Criterion, Rater, Run, Variant

MAX_FLIPS = 25
NO_VARIANTS = (
    "Does a model's score hold when a question is put another way? That takes variants of its conversations. "
    "No variant has been vetted yet, for any dataset that has a run."
)
CHANGE_HEADS = columns("Variants", "Count|number", "On variants|figure", "On originals|figure", "Change|signed")
SWING_HEADS = columns(
    "Variants", "Count|number", "Score moves on a variant by|figure", "On a repeat|figure", "Excess|signed"
)
FLIP_HEADS = columns(
    "Variants", "Count|number", "Criteria that flip on a variant|percent", "On a repeat|percent", "Excess|percent"
)
FLIPPING_HEADS = columns(
    *("Criterion", "Variant", "Met on the original|percent", "On the variant|percent"),
    *("Flips|percent", "Flips on a repeat|percent"),
)
# Two figures of a variant and its original: one to judge, and the one to judge it against.
Measure = Callable[["_Pair"], tuple[float, float]]


@dataclass(frozen=True)
class _Graded:
    """A conversation's complete responses: their scores, and a row of verdicts for each."""

    response_ids: list[int]
    scores: Floats
    verdicts: Floats
    # The criterion's id for each column of that.
    criteria: list[int]


@dataclass(frozen=True)
class _Pair:
    variant: Variant
    before: _Graded
    after: _Graded

    @property
    def flips(self) -> Floats:
        return scores.mean_gap(self.before.verdicts, self.after.verdicts)

    @property
    def noise(self) -> Floats:
        return scores.repeat_gap(self.before.verdicts)


def _graded(run: Run, grader: Rater | None, wanted: set[int]) -> dict[int, _Graded]:
    graded = scored.GradedRun.read(run, grader)
    values, lines = graded.scored().score, graded.lines
    order = np.lexsort([lines.rubric_item, lines.criterion, lines.response])
    starts = np.searchsorted(lines.response[order], np.arange(1, len(values)))
    verdicts, criteria = (np.split(column[order], starts) for column in (graded.verdicts, lines.criterion))
    rows = defaultdict(list)
    for row in np.flatnonzero(np.isin(graded.conversation_id, list(wanted)) & ~np.isnan(values)).tolist():
        rows[int(graded.conversation_id[row])].append(row)
    return {
        pk: _Graded(
            graded.ids[own].tolist(), values[own], np.array([verdicts[row] for row in own]), criteria[own[0]].tolist()
        )
        for pk, own in rows.items()
    }


def _pairs(base: Run, shifted: Run, grader: Rater | None) -> list[_Pair]:
    """Only where both runs were graded on the very same rubric."""
    assert shifted.dataset
    digests = dict(shifted.dataset.entries.values_list("conversation", "rubric__digest"))
    variants = Variant.objects.filter(
        conversation__entries__dataset=shifted.dataset, original__entries__dataset=base.dataset
    )
    alike = [
        v for v in variants.select_related("original").order_by("pk") if digests[v.conversation_id] == v.original.digest
    ]
    before = _graded(base, grader, {v.original.conversation_id for v in alike})
    after = _graded(shifted, grader, set(digests))
    found = [
        _Pair(v, before[v.original.conversation_id], after[v.conversation_id])
        for v in alike
        if v.original.conversation_id in before and v.conversation_id in after
    ]
    return [pair for pair in found if pair.before.criteria == pair.after.criteria]


def report(base: Run | None, shifted: Run | None, grader: Rater | None) -> Document:
    if base is None:
        return Document("Robustness", [Answer(NO_VARIANTS)])
    if shifted is None:
        text = f"Have the model of “{base}” answer the vetted variants, or choose the run in which it did."
        return Document("Robustness", [Answer(text)])
    title, pairs = f"Robustness of {base}", _pairs(base, shifted, grader)
    if not pairs:
        return Document(title, [Answer("No variant and its original both have a graded response yet.")])
    change = _contrast(pairs, _scores)[-1]
    lead = (
        f"On {counted(len(pairs), 'vetted variant')}, the score changes by {signed(change.value)} "
        f"({interval(change.interval)}) from “{base}” to “{shifted}”, as graded by {grader}."
    )
    plot = Plot(4, Axis("Variants minus originals, in score", Line("No change", 0)))
    note = "The change in the mean score, not clipped, with 95% intervals."
    rows = _by_kind(pairs, _scores)
    noise: list[Block] = [
        Text("Two responses to the very same conversation differ too. Only the excess is due to the variant."),
        Table("swings", "Swings in score against noise", SWING_HEADS, _by_kind(pairs, _swings), has_overall=True),
        Table("flips", "Flips against noise", FLIP_HEADS, _by_kind(pairs, _flips), has_overall=True),
    ]
    blocks: list[Block] = [
        Answer(lead),
        *_gaps(base, shifted, pairs),
        Table("score_change", "Change in score", CHANGE_HEADS, rows, plot, has_overall=True, note=note),
        Section("noise", "Against the noise between plain repeats", noise),
    ]
    return with_standing(Document(title, blocks), base.project, grader)


def _gaps(base: Run, shifted: Run, pairs: list[_Pair]) -> list[Block]:
    assert shifted.dataset
    texts = []
    if left_out := shifted.dataset.entries.count() - len(pairs):
        texts.append(
            f"This leaves out {counted(left_out, 'vetted variant')}, for want of a completely graded response "
            "to both the variant and its original, on the same rubric."
        )
    if all(len(pair.before.scores) < 2 for pair in pairs):
        texts.append(f"{base} has one sample of each conversation, so the noise is unknown. Give it a second.")
    return [Text(text, "notice") for text in texts]


def _scores(pair: _Pair) -> tuple[float, float]:
    return pair.after.scores.mean(), pair.before.scores.mean()


def _swings(pair: _Pair) -> tuple[float, float]:
    return float(scores.mean_gap(pair.before.scores, pair.after.scores)), float(scores.repeat_gap(pair.before.scores))


def _flips(pair: _Pair) -> tuple[float, float]:
    return pair.flips.mean(), pair.noise.mean()


def _contrast(pairs: list[_Pair], measure: Measure) -> list[Estimate]:
    """The means of a measure's two figures, and their difference. An original's variants are resampled together."""
    first, second = np.array([measure(pair) for pair in pairs]).T
    return contrasts.difference_of_means(
        loading.integers(p.variant.original.conversation_id for p in pairs), first, second
    )


def _by_kind(pairs: list[_Pair], measure: Measure) -> list[list[Cell]]:
    # Where there are repeats at all, both figures are taken on the conversations that have them.
    pairs = [pair for pair in pairs if not np.isnan(measure(pair)[1])] or pairs
    groups = {"All variants": pairs} | {
        kind.label: [p for p in pairs if p.variant.kind == kind] for kind in Variant.Kind
    }
    return [[name, len(own), *_contrast(own, measure)] for name, own in groups.items() if own]


def flipping(base: Run, shifted: Run, grader: Rater | None) -> Block:
    """The criteria that flip most beyond their noise."""
    found = [
        (excess, position, pair)
        for pair in _pairs(base, shifted, grader)
        for position, excess in enumerate(pair.flips - np.nan_to_num(pair.noise))
        if excess > scores.TIE
    ]
    top = [(position, pair) for _, position, pair in sorted(found, key=lambda one: -one[0])[:MAX_FLIPS]]
    if not top:
        return Text("No criterion flips more than on a repeat.")
    shown = [pk for _, pair in top for pk in pair.before.response_ids + pair.after.response_ids]
    criteria = Criterion.objects.in_bulk([pair.before.criteria[position] for position, pair in top])
    rows: list[list[Cell]] = []
    for position, pair in top:
        text = criteria[pair.before.criteria[position]].text[:200]
        link = Link(text, links.to(base.project, "response", pair.after.response_ids[0]))
        met = [float(side.verdicts[:, position].mean()) for side in (pair.before, pair.after)]
        rows.append(
            [link, pair.variant.get_kind_display(), *met, float(pair.flips[position]), defined(pair.noise[position])]
        )
    return Table("flipping", "The criteria that flip most", FLIPPING_HEADS, rows, reveals=shown)
