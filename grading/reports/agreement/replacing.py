"""Replacing a grader: choose candidates, test them against physicians, and see what they do to old scores."""

import numpy as np
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from grading.engine import grading
from grading.engine.estimates import Estimate as Cost
from grading.jobs import control
from grading.models import Job
from grading.reports import columns as loading
from grading.reports import links, pages
from grading.reports.agreement import side_by_side
from grading.reports.agreement.question import Question
from grading.reports.document import Block, Cell, Document, Heading, Link, Table, Text, columns
from grading.reports.labelled import Labelled
from grading.reports.pages import Ticks
from grading.reports.runs import scored
from grading.reports.runs.alike import Alike
from reviews import access, names
from reviews.access import Right
from reviews.display import counted
from reviews.errors import Refusal
from reviews.models import Membership, Project, Rater, Run


@access.requires(Right.RESEARCH)
def replace_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    graded = [grader for grader in names.graders_with_verdicts(project) if grader.name != Rater.BASELINE]
    old, choice = pages.pick_grader(request, member, graded, default=next(iter(graded), None))
    offered = [grader for grader in names.current_graders(project) if old and grader != old]
    asked = dict.fromkeys(names.grader(project, name) for name in request.GET.getlist("with"))
    chosen = [grader for grader in asked if old and grader != old and grader.name != Rater.BASELINE]
    runs = [run for run in scored.runs_of(project) if old in scored.graders_of(run)]
    runnable = [grader for grader in chosen if grader.is_configured]
    steps = {
        "labelled": [(grader, [grading.Order(labelled=True)]) for grader in runnable],
        "runs": [(grader, [grading.Order(run=run) for run in runs]) for grader in runnable if runs],
    }
    if request.method == "POST":
        _start(request, steps)
        return redirect(request.get_full_path())

    document = Document("Replace a grader", [])
    if old and chosen:
        document = Question(project, old).report(_build, chosen, runs)
    work = {step: [(g, *_left(g, orders)) for g, orders in each] for step, each in steps.items()}
    ticks = Ticks("with", "Candidates", [g.exact for g in chosen], [(g.exact, str(g)) for g in offered])
    choices = [choice._replace(label="The grader to replace")] if old else []
    context = {"choices": choices, "ticks": ticks, "work": work, "old": old, "chosen": chosen}
    return pages.respond(request, member, document, "reports/replace.html", **context)


def _start(request: HttpRequest, steps: dict[str, list[tuple[Rater, list[grading.Order]]]]) -> None:
    """The button names a step and a candidate."""
    step, _, pk = request.POST.get("start", "").partition(":")
    for grader, orders in steps.get(step, []):
        if str(grader.pk) == pk and not grader.jobs.filter(state__in=Job.ACTIVE).exists():
            for order in orders:
                control.start(grading.draft(grader.grader, order))
            messages.success(request, "Grading has started. This page shows what is done each time you load it.")


def _left(grader: Rater, orders: list[grading.Order]) -> tuple[int, float | None, Job | str | None]:
    """The verdicts still to get, their cost, and what stands in the way: a running job, or a refusal."""
    try:
        costs: list[Cost] = [c for order in orders if (c := grading.estimate(grading.draft(grader.grader, order)))]
    except Refusal as refusal:
        return 0, None, str(refusal)
    is_priced = all(cost.cost is not None for cost in costs)
    running = grader.jobs.filter(state__in=Job.ACTIVE).order_by("pk").first()
    return sum(cost.units for cost in costs), sum(cost.cost or 0 for cost in costs) if is_priced else None, running


def _build(question: Question, items: Labelled, candidates: list[Rater], runs: list[Run]) -> Document:
    old = question.grader
    assert old
    blocks: list[Block] = [Heading("3. See which match physicians, and at what cost")]
    blocks += side_by_side.blocks(question, items, [old, *candidates])
    blocks.append(Heading("4. See how each shifts your scores"))
    if not runs:
        blocks.append(Text(f"{old} has graded no run, so there are no old scores to carry over."))
    for new in candidates if runs else ():
        blocks += _shifts(question.project, old, new, runs)
    return Document("Replace a grader", blocks)


def _shifts(project: Project, old: Rater, new: Rater, runs: list[Run]) -> list[Block]:
    conversations = loading.conversations(project)
    graded = [run for run in runs if new in scored.graders_of(run)]
    blocks: list[Block] = []
    for dataset in dict.fromkeys(run.dataset for run in graded):
        both = [run for run in graded if run.dataset == dataset]
        alike = Alike.of([scored.load(run, grader) for grader in (old, new) for run in both], conversations)
        if alike.size:
            blocks += _shift_on_dataset(new, both, alike)
    return blocks or [Text(f"{new} has not completed any of the conversations of the runs that {old} graded.", "hint")]


def _shift_on_dataset(new: Rater, runs: list[Run], alike: Alike) -> list[Block]:
    """`alike` has the runs under the old grader, and then again under the new."""
    count, dataset = len(runs), runs[0].dataset
    estimates = alike.scores(contrasts=[(count + n, n) for n in range(count)])
    before, after, shifts = (estimates[n * count : (n + 1) * count] for n in range(3))
    # For each two runs, whether the first is ahead (1), level (0) or behind (-1).
    was, now = (np.sign(v[:, None] - v) for v in (np.array([e.value for e in side]) for side in (before, after)))
    old_ranks, new_ranks = ((1 + (order < 0).sum(axis=1)).tolist() for order in (was, now))
    run_links = [Link(run.name, links.to(run.project, "run", run.pk, grader=new)) for run in runs]
    each = zip(run_links, before, after, shifts, old_ranks, new_ranks, strict=True)
    rows: list[list[Cell]] = [list(row) for row in sorted(each, key=lambda row: row[4])]
    text = f"With {new} on {dataset}, over the {counted(alike.size, 'conversation')} complete under both graders"
    if changed := int((was != now).sum()) // 2:
        text += f", the order changes in {changed} of {counted(count * (count - 1) // 2, 'pair')} of runs."
    else:
        text += ", the ranking stays as it was." if count > 1 else ":"
    heads = columns("Run", "Old score|figure", "New score|figure", "Shift|signed", "Old rank|number", "New rank|number")
    return [Text(text), Table(f"shift_{new.pk}_{runs[0].dataset_id}", f"Scores on {dataset} under {new}", heads, rows)]
