"""The admins' pages for changing rubrics."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.rendering import links
from grading.rendering.document import Cell, Link, Table, columns
from healthbench_web.forms.base import posted, posted_id, pressed
from healthbench_web.forms.curation import CategoriseForm, ConsensusForm, EditForm, PenaltyForm, SheetForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import ask_first, go_to
from reviews.core import tags
from reviews.core.display import counted, cut_to
from reviews.core.errors import Conflict
from reviews.core.records import digest
from reviews.curation import editing, library, sheet_edits
from reviews.datasets import names, penalties, rubrics, versions
from reviews.exchange import uploads
from reviews.exchange.files import contents, encodings
from reviews.exchange.files.meanings import SheetOptions
from reviews.models import Edit, Entry


def edit_rubric(request: ProjectRequest, entry_id: int) -> HttpResponse:
    """Saving takes two presses: the first shows the changes and what they will cost."""
    opened = get_object_or_404(Entry, pk=entry_id, dataset__project=request.project)
    name, conversation = opened.dataset.name, opened.conversation
    entry = editing.current(request.project, name, conversation) or opened
    # The rubric that was on the sender's page.
    base = conversation.rubrics.filter(pk=posted_id(request, "base")).first() or entry.rubric
    form = EditForm(request)
    form.add_rows(rubrics.lines_of(base.pk))
    context: dict[str, Any] = {"form": form, "entry": entry, "base_id": base.pk, "conversation": conversation}
    if not form.is_valid():
        return render(request, "curation/edit.html", context)
    seen = digest([tuple(line) for line in form.lines])
    # A rubric that has moved on is reported at the first press.
    if base.pk != entry.rubric_id or posted(request, "save") == seen:
        proposal = editing.Proposal(conversation.pk, base.pk, form.lines, form.reworded)
        try:
            edits = editing.save(request.member, name, [proposal], reason=form.cleaned_data["reason"])
            saved = f"Saved in {edits[0].dataset}." if edits else "Nothing had changed."
            return go_to(request, "conversation", conversation.pk, say=saved)
        except Conflict as conflict:
            context |= {"conflict": conflict, "theirs": editing.changes(form.base, rubrics.lines_of(entry.rubric_id))}
    changes, impact = editing.changes(form.base, form.lines), editing.impact(entry, form.lines)
    return render(request, "curation/edit.html", context | {"seen": seen, "changes": changes, "impact": impact})


@require_POST
def revert(request: ProjectRequest, edit_id: int) -> HttpResponse:
    edit = get_object_or_404(Edit.objects.exclude(before=None), pk=edit_id, dataset__project=request.project)
    editing.revert(edit, request.member, base_id=posted_id(request, "base"))
    return go_to(request, "conversation", edit.after.conversation_id, say="Reverted.")


@require_POST
def publish(request: ProjectRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(request.project.datasets, pk=dataset_id)
    lasting = (
        f"Its {counted(dataset.entries.count(), 'rubric')} can then never change. Later edits go to a new version."
    )
    back = links.to(request.project, "dataset", dataset.pk)
    if asking := ask_first(request, f"Publish {dataset.exact}?", lasting, yes="Publish it", back=back):
        return asking
    versions.publish(dataset, seen=posted(request, "seen"), actor=request.user)
    return go_to(request, "dataset", dataset.pk, say=f"Published {dataset.cited}. It will never change.")


@require_POST
def set_penalty(request: ProjectRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(request.project.datasets, pk=dataset_id)
    form = PenaltyForm(request)
    if not form.is_valid():
        messages.error(request, "A length penalty is a number from 0 to 1. Nothing was changed.")
        return go_to(request, "dataset", dataset.pk)
    penalties.choose(dataset, form.cleaned_data["penalty"], actor=request.user)
    return go_to(request, "dataset", dataset.pk, say="The length penalty is saved.")


def upload_sheet(request: ProjectRequest) -> HttpResponse:
    project, form = request.project, SheetForm(request)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        name, upload = form.cleaned_data["dataset"], form.cleaned_data["sheet"]
        token = uploads.keep(project, [upload]) if upload else form.cleaned_data["token"]
        encoding = "" if upload else form.cleaned_data["encoding"]
        with form.catching_errors():
            file_name, path = uploads.kept(project, token)[0]
            context |= {"token": token, "file_name": file_name, "encoding": encoding}
            options = SheetOptions(encoding=encoding and encodings.known(encoding))
            file = contents.read(path, file_name, lambda *_: None, options)
            if seen := posted(request, "apply"):
                reason, undoing = form.cleaned_data["reason"], form.cleaned_data["undoing"]
                count = sheet_edits.apply(request.member, name, file, seen=seen, reason=reason, undoing=undoing)
                uploads.discard(project, token)
                return go_to(request, "rubrics", say=f"{counted(count, 'rubric')} saved.", dataset=name)
            context |= {"encoding": file.encoding} | _preview(sheet_edits.plan(project, name, file), len(file.rubrics))
        context["encodings"] = {context.get("encoding", ""): context.get("encoding", "")} | encodings.OFFERED
    return render(request, "curation/sheet.html", context)


def _preview(planned: list[sheet_edits.PlannedRubric], in_file: int) -> dict[str, Any]:
    to_save = [one for one in planned if not one.undoes]
    return {
        "fingerprint": sheet_edits.fingerprint(planned),
        "planned": to_save,
        "held_back": [one for one in planned if one.undoes],
        "changed": sum(one.base_id is not None for one in to_save),
        "new": sum(one.base_id is None for one in to_save),
        "same": in_file - len(planned),
    }


def library_page(request: ProjectRequest) -> HttpResponse:
    project, form, asking = request.project, ConsensusForm(request), CategoriseForm(request)
    if pressed(request, "fill"):
        count = library.fill_from_rubrics(project, actor=request.user)
        return go_to(request, "library", say=f"{counted(count, 'criterion,criteria')} added.")
    if form.is_valid():
        count = library.define(request.member, **form.cleaned_data)
        return go_to(request, "library", say=f"Saved, and {counted(count, 'rubric')} changed.")
    if asking.is_valid():
        dataset = names.dataset(project, asking.cleaned_data.pop("dataset"))
        count = library.ask_for_dataset(dataset, **asking.cleaned_data, actor=request.user)
        return go_to(request, "library", say=f"{counted(count, 'conversation')} put in the physicians' queue.")
    rows: list[list[Cell]] = [
        [
            tags.shown_as(one.theme),
            tags.spaced(one.category),
            Link(tags.spaced(one.name), f"?from={one.pk}#define"),
            cut_to(one.criterion.text, 200),
            Link("Rename or remove", links.to(project, "manage-consensuscriterion", one.pk)),
        ]
        for one in project.library.listed().select_related("criterion").order_by("theme", "category", "name")
    ]
    heads = columns("Theme", "Category", "Name", "Criterion", "Change")
    criteria = Table("library", "Consensus criteria", heads, rows, shown=len(rows))
    return render(request, "curation/library.html", {"criteria": criteria, "form": form, "asking": asking})
