"""The search and the help, which every page leads to."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from grading.reports import search
from healthbench_web.forms.filters import PageOptions
from healthbench_web.forms.finding import ProjectSearch
from healthbench_web.routing import ProjectRequest

# Of each kind when all kinds are shown, and of one kind.
FEW_HITS, MANY_HITS = 4, 30
MAX_PAGES = 100


def search_page(request: ProjectRequest) -> HttpResponse:
    filters = ProjectSearch(request)
    query, kind, asked = filters.cleaned_data["q"], filters.cleaned_data["kind"], PageOptions.of(request)["page"]
    page = next((n for n in range(1, MAX_PAGES + 1) if kind and str(n) == asked), 1)
    size = MANY_HITS if kind else FEW_HITS
    in_all_runs = filters.cleaned_data["runs"] == "all"
    found = search.find(request.member, query, kind, start=(page - 1) * size, size=size, in_all_runs=in_all_runs)
    searched_runs = filters.newest_runs if query and kind in ("", "responses") and not in_all_runs else ""
    context = {"filters": filters, "found": found, "words": search.words_of(query), "kind": kind, "number": page}
    return render(
        request, "finding/search.html", context | {"is_last": page == MAX_PAGES, "searched_runs": searched_runs}
    )


def help_page(request: ProjectRequest) -> HttpResponse:
    _title, _, glossary = (settings.ASSETS / "docs" / "glossary.md").read_text(encoding="utf-8").partition("\n")
    return render(request, "finding/help.html", {"glossary": glossary})
