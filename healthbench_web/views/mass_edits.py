"""Changing one criterion in all the rubrics that a search finds."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from healthbench_web.forms.base import posted, pressed
from healthbench_web.forms.curation import MassEditForm
from healthbench_web.forms.rubrics import CriterionFilters
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.curation import editing, mass_edits, search
from reviews.datasets import rubrics, versions


def change_criterion(request: ProjectRequest) -> HttpResponse:
    """First the criterion is chosen, then the change is shown, and then it is saved."""
    project, filters = request.project, CriterionFilters(request.GET, request.project)
    asked, chosen = filters.cleaned_data["dataset"], filters.cleaned_data["criterion"]
    dataset = asked and versions.newest(project, asked.name)
    if dataset is None:
        raise UserError("There are no rubrics yet.")
    found = search.find(project, dataset, filters.asked)
    context: dict[str, Any] = {"dataset": dataset, "found": len(found)}
    if not chosen:
        return render(
            request,
            "curation/criteria.html",
            context | {"criteria": mass_edits.criteria_in(found, filters.asked.words)},
        )
    criterion = get_object_or_404(project.criteria, pk=chosen)
    form = MassEditForm(request, initial={"text": criterion.text})
    if form.is_valid():
        with form.catching_errors():
            text, reason = form.cleaned_data["text"], form.cleaned_data["reason"]
            plan = mass_edits.plan(found, criterion, text)
            if posted(request, "save") == plan.fingerprint:
                event = mass_edits.save_together(request.member, dataset.name, plan.proposals, reason=reason)
                return (
                    go_to(request, "mass-edit", event.pk)
                    if event
                    else go_to(request, "rubrics", say="Nothing had changed.")
                )
            context |= {"plan": plan, "text": text}
    return render(request, "curation/criterion.html", context | {"form": form, "criterion": criterion})


def mass_edit_page(request: ProjectRequest, event_id: int) -> HttpResponse:
    event = get_object_or_404(request.project.audit_events.filter(edits__isnull=False).distinct(), pk=event_id)
    first = event.edits.select_related("dataset").earliest("pk")
    if pressed(request, "undo"):
        count = mass_edits.undo(event, request.member)
        return go_to(
            request, "rubrics", say=f"{counted(count, 'rubric is,rubrics are')} as before.", dataset=first.dataset.name
        )
    changes = editing.changes(rubrics.lines_of(first.before_id or 0), rubrics.lines_of(first.after_id))
    context = {"event": event, "first": first, "changes": changes, "count": event.edits.count()}
    return render(request, "curation/mass_edit.html", context | {"standing": mass_edits.standing(event).count()})
