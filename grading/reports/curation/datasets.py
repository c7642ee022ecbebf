"""A dataset's page: its make-up, its versions, and the runs that can follow it to a new one."""

from collections import Counter

import numpy as np
import orjson
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from grading.reports import caching, labelled, links, pages
from grading.reports import columns as loading
from grading.reports.columns import Facet
from grading.reports.document import Block, Cell, Document, Heading, Link, Table, Text, columns
from grading.reports.runs import scored
from reviews import access, languages, tags
from reviews.access import Right
from reviews.curation import carrying, library
from reviews.display import counted
from reviews.models import Dataset, Membership, Origin, Rater, RubricItem


@access.requires(Right.RESEARCH)
def dataset_page(request: HttpRequest, member: Membership, dataset_id: int) -> HttpResponse:
    project = member.project
    dataset = get_object_or_404(project.datasets, pk=dataset_id)
    every = project.datasets.filter(name=dataset.name).order_by("-version")
    earlier = every.filter(version__lt=dataset.version)
    context = {
        "dataset": dataset,
        "versions": every.annotate(edit_count=Count("edits")),
        "behind": project.runs.filter(dataset__in=earlier, carried_to=None).select_related("dataset").order_by("pk"),
        "edits": dataset.edits.select_related("after__conversation").order_by("-pk")[:20],
        "categorising": library.waiting(dataset),
    }
    return pages.respond(request, member, make_up(dataset), "rubrics/dataset.html", **context)


@access.requires(Right.RESEARCH)
@require_POST
def carry_run(request: HttpRequest, member: Membership, dataset_id: int, run_id: int) -> HttpResponse:
    project = member.project
    run = carrying.carry(get_object_or_404(project.runs, pk=run_id), get_object_or_404(project.datasets, pk=dataset_id))
    messages.success(
        request, f"{run} has every verdict on a criterion whose text is unchanged. Only the rest need grading."
    )
    graders = [g for g in scored.graders_of(run) if g.is_configured and g.name != Rater.BASELINE]
    if len(graders) == 1:
        return redirect(links.to(project, "grader", graders[0].pk, run=run.name))
    return redirect("run", project.slug, run.pk)


def make_up(dataset: Dataset) -> Document:
    languages.detect_missing(dataset.project)
    return caching.cached(dataset.project, ("make-up", dataset.pk), lambda: _make_up(dataset), uses_labels=False)


def _make_up(dataset: Dataset) -> Document:
    project, conversations = dataset.project, loading.conversations(dataset.project)
    rank = conversations.rank(loading.integer_columns([dataset.entries.all()], "conversation")[0])
    items = RubricItem.objects.filter(rubric__entries__dataset=dataset).annotate(listed=loading.tags_as_text("tags"))
    lists = items.values_list("listed").annotate(n=Count("pk"), negative=Count("pk", filter=Q(points__lt=0)))
    axes: Counter[str] = Counter()
    negative = consensus = 0
    for listed, count, below in lists:
        found = orjson.loads(listed)
        axes[tags.first(found, "axis")] += count
        negative, consensus = negative + below, consensus + count * bool(tags.cluster(found))
    origins = dict(dataset.entries.values_list("conversation__origin").annotate(n=Count("pk")))

    def counts(facet: Facet) -> Counter[str]:
        return Counter(
            dict(zip(facet.names, np.bincount(facet.codes[rank], minlength=len(facet.names)).tolist(), strict=True))
        )

    blocks: list[Block] = [
        Text(
            f"{counted(len(rank), 'conversation')} with "
            f"{counted(axes.total(), 'criterion,criteria')}, of which {negative:,} have "
            f"negative points and {consensus:,} are consensus criteria.",
            "lead",
        ),
        Text("; ".join(f"{Origin(origin).label}: {count:,}" for origin, count in origins.items()), "hint"),
    ]
    for facet, unit, found in (
        ("theme", "Conversations", counts(conversations.tagged("theme"))),
        ("axis", "Criteria", axes),
        ("language", "Conversations", counts(conversations.language)),
    ):
        rows: list[list[Cell]] = [
            [
                Link(
                    labelled.shown_as(facet, name), links.to(project, "rubrics", dataset=dataset.exact, **{facet: name})
                )
                if name
                else "None given",
                count,
                count / found.total(),
            ]
            for name, count in found.most_common()
            if count
        ]
        blocks += [
            Heading(f"By {facet}"),
            Table(facet, f"By {facet}", columns(facet.capitalize(), f"{unit}|number", "Share|percent"), rows),
        ]
    return Document(f"Dataset {dataset}", blocks)
