"""Renaming, archiving and deleting, and the list of what is archived."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from grading.housekeeping.keeper import Keeper
from grading.housekeeping.kinds import KEEPERS
from grading.rendering import links
from grading.rendering.links import Url
from healthbench_web.forms.base import pressed
from healthbench_web.forms.undoing import RenameForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import ask_first, go_to
from reviews.core.errors import UserError
from reviews.people import access

# For each kind, its own page if it has one, and the list that it is in.
PAGES = {
    "run": ("run-details", "runs"),
    "rater": ("grader", "graders"),
    "dataset": ("dataset", "rubrics"),
    "study": ("study", "studies"),
    "frozenreport": ("frozen-report", "frozen-reports"),
    "consensuscriterion": ("", "library"),
    "trial": ("trial", "trials"),
    "project": ("", "settings"),
}


def manage(request: ProjectRequest, pk: int, kind: str) -> HttpResponse:
    thing = get_object_or_404(KEEPERS[kind].every(request.project), pk=pk)
    keeper, here = KEEPERS[kind](thing, request.member), links.to(request.project, f"manage-{kind}", pk)
    form = RenameForm(request, thing)
    if form.is_valid():
        with form.catching_errors():
            keeper.rename(form.cleaned_data["name"])
            return go_to(request, f"manage-{kind}", pk, say="The name is saved.")
    if pressed(request, "archive") or pressed(request, "restore"):
        return _archive(request, keeper, here)
    if pressed(request, "delete"):
        takes = f" It takes along {', '.join(contents)}." if (contents := keeper.contents()) else ""
        asking = ask_first(request, f"Delete {keeper}?", f"This cannot be undone.{takes}", yes="Delete it", back=here)
        return asking or _delete(request, keeper, kind)
    context = {"keeper": keeper, "thing": thing, "form": form, "back": _own_page(request, kind, thing)}
    return render(request, "housekeeping/manage.html", context | {"resting": keeper.resting()})


def _archive(request: ProjectRequest, keeper: Keeper, here: Url) -> HttpResponse:
    try:
        keeper.set_archived(pressed(request, "archive"))
        messages.success(request, "Archived." if pressed(request, "archive") else "Restored.")
    except UserError as error:
        messages.error(request, str(error))
    return redirect(str(here))


def _delete(request: ProjectRequest, keeper: Keeper, kind: str) -> HttpResponse:
    keeper.delete_for_good()
    messages.success(request, f"Deleted {keeper}.")
    return redirect("home") if kind == "project" else go_to(request, PAGES[kind][1])


def _own_page(request: ProjectRequest, kind: str, thing: Any) -> Url:
    own, listing = PAGES[kind]
    has_page = own and not (kind == "run" and thing.dataset_id is None)
    return links.to(request.project, own, thing.pk) if has_page else links.to(request.project, listing)


def archive(request: ProjectRequest) -> HttpResponse:
    listed = []
    for kind, keeper in KEEPERS.items():
        if access.allows(request.member, keeper.right):
            archived = keeper.every(request.project).filter(is_archived=True).order_by("pk")
            # One line for all the versions of a name.
            last = {
                thing.pk if keeper.shares_names else str(keeper(thing, request.member)): thing for thing in archived
            }
            listed += [(kind, keeper(thing, request.member)) for thing in last.values()]
    return render(request, "housekeeping/archive.html", {"listed": listed})
