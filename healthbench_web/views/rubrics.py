"""Browsing conversations, responses, datasets and the criteria in trouble."""

from typing import Any

from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.analysis import troubles
from grading.rendering import cells, links
from grading.reports import make_up
from healthbench_web.forms import task_kinds
from healthbench_web.forms.curation import PenaltyForm
from healthbench_web.forms.rubrics import SearchFilters, VersionFilters, WorkListFilters
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import attachment, go_to, paginate, respond
from reviews import judgments
from reviews.core import bulk, tags
from reviews.curation import carrying, editing, library, search, sheet_edits
from reviews.datasets import conversations, penalties, versions
from reviews.judgments import exposure, graders
from reviews.models import Conversation, Criterion, Entry, Item, Origin, Rewrite, RubricItem, Withdrawal
from reviews.people import access
from reviews.studies import rewrites


def conversation_list(request: ProjectRequest) -> HttpResponse:
    filters = SearchFilters(request.GET, request.project)
    dataset, query = filters.cleaned_data["dataset"], filters.asked
    page = paginate(request, search.find(request.project, dataset, query), 50)
    context = {
        "filters": filters,
        "dataset": dataset,
        "page": page,
        "hits": [(hit, tags.first(hit.conversation.tags, "theme")) for hit in search.describe(list(page), query)],
        "is_old": dataset and dataset != versions.newest(request.project, dataset.name),
        "study_of_these": links.to(
            request.project, "new-study", dataset=dataset, search=query.q, theme=query.theme, language=query.language
        ),
    }
    return render(request, "rubrics/list.html", context)


