"""A dataset's checklist, and what else is said of imported conversations as a whole."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.rendering import links
from healthbench_web.forms.base import posted, pressed
from healthbench_web.forms.checklists import ChecklistFilters, ChecklistForm, RubricRequestForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import ask_first, go_to
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.core.records import RubricLine
from reviews.curation import authoring
from reviews.datasets import checklists, conversations
from reviews.datasets.starters import STARTERS
from reviews.models import Dataset

# Enough for a conclusion.
USUAL_RUBRICS = 50


def checklist_page(request: ProjectRequest) -> HttpResponse:
    """Researchers read it, and admins edit it."""
    filters = ChecklistFilters(request.GET, request.project)
    dataset = filters.cleaned_data["dataset"]
    if dataset is None:
        return render(request, "curation/checklist.html")
    return _page(request, filters, dataset, ChecklistForm(request, checklists.lines_of(dataset)))


def _page(
    request: ProjectRequest, filters: ChecklistFilters | None, dataset: Dataset, form: ChecklistForm
) -> HttpResponse:
    unwritten = authoring.without_rubric(dataset).count()
    context: dict[str, Any] = {
        "filters": filters,
        "dataset": dataset,
        "form": form,
        "lines": [(line, line.scale.replace(";", " · ") or "Yes or no") for line in form.base],
        "seen": posted(request, "seen") or checklists.fingerprint(dataset),
        "starters": {key: one for key, one in STARTERS.items() if _lacking(one.lines, form.base)},
        "unwritten": unwritten,
        "writing": RubricRequestForm(request, initial={"count": min(unwritten, USUAL_RUBRICS)}),
    }
    return render(request, "curation/checklist.html", context)


def _lacking(offered: Sequence[RubricLine], lines: list[RubricLine]) -> list[RubricLine]:
    return [
        one for one in offered if not any(one.name == line.name or one.criterion == line.criterion for line in lines)
    ]


def edit_checklist(request: ProjectRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(request.project.datasets, pk=dataset_id)
    old = checklists.lines_of(dataset)
    form, starter = ChecklistForm(request, old), STARTERS.get(posted(request, "starter"))
    if (starter or pressed(request, "save")) and form.is_valid():
        added = _lacking(starter.lines, form.lines) if starter else []
        with form.catching_errors():
            return _save(request, dataset, [*form.lines, *added], is_first=not old)
    return _page(request, None, dataset, form)


def _save(request: ProjectRequest, dataset: Dataset, lines: list[RubricLine], *, is_first: bool) -> HttpResponse:
    checklists.check(lines)
    if cause := checklists.why_new_version(dataset, lines):
        consequence = (
            f"Since {cause}, this makes the next version of {dataset.name}. Its runs and their labels stay with this "
            "version. You can carry a copy of each run to the next, where physicians would label it afresh."
        )
        back = links.to(request.project, "checklist", dataset=dataset)
        if asking := ask_first(request, "Make a new version?", consequence, yes="Make it", back=back):
            return asking
    saved = checklists.save(dataset, lines, seen=posted(request, "seen"), actor=request.user)
    if saved != dataset:
        return go_to(request, "dataset", saved.pk, say=f"The checklist is saved, as {saved.exact}.")
    if is_first and lines and saved.runs.exists() and not request.project.studies.filter(is_open=True).exists():
        said = f"The checklist has {counted(len(lines), 'criterion,criteria')}. A study puts them to physicians."
        return go_to(request, "new-study", say=said, dataset=saved)
    return go_to(request, "checklist", say="The checklist is saved.", dataset=saved)


@require_POST
def ask_for_rubrics(request: ProjectRequest, dataset_id: int) -> HttpResponse:
    dataset, form = get_object_or_404(request.project.datasets, pk=dataset_id), RubricRequestForm(request)
    if not form.is_valid():
        raise UserError("Say how many conversations to send, from 1 to 5,000.")
    sent = authoring.ask_for_rubrics(dataset, form.cleaned_data["count"], actor=request.user)
    said = f"{counted(sent, 'conversation')} sent. One physician writes each rubric, and a second reviews it."
    return go_to(request, "checklist", say=said, dataset=dataset)


@require_POST
def mark_patient_data(request: ProjectRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(request.project.datasets, pk=dataset_id)
    may_hold = posted(request, "patient_data") != "none"
    question, consequence = (
        f"Does {dataset} hold no patient data?",
        "Its texts may then go to any of this site's model servers.",
    )
    back = links.to(request.project, "dataset", dataset.pk)
    if not may_hold and (asking := ask_first(request, question, consequence, yes="It holds none", back=back)):
        return asking
    conversations.mark_patient_data(dataset, may_hold=may_hold, actor=request.user)
    return go_to(request, "dataset", dataset.pk)
