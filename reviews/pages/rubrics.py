"""Browsing conversations and their rubrics."""

from collections import defaultdict

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from reviews import access, tags
from reviews.access import Right
from reviews.models import Conversation, Membership, RubricItem


@access.requires(Right.RESEARCH)
def conversation_list(request: HttpRequest, member: Membership) -> HttpResponse:
    datasets = list(member.project.datasets.annotate(size=Count("entries")).order_by("pk"))
    dataset = next((d for d in datasets if str(d) == request.GET.get("dataset")), datasets[0] if datasets else None)
    if dataset is None:
        return render(request, "rubrics/list.html")
    entries = dataset.entries.order_by("conversation").values_list("conversation", "rubric")
    page = Paginator(entries, 50).get_page(request.GET.get("page"))
    conversations = Conversation.objects.in_bulk([conversation for conversation, _ in page])
    items = RubricItem.objects.filter(rubric__in=[rubric for _, rubric in page])
    sizes = dict(items.values_list("rubric").annotate(n=Count("pk")))
    rows = [(conversations[c], tags.first(conversations[c].tags, "theme"), sizes.get(r, 0)) for c, r in page]
    return render(request, "rubrics/list.html", {"datasets": datasets, "dataset": dataset, "page": page, "rows": rows})


@access.requires(Right.RESEARCH)
def conversation_page(request: HttpRequest, member: Membership, conversation_id: int) -> HttpResponse:
    conversation = get_object_or_404(member.project.conversations, pk=conversation_id)
    items = defaultdict(list)
    for item in (
        RubricItem.objects.filter(rubric__conversation=conversation).select_related("criterion").order_by("position")
    ):
        items[item.rubric_id].append((item, tags.first(item.tags, "axis"), tags.cluster(item.tags)))
    context = {
        "conversation": conversation,
        "rubrics": [(e.dataset, items[e.rubric_id]) for e in conversation.entries.select_related("dataset")],
        "responses": conversation.responses.select_related("run").defer("text").order_by("run__name", "pk"),
    }
    return render(request, "rubrics/conversation.html", context)
