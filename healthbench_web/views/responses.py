"""A response with its judgments: on a page of its own, or open beside a list."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from grading.analysis import failures
from healthbench_web.forms.filters import PageOptions
from healthbench_web.forms.rubrics import ResponseFilters
from healthbench_web.routing import ProjectRequest
from reviews.core import bulk
from reviews.datasets import conversations
from reviews.datasets.responses import in_order
from reviews.judgments import listing
from reviews.models import Rater, Response

PAGE_SIZE = 50
Context = dict[str, Any]


def response_page(request: ProjectRequest, response_id: int) -> HttpResponse:
    context = reading(request, response_id, **ResponseFilters(request.GET, request.project).cleaned_data)
    return render(request, "responses/record.html" if request.htmx else "responses/page.html", context)


def reading(
    request: ProjectRequest,
    response_id: int,
    item: int | None = None,
    criterion: int | None = None,
    failed: Rater | None = None,
) -> Context:
    """With all its items, or that one, or that criterion's, or those on which that grader took points from it."""
    responses = Response.objects.filter(run__project=request.project).select_related("conversation", "run")
    response = get_object_or_404(responses, pk=response_id)
    if conversations.is_withheld(response.conversation):
        return {"response": response, "is_withheld": True}
    said = listing.by_item(request.member, response)
    items = in_order(response.items.select_related("criterion", "rubric_item"))
    shown = list(items.filter(pk=item) if item else items.filter(criterion=criterion) if criterion else items)
    if failed:
        costly = {pk for losing in failures.costly(failed) for pk in bulk.ids_of(losing.filter(item__in=shown), "item")}
        shown = sorted((one for one in shown if one.pk in costly), key=lambda one: -abs(one.points or 0))
    turns = response.conversation.messages
    return {
        "response": response,
        "items": [(one, said[one.pk]) for one in shown],
        "failed": failed,
        "earlier_turns": turns[:-1],
        "last_turns": turns[-1:],
    }


def browsing(request: ProjectRequest, keys: list[int], read: Callable[[int], Context]) -> Context:
    """The page of a list that holds the open record, which is the one that the address names or else its first."""
    options, pages = PageOptions.of(request), Paginator(keys, PAGE_SIZE)
    place = next((n for n, key in enumerate(keys) if str(key) == options["open"]), None)
    page = pages.get_page(options["page"] if place is None else place // PAGE_SIZE + 1)
    if not keys:
        return {"page": page}
    first = page.start_index() - 1
    place = first if place is None else place
    neighbours = {
        "before": keys[first - 1] if page.has_previous() else None,
        "after": keys[page.end_index()] if page.has_next() else None,
    }
    return {"page": page, "open": keys[place], "place": place + 1, **neighbours, **read(keys[place])}
