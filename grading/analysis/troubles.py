"""Criteria in trouble, and whether rewriting them helped."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from django.db.models import Count, Max, Min, Q, QuerySet

from grading.analysis import caching, loading, scored
from grading.stats import bootstrap, pairs
from grading.stats.arrays import Floats, Ints, sum_by, sum_by_present
from grading.stats.bootstrap import Estimate
from grading.stats.pairs import Labels
from reviews import judgments
from reviews.core.display import counted, percent
from reviews.curation import duplicates
from reviews.datasets import rubrics
from reviews.judgments import graders
from reviews.models import IS_DECIDED, Dataset, Flag, Item, Judgment, Mode, Outcome, Project, RubricItem

# A criterion is listed only on this much evidence.
MIN_ITEMS, MIN_RUNS, MIN_UNSURE = 3, 3, 2
LOW_AGREEMENT, MANY_UNSURE = 0.67, 0.25


# A criterion's id, that of one conversation that has it, and the evidence. Plain tuples are far quicker to unpickle.
Trouble = tuple[int | None, int, str]


def _answers(project: Project) -> list[QuerySet[Judgment]]:
    """Every independent answer. Targeted studies are as good as any for telling whether a criterion is clear."""
    given = judgments.final_answers(judgments.submitted(project).exclude(case__study__mode=Mode.ASSISTED))
    return [judgments.imported_labels(project), given]


def _pairs(project: Project, criteria: list[int] | None = None) -> tuple[Ints, Ints, Floats]:
    """For each labelled yes/no item: its criterion, its conversation, and its table of pairs of physicians."""
    labels = (q.filter(IS_DECIDED) for q in _answers(project))
    narrowed = (q if criteria is None else q.filter(item__criterion__in=criteria) for q in labels)
    if on_scales := list(rubrics.scales_of(project)):
        narrowed = (q.exclude(item__criterion__in=on_scales) for q in narrowed)
    item, physician, outcome = loading.integer_columns(narrowed, "item", "rater", "outcome")
    ids, index = np.unique(item, return_inverse=True)
    items = Item.objects.filter(pk__among=ids)
    _, criterion, conversation = loading.by_id(items, "criterion", "response__conversation")
    return criterion, conversation, Labels(index, physician, outcome, len(ids)).physician_pairs


def _flagged(dataset: Dataset) -> list[Trouble]:
    flags = Flag.objects.filter(conversation__entries__dataset=dataset, is_resolved=False, is_about_patient=False)
    rows = flags.values_list("criterion", "conversation").annotate(n=Count("pk"), note=Max("note")).order_by("-n")
    return [
        (criterion, conversation, f"{counted(n, 'flag')}, such as “{note[:200]}”")
        for criterion, conversation, n, note in rows
    ]


@caching.cached(caching.of_labels)
def _disputed(dataset: Dataset) -> list[Trouble]:
    criterion, _, tables = _pairs(dataset.project)
    ids, index = np.unique(criterion, return_inverse=True)
    agreement = pairs.raw_agreement(sum_by(index, tables, len(ids)))
    sizes = sum_by(index, tables.sum(axis=1) > 0, len(ids))
    found = []
    for n in np.argsort(agreement, kind="stable"):
        if sizes[n] >= MIN_ITEMS and agreement[n] < LOW_AGREEMENT:
            evidence = f"Physicians agree in {percent(agreement[n])} of pairs, on {counted(int(sizes[n]), 'response')}"
            found.append((int(ids[n]), evidence))
    return _in_use(dataset, found)


@caching.cached(caching.of_labels)
def _unsure(dataset: Dataset) -> list[Trouble]:
    _imported, given = _answers(dataset.project)
    counts = given.values_list("item__criterion").annotate(
        n=Count("pk"), unsure=Count("pk", filter=Q(outcome=Outcome.CANNOT_JUDGE))
    )
    rows = sorted(counts.filter(unsure__gte=MIN_UNSURE), key=lambda row: -row[2] / row[1])
    found = [(pk, f"“Can't judge” in {unsure} of {n} answers") for pk, n, unsure in rows if unsure >= MANY_UNSURE * n]
    return _in_use(dataset, found)


@caching.cached(caching.of_content)
def _undiscriminating(dataset: Dataset) -> list[Trouble]:
    """Under the project's grader. Such a criterion tells these runs apart no better than leaving it out."""
    grader = graders.meant(dataset.project)
    scored_runs = dataset.project.runs.scored().filter(dataset__name=dataset.name, carried_to=None)
    if not (grader and scored_runs):
        return []
    # By criterion id, and a run at a time, since all together may have millions of rates.
    runs, met = np.zeros(0, np.int64), np.zeros(0)
    for run in scored_runs:
        ids, rates = scored.met_rates(run, grader)
        if (lacking := ids.max(initial=-1) + 1 - len(runs)) > 0:
            runs, met = np.pad(runs, (0, lacking)), np.pad(met, (0, lacking))
        runs[ids] += 1
        met[ids] += rates
    criteria = np.flatnonzero((runs >= MIN_RUNS) & ((met == 0) | (met == runs)))
    alike = zip(criteria.tolist(), met[criteria].tolist(), runs[criteria].tolist(), strict=True)
    return _in_use(dataset, [(pk, f"Met by {'all' if by else 'none'} of {n} runs") for pk, by, n in alike])


