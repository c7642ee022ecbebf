"""What small shifts of context do to a model's score, against the noise between plain repeats."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from grading.reports import columns as loading
from grading.reports import links
from grading.reports.document import Block, Cell, Chart, Document, Heading, Link, Table, Text, columns
from grading.reports.runs import scored
from grading.stats import contrasts, scores
from grading.stats.arrays import Floats, defined
from reviews import judgments
from reviews.display import counted, interval, signed
from reviews.models import Membership, Rater, RubricItem, Run, Variant

MAX_FLIPS = 25


@dataclass(frozen=True)
class _Graded:
    """A conversation's complete responses: their scores, and a row of verdicts for each."""

    response_ids: list[int]
    scores: Floats
    verdicts: Floats


@dataclass(frozen=True)
class _Pair:
    variant: Variant
    before: _Graded
    after: _Graded

    @property
    def flips(self) -> Floats:
        return scores.flip_rate(self.before.verdicts, self.after.verdicts)

    @property
    def noise(self) -> Floats:
        return scores.repeat_flip_rate(self.before.verdicts)


def _graded(run: Run, grader: Rater | None, wanted: set[int]) -> dict[int, _Graded]:
    ids, conversation, _, lines = scored.load_lines(run)
    verdicts = loading.verdicts_at(lines.ids, grader)
    values = scored.score(lines, verdicts, len(ids))
    order = np.lexsort([lines.rubric_item, lines.response])
    starts = np.searchsorted(lines.response[order], np.arange(len(ids) + 1))
    rows = defaultdict(list)
    for row in np.flatnonzero(np.isin(conversation, list(wanted)) & ~np.isnan(values)).tolist():
        rows[int(conversation[row])].append(row)
    return {
        pk: _Graded(
            ids[own].tolist(), values[own], np.array([verdicts[order[starts[r] : starts[r + 1]]] for r in own], float)
        )
        for pk, own in rows.items()
    }


def _pairs(base: Run, shifted: Run, grader: Rater | None) -> list[_Pair]:
    """Only where both runs were graded on the very same rubric."""
    assert base.dataset
    assert shifted.dataset
    answered = dict(shifted.dataset.entries.values_list("conversation", "rubric__digest"))
    variants = Variant.objects.filter(
        conversation__entries__dataset=shifted.dataset, original__entries__dataset=base.dataset
    )
    alike = [
        v
        for v in variants.select_related("original").order_by("pk")
        if answered[v.conversation_id] == v.original.digest
    ]
    before, after = (
        _graded(base, grader, {v.original.conversation_id for v in alike}),
        _graded(shifted, grader, set(answered)),
    )
    return [
        _Pair(v, before[v.original.conversation_id], after[v.conversation_id])
        for v in alike
        if v.original.conversation_id in before and v.conversation_id in after
    ]


def report(base: Run, shifted: Run, grader: Rater | None) -> Document:
    title, pairs = f"Robustness of {base}", _pairs(base, shifted, grader)
    if not pairs:
        return Document(title, [Text("No variant and its original both have a graded response yet.", "lead")])
    groups = [("All variants", pairs)]
    groups += [(kind.label, own) for kind in Variant.Kind if (own := [p for p in pairs if p.variant.kind == kind])]
    changes: list[list[Cell]] = []
    flips: list[list[Cell]] = []
    for name, own in groups:
        conversation = loading.integers(p.variant.original.conversation_id for p in own)
        after, before = np.array([(p.after.scores.mean(), p.before.scores.mean()) for p in own]).T
        changes.append([name, len(own), *contrasts.difference_of_means(conversation, after, before)])
        flipped, noise = np.array([(p.flips.mean(), p.noise.mean()) for p in own]).T
        # Where there are repeats at all, both rates are taken on the conversations that have them.
        flipped = flipped if np.isnan(noise).all() else np.where(np.isnan(noise), np.nan, flipped)
        flips.append(
            [name, int((~np.isnan(flipped)).sum()), *contrasts.difference_of_means(conversation, flipped, noise)]
        )
    overall = contrasts.mean(
        loading.integers(p.variant.original.conversation_id for p in pairs),
        np.array([p.after.scores.mean() - p.before.scores.mean() for p in pairs]),
    )
    arguments = {
        "rows": [(row[0], row[-1]) for row in changes],
        "x_label": "Variants less originals, in score",
        "lines": [("no change", 0.0)],
    }
    blocks: list[Block] = [
        Text(
            f"On {counted(len(pairs), 'vetted variant')}, the score of {base} changes by {signed(overall.value)} "
            f"({interval(overall.interval)}), as graded by {grader}.",
            "lead",
        ),
        Chart("robustness", "The change in the mean score, not clipped, with 95% intervals.", "intervals", arguments),
        Table(
            "score_change",
            "Change in score",
            columns("Variants", "Count|number", "On variants|figure", "On originals|figure", "Change|signed"),
            changes,
        ),
        Heading("Criteria that flip"),
        Text("Verdicts flip between two plain repeats too. Only the excess over that noise is due to the variant."),
        Table(
            "flips",
            "Flips against noise",
            columns(
                "Variants", "Count|number", "Flip on a variant|percent", "Flip on a repeat|percent", "Excess|signed"
            ),
            flips,
        ),
    ]
    if all(len(pair.before.scores) < 2 for pair in pairs):
        blocks.append(
            Text(
                f"{base} has one sample of each conversation, so the noise is unknown. Answer it again with two.",
                "notice",
            )
        )
    return Document(title, blocks)


def flipping(base: Run, shifted: Run, grader: Rater | None, reader: Membership) -> list[Block]:
    """The criteria that flip most beyond their noise. This shows verdicts, so it records an exposure."""
    found = [
        (float(rate - np.nan_to_num(noise)), position, float(rate), float(noise), pair)
        for pair in _pairs(base, shifted, grader)
        for position, (rate, noise) in enumerate(zip(pair.flips, pair.noise, strict=True))
    ]
    top = sorted((one for one in found if one[0] > 0), key=lambda one: -one[0])[:MAX_FLIPS]
    judgments.expose(
        reader.rater_id, [pk for *_, p in top for pk in p.before.response_ids + p.after.response_ids], route="report"
    )
    items = RubricItem.objects.filter(rubric__in={pair.variant.original_id for *_, pair in top})
    texts = {
        (rubric, position): text
        for rubric, position, text in items.values_list("rubric", "position", "criterion__text")
    }
    rows: list[list[Cell]] = [
        [
            Link(
                texts[pair.variant.original_id, position][:200],
                links.to(base.project, "response", pair.after.response_ids[0]),
            ),
            pair.variant.get_kind_display(),
            *(float(side.verdicts[:, position].mean()) for side in (pair.before, pair.after)),
            rate,
            defined(noise),
        ]
        for _, position, rate, noise, pair in top
    ]
    heads = columns(
        "Criterion",
        "Variant",
        "Met on the original|percent",
        "On the variant|percent",
        "Flips|percent",
        "Flips on a repeat|percent",
    )
    return [
        Table("flipping", "The criteria that flip most", heads, rows)
        if rows
        else Text("No criterion flips more than on a repeat.")
    ]
