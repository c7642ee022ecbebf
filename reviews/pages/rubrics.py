"""Browsing and searching conversations and their rubrics."""

from collections import defaultdict
from dataclasses import fields

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from reviews import access, languages, names, tags
from reviews.access import Right
from reviews.curation import editing, facets, rubrics, search
from reviews.models import Conversation, Criterion, Edit, Membership, Origin, RubricItem, Status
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
    known = facets.of(project)
    selects = [
        ("dataset", "Dataset", dataset and dataset.exact, [(d.exact, str(d)) for d in datasets]),
        ("theme", "Theme", query.theme, choices({t: tags.shown_as(t) for t in known.themes}, "Any")),
        ("axis", "Axis", query.axis, choices({a: tags.shown_as(a) for a in known.axes}, "Any")),
        ("language", "Language", query.language, choices({c: languages.shown_as(c) for c in known.languages}, "Any")),
        (
            "status",
            "Status",
            query.status,
            choices({s.value: s.label for s in Status if s != Status.READY}, "In the dataset"),
        ),
        ("flagged", "Flags", query.flagged, [("", "Any"), ("yes", "Flagged")]),
    ]
    context = {
        "dataset": dataset,
        "query": query,
        "choices": [dict(zip(("name", "label", "value", "options"), select, strict=True)) for select in selects],
        "page": page,
        "hits": [(hit, tags.first(hit.conversation.tags, "theme")) for hit in search.describe(list(page), query)],
    }
    return render(request, "rubrics/list.html", context)


@access.requires(Right.RESEARCH)
def conversation_page(request: HttpRequest, member: Membership, conversation_id: int) -> HttpResponse:
    conversation = get_object_or_404(member.project.conversations, pk=conversation_id)
    people = access.physician_names(member, member.project)
    items = defaultdict(list)
    for item in (
        RubricItem.objects.filter(rubric__conversation=conversation).select_related("criterion").order_by("position")
    ):
        items[item.rubric_id].append(
            (item, tags.first(item.tags, "axis"), tags.cluster(item.tags), _provenance(item.criterion, people))
        )
    newest = {entry.dataset.name: entry for entry in conversation.entries.select_related("dataset").order_by("dataset")}
    lines = rubrics.lines_by_rubric(items)
    edits = Edit.objects.filter(after__conversation=conversation).select_related("dataset").order_by("-pk")
    # How each physician categorised it stays hidden while others have yet to.
    tasks = conversation.tasks.exclude(finished=None).order_by("finished")
    context = {
        "conversation": conversation,
        "provenance": _provenance(conversation, people),
        "rubrics": [(entry, items[entry.rubric_id]) for entry in newest.values()],
        "edits": [
            (
                e,
                people[e.author_id],
                editing.changes(lines[e.before_id or 0], lines[e.after_id]),
                newest[e.dataset.name],
            )
            for e in edits
        ],
        "steps": [(KINDS[task.kind].title, people[task.holder_id or 0], task) for task in tasks],
        "flags": conversation.flags.filter(is_resolved=False).select_related("criterion"),
        "responses": conversation.responses.select_related("run").defer("text").order_by("run__name", "pk")[:200],
    }
    return render(request, "rubrics/conversation.html", context)


def _provenance(thing: Conversation | Criterion, people: dict[int, str]) -> str:
    author = f" ({people[thing.author_id]})" if thing.author_id else ""
    accepted = f", accepted by {people[thing.accepted_by_id]}" if thing.accepted_by_id else ""
    return f"{Origin(thing.origin).label}{author}{accepted}"