@caching.cached(caching.of_content)
def _duplicated(dataset: Dataset) -> list[Trouble]:
    duplicates.look_for_missing(dataset.project)
    entries = dataset.entries.filter(rubric__duplicates__gt="").order_by("conversation")
    rows = entries.values_list("rubric", "conversation", "rubric__duplicates")
    lines = RubricItem.objects.filter(rubric__among=[rubric for rubric, _, _ in rows])
    items = lines.values_list("rubric", "position", "criterion")
    criteria = {(rubric, position): criterion for rubric, position, criterion in items}
    return [
        (criteria[rubric, b], conversation, f"Criterion {b + 1} is nearly the same as criterion {a + 1}")
        for rubric, conversation, listed in rows
        for a, b in (map(int, pair.split("-")) for pair in (listed or "").split())
    ]


@caching.cached(caching.of_content)
def _scoreless(dataset: Dataset) -> list[Trouble]:
    if dataset.checklist.filter(points__gt=0).exists():
        return []
    entries = (
        dataset.entries.filter(rubric__has_positive=False)
        .exclude(rubric__digest=rubrics.EMPTY)
        .order_by("conversation")
    )
    return [
        (None, pk, "No criterion has positive points, so no response can have a score")
        for pk in entries.values_list("conversation", flat=True)
    ]


def _in_use(dataset: Dataset, found: list[tuple[int, str]]) -> list[Trouble]:
    """Of these criteria and their evidence, those still in the dataset, each with a conversation that has it."""
    items = RubricItem.objects.filter(criterion__among=(pk for pk, _ in found), rubric__entries__dataset=dataset)
    homes = dict(items.values("criterion").annotate(home=Min("rubric__conversation")).values_list("criterion", "home"))
    return [(pk, homes[pk], evidence) for pk, evidence in found if pk in homes]


class TroubleList(NamedTuple):
    title: str
    find: Callable[[Dataset], list[Trouble]]


KINDS = {
    "flags": TroubleList("Flagged by physicians", _flagged),
    "agreement": TroubleList("Low agreement", _disputed),
    "unsure": TroubleList("Often “can't judge”", _unsure),
    "constant": TroubleList("Met by every run, or by none", _undiscriminating),
    "duplicates": TroubleList("Near-duplicates", _duplicated),
    "scoreless": TroubleList("No positive points", _scoreless),
}


@caching.cached(caching.of_labels)
def agreement_on(project: Project, criteria: list[int]) -> dict[int, tuple[int, Estimate]]:
    """For each: how many responses have two labels on it, and the share of their pairs that agree."""
    criterion, conversation, tables = _pairs(project, criteria)
    found = {}
    for pk in set(criteria):
        own = (criterion == pk) & tables.any(axis=1)
        sums = sum_by_present(conversation[own], tables[own])
        found[pk] = int(own.sum()), bootstrap.estimate(sums, lambda table: pairs.raw_agreement(table)[..., None])[0]
    return found