def conversation_page(request: ProjectRequest, conversation_id: int) -> HttpResponse:
    """Its rubric in the newest version of each dataset or, with `?dataset=NAME@VERSION`, in that version."""
    conversation = get_object_or_404(access.conversations(request.member), pk=conversation_id)
    if conversations.is_withheld(conversation):
        return render(request, "removal/page.html", {"conversation": conversation})
    people = access.physician_names(request.member, request.project)
    entries = list(conversation.entries.select_related("dataset").order_by("dataset"))
    withdrawals = list(conversation.withdrawals.select_related("dataset"))
    left = {one.dataset.name for one in withdrawals}
    newest = {entry.dataset.name: entry for entry in entries if entry.dataset.name not in left}
    version = VersionFilters(request.GET, request.project).cleaned_data["dataset"]
    shown = [entry for entry in entries if entry.dataset.exact == version] or newest.values()
    answers = conversation.responses.filter(run__project=request.project)
    tasks = list(conversation.tasks.order_by("finished", "pk"))
    page = paginate(request, editing.edits_of(conversation), 20)
    context = {
        "conversation": conversation,
        "provenance": _provenance(conversation, people),
        "source": next((task.params["source"] for task in tasks if "source" in task.params), ""),
        "rubrics": [(entry, entry in newest.values(), _described(entry, people)) for entry in shown],
        "edits": [
            (edit, people[edit.author_id], changes, newest.get(edit.dataset.name))
            for edit, changes in editing.with_changes(page)
        ],
        "page": page,
        "steps": [
            (task_kinds.KINDS[task.kind].title, people[task.holder_id or 0], task) for task in tasks if task.finished
        ],
        "flags": conversation.flags.filter(is_resolved=False).select_related("criterion"),
        "current_criteria": bulk.ids_of(
            RubricItem.objects.filter(rubric__in=[one.rubric_id for one in newest.values()]), "criterion"
        ),
        "withdrawals": withdrawals,
        "is_in_dataset": bool(newest),
        "responses": answers.select_related("run").defer("text").order_by("run__name", "pk")[:200],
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


def dataset_page(request: ProjectRequest, dataset_id: int) -> HttpResponse:
    project = request.project
    dataset = get_object_or_404(project.datasets, pk=dataset_id)
    every = project.datasets.filter(name=dataset.name).order_by("-version")
    conversations.detect_languages(project)
    context: dict[str, Any] = {
        "dataset": dataset,
        "seen": versions.fingerprint(dataset),
        "versions": every.annotate(edit_count=Count("edits")),
        "behind": project.runs.scored().filter(dataset__in=every.filter(version__lt=dataset.version), carried_to=None),
        "edits": dataset.edits.exclude(after__conversation__in=conversations.withheld(project))
        .select_related("after__conversation")
        .order_by("-pk")[:20],
        "withdrawals": Withdrawal.objects.filter(dataset__in=every).select_related("conversation", "dataset")[:50],
        "penalty": penalties.of(dataset),
        "penalty_form": PenaltyForm(request, initial={"penalty": dataset.length_penalty}),
        "confidential": dataset.entries.filter(conversation__may_hold_patient_data=True).count(),
        "categorising": library.waiting(dataset),
    }
    return respond(request, make_up.report(dataset), "rubrics/dataset.html", **context)


def download_sheet(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    rows = sheet_edits.export(get_object_or_404(request.project.datasets, pk=dataset_id))
    return StreamingHttpResponse(rows, content_type="text/csv; charset=utf-8", headers=attachment("rubrics.csv"))


@require_POST
def carry_run(request: ProjectRequest, dataset_id: int, run_id: int) -> HttpResponse:
    dataset = get_object_or_404(request.project.datasets, pk=dataset_id)
    run = carrying.carry(get_object_or_404(request.project.runs, pk=run_id), dataset, actor=request.user)
    kept = f"{run} has every verdict on a criterion whose text is unchanged. Only the rest need grading."
    grader = request.project.grader
    if grader and grader.is_configured and not grader.is_baseline:
        return go_to(request, "grader", grader.pk, say=kept, run=run.name)
    return go_to(request, "run", run.pk, say=kept)


def work_list_page(request: ProjectRequest) -> HttpResponse:
    filters = WorkListFilters(request.GET, request.project)
    dataset, kind = filters.cleaned_data["dataset"], filters.cleaned_data["kind"]
    page = paginate(request, troubles.KINDS[kind].find(dataset) if dataset else [], 50)
    criteria = Criterion.objects.in_bulk([criterion for criterion, _, _ in page if criterion])
    homes = Conversation.objects.in_bulk([conversation for _, conversation, _ in page])
    if kind == "constant" and (grader := graders.meant(request.project)):  # "met by all" gives each verdict away
        asked_of = RubricItem.objects.filter(criterion__in=criteria).values("rubric__conversation")
        items = Item.objects.filter(response__conversation__in=asked_of, criterion__in=criteria)
        told = judgments.verdicts(grader).filter(item__in=items)
        exposure.fetch(request.member.rater_id, told, route="report")
    rows = [(criteria.get(criterion), homes[conversation], evidence) for criterion, conversation, evidence in page]
    return render(request, "rubrics/work_list.html", {"filters": filters, "page": page, "rows": rows})


def rewrites_page(request: ProjectRequest) -> HttpResponse:
    # Not joins, which a planner may start from the project's criteria: they outnumber rewrites by thousands to one.
    owner = Subquery(Criterion.objects.filter(pk=OuterRef("new")).values("project"))
    own = Rewrite.objects.alias(owner=owner).filter(owner=request.project.pk)
    page = paginate(request, own.prefetch_related("old", "new").order_by("-pk"), 10)
    found = troubles.agreement_on(request.project, [pk for one in page for pk in (one.old_id, one.new_id)])
    shown = {pk: (items, cells.show(share, "percent")) for pk, (items, share) in found.items()}
    rows = [
        (one, [shown[one.old_id], shown[one.new_id]], rewrites.study_of(one), rewrites.askable(one)) for one in page
    ]
    return render(
        request, "rubrics/rewrites.html", {"page": page, "rows": rows, "dataset": versions.usual(request.project)}
    )


@require_POST
def ask_about_rewrite(request: ProjectRequest, rewrite_id: int) -> HttpResponse:
    rewrite = get_object_or_404(Rewrite, pk=rewrite_id, new__project=request.project)
    return go_to(request, "study", rewrites.ask_about(rewrite, actor=request.user).pk)
