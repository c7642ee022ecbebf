"""Browsing and searching conversations and their rubrics."""

from dataclasses import fields

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from reviews import access, languages, names, tags
from reviews.access import Right
from reviews.curation import editing, facets, search
from reviews.models import Conversation, Criterion, Dataset, Entry, Membership, Origin, RubricItem, Status
from reviews.studies.forms import choices
from reviews.tasks.kinds import KINDS


@access.requires(Right.RESEARCH)
def conversation_list(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    datasets = list(project.datasets.order_by("pk"))
    name = request.GET.get("dataset") or (datasets[0].name if datasets else "")
    dataset = names.dataset(project, name) if name else None
    query = search.Query(**{f.name: request.GET.get(f.name, "").replace("\0", "") for f in fields(search.Query)})
    if query.language:
        languages.detect_missing(project)
    page = Paginator(search.find(project, dataset, query), 50).get_page(request.GET.get("page"))
    context = {
        "dataset": dataset,
        "query": query,
        "choices": _choices(datasets, dataset, facets.of(project), query),
        "page": page,
        "hits": [(hit, tags.first(hit.conversation.tags, "theme")) for hit in search.describe(list(page), query)],
        "is_old": dataset and any(one.name == dataset.name and one.version > dataset.version for one in datasets),
    }
    return render(request, "rubrics/list.html", context)


def _choices(
    datasets: list[Dataset], dataset: Dataset | None, known: facets.Facets, query: search.Query
) -> list[dict[str, object]]:
    unfinished = {status.value: status.label for status in Status if status != Status.READY}
    selects = [
        ("dataset", "Dataset", dataset and dataset.exact, [(d.exact, str(d)) for d in datasets]),
        ("theme", "Theme", query.theme, choices({t: tags.shown_as(t) for t in known.themes}, "Any")),
        ("axis", "Axis", query.axis, choices({a: tags.shown_as(a) for a in known.axes}, "Any")),
        ("language", "Language", query.language, choices({c: languages.shown_as(c) for c in known.languages}, "Any")),
        ("status", "Status", query.status, choices(unfinished, "In the dataset")),
        ("flagged", "Flags", query.flagged, [("", "Any"), ("yes", "Flagged")]),
    ]
    return [dict(zip(("name", "label", "value", "options"), select, strict=True)) for select in selects]


@access.requires(Right.RESEARCH)
def conversation_page(request: HttpRequest, member: Membership, conversation_id: int) -> HttpResponse:
    """Its rubric in the newest version of each dataset or, with `?dataset=NAME@VERSION`, in that version."""
    conversation = get_object_or_404(member.project.conversations, pk=conversation_id)
    people = access.physician_names(member, member.project)
    entries = list(conversation.entries.select_related("dataset").order_by("dataset"))
    newest = {entry.dataset.name: entry for entry in entries}
    shown = [entry for entry in entries if entry.dataset.exact == request.GET.get("dataset")] or newest.values()
    tasks = list(conversation.tasks.order_by("finished", "pk"))
    context = {
        "conversation": conversation,
        "provenance": _provenance(conversation, people),
        "source": next((task.params["source"] for task in tasks if "source" in task.params), ""),
        "rubrics": [(entry, entry in newest.values(), _described(entry, people)) for entry in shown],
        "edits": [
            (edit, people[edit.author_id], changes, newest[edit.dataset.name])
            for edit, changes in editing.history(conversation)
        ],
        "steps": [(KINDS[task.kind].title, people[task.holder_id or 0], task) for task in tasks if task.finished],
        "flags": conversation.flags.filter(is_resolved=False).select_related("criterion"),
        "responses": conversation.responses.select_related("run").defer("text").order_by("run__name", "pk")[:200],
    }
    return render(request, "rubrics/conversation.html", context)


def _described(entry: Entry, people: dict[int, str]) -> list[tuple[RubricItem, str, str, str]]:
    items = RubricItem.objects.filter(rubric=entry.rubric_id).select_related("criterion").order_by("position")
    return [
        (item, tags.first(item.tags, "axis"), tags.cluster(item.tags), _provenance(item.criterion, people))
        for item in items
    ]


def _provenance(thing: Conversation | Criterion, people: dict[int, str]) -> str:
    author = f" ({people[thing.author_id]})" if thing.author_id else ""
    accepted = f", accepted by {people[thing.accepted_by_id]}" if thing.accepted_by_id else ""
    return f"{Origin(thing.origin).label}{author}{accepted}"
