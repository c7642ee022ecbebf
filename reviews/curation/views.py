"""The admins' pages for changing rubrics."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from reviews import access, names, tags, uploads
from reviews.access import Right
from reviews.curation import editing, library, rubrics, sheet_edits, versions
from reviews.curation.rubric_form import RubricRows
from reviews.display import counted
from reviews.errors import Refusal
from reviews.files import contents
from reviews.files.records import digest
from reviews.models import Edit, Entry, Membership
from reviews.studies.forms import choices
from reviews.tasks.base import Prose

MAX_PREVIEWED = 100


class EditForm(RubricRows):
    reason = forms.CharField(label="Reason for the change", max_length=500)


class SheetForm(forms.Form):
    dataset = forms.CharField(max_length=100, help_text="An existing dataset, or a new name.")
    reason = forms.CharField(label="Reason for the change", max_length=500)


class ConsensusForm(forms.Form):
    theme = forms.SlugField(max_length=60, help_text="As in the conversations' tags, such as emergency_referrals.")
    category = forms.RegexField(r"^[\w-]+$(?<!_)", max_length=60, help_text="Such as non-emergent.")
    name = forms.SlugField(max_length=60, help_text="Such as context_seeking. An existing one is rewritten.")
    axis = forms.ChoiceField(choices=choices({axis: tags.shown_as(axis) for axis in tags.AXES}, "—"), required=False)
    text = Prose(label="Criterion", rows=6)
    dataset = forms.ChoiceField(label="Also rewrite it in the rubrics of", required=False)
    reason = forms.CharField(max_length=500, required=False)

    def clean_category(self) -> str:
        return str(self.cleaned_data["category"]).replace("_", "-")


class CategoriseForm(forms.Form):
    dataset = forms.ChoiceField()
    physicians = forms.IntegerField(label="Physicians for each", min_value=2, max_value=15, initial=library.PHYSICIANS)
    limit = forms.IntegerField(label="At most this many conversations", min_value=1, max_value=1000, initial=100)


@access.requires(Right.ADMINISTER)
def edit_rubric(request: HttpRequest, member: Membership, entry_id: int) -> HttpResponse:
    """Saving takes two presses: the first shows the changes and what they will cost."""
    opened = get_object_or_404(
        Entry.objects.select_related("dataset", "conversation"), pk=entry_id, dataset__project=member.project
    )
    name, conversation = opened.dataset.name, opened.conversation
    entry = editing.current(member.project, name, conversation) or opened
    base = next((r for r in conversation.rubrics.all() if str(r.pk) == request.POST.get("base")), entry.rubric)
    form = EditForm(request.POST or None)
    form.add_rows(rubrics.lines_of(base.pk))
    context: dict[str, Any] = {"form": form, "entry": entry, "base": base, "conversation": conversation}
    if form.is_valid():
        seen = digest([tuple(line) for line in form.lines])
        try:
            if base != entry.rubric or request.POST.get("save") == seen:
                edit = editing.save(
                    member,
                    name,
                    conversation,
                    form.lines,
                    base_id=base.pk,
                    reason=form.cleaned_data["reason"],
                    reworded=form.reworded,
                )
                messages.success(request, f"Saved in {edit.dataset}." if edit else "Nothing had changed.")
                return redirect("conversation", member.project.slug, conversation.pk)
        except editing.Conflict as conflict:
            context |= {"conflict": conflict, "theirs": editing.changes(form.base, rubrics.lines_of(entry.rubric_id))}
        context |= {
            "seen": seen,
            "changes": editing.changes(form.base, form.lines),
            "impact": editing.impact(entry, form.lines),
        }
    return render(request, "rubrics/edit.html", context)


@access.requires(Right.ADMINISTER)
@require_POST
def revert(request: HttpRequest, member: Membership, edit_id: int) -> HttpResponse:
    """Back to the rubric before this edit, as a further edit."""
    edit = get_object_or_404(Edit.objects.exclude(before=None), pk=edit_id, dataset__project=member.project)
    conversation = edit.after.conversation
    base = next((r.pk for r in conversation.rubrics.all() if str(r.pk) == request.POST.get("base")), None)
    reason = f"Reverted to before “{edit.reason[:200]}”"
    editing.save(
        member,
        edit.dataset.name,
        conversation,
        rubrics.lines_of(edit.before_id or 0),
        base_id=base,
        reason=reason,
        reworded=[],
    )
    messages.success(request, "Reverted.")
    return redirect("conversation", member.project.slug, conversation.pk)


@access.requires(Right.ADMINISTER)
@require_POST
def publish(request: HttpRequest, member: Membership, dataset_id: int) -> HttpResponse:
    dataset = versions.publish(get_object_or_404(member.project.datasets, pk=dataset_id))
    messages.success(request, f"Published {dataset.cited}. It will never change.")
    return redirect("dataset", member.project.slug, dataset.pk)


@access.requires(Right.RESEARCH)
def download_sheet(request: HttpRequest, member: Membership, dataset_id: int) -> HttpResponseBase:
    dataset = get_object_or_404(member.project.datasets, pk=dataset_id)
    headers = {"Content-Disposition": 'attachment; filename="rubrics.csv"'}
    return StreamingHttpResponse(sheet_edits.export(dataset), content_type="text/csv; charset=utf-8", headers=headers)


@access.requires(Right.ADMINISTER)
def upload_sheet(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = SheetForm(request.POST or None, initial=request.GET.dict())
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        name = form.cleaned_data["dataset"]
        try:
            token = (
                uploads.keep(project, request.FILES.getlist("sheet"))
                if request.FILES
                else request.POST.get("token", "")
            )
            ((file_name, path),) = uploads.kept(project, token)[:1]
            file = contents.read(path, file_name, lambda *_: None)
            if previewed := not request.FILES and request.POST.get("apply"):
                count = sheet_edits.apply(member, name, file, previewed=previewed, reason=form.cleaned_data["reason"])
                uploads.discard(project, token)
                messages.success(request, f"{counted(count, 'rubric')} saved.")
                return redirect("rubrics", project.slug)
            planned = sheet_edits.plan(project, name, file)
            context |= {
                "token": token,
                "fingerprint": sheet_edits.fingerprint(planned),
                "planned": planned[:MAX_PREVIEWED],
                "changed": sum(one.base_id is not None for one in planned),
                "new": sum(one.base_id is None for one in planned),
                "same": len(file.rubrics) - len(planned),
            }
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    return render(request, "rubrics/sheet.html", context)


@access.requires(Right.ADMINISTER)
def library_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    criteria = list(project.library.select_related("criterion").order_by("theme", "category", "name"))
    chosen = next((one for one in criteria if str(one.pk) == request.GET.get("edit")), None)
    initial = (
        {name: getattr(chosen, name) for name in ("theme", "category", "name", "axis")}
        | {"text": chosen.criterion.text}
        if chosen
        else {}
    )
    form = ConsensusForm(request.POST if "define" in request.POST else None, initial=initial)
    asking = CategoriseForm(request.POST if "categorise" in request.POST else None, prefix="ask")
    datasets = sorted(set(project.datasets.values_list("name", flat=True)))
    form.fields["dataset"].choices = choices(datasets, "No dataset")  # type: ignore[attr-defined]
    asking.fields["dataset"].choices = choices(datasets, "")[1:]  # type: ignore[attr-defined]

    if "fill" in request.POST:
        done = f"{counted(library.fill_from_rubrics(project), 'criterion,criteria')} added."
    elif form.is_valid():
        given = form.cleaned_data | {"reason": form.cleaned_data["reason"] or "Rewritten in the library."}
        if chosen and given["text"] == chosen.criterion.text.replace("\r\n", "\n").strip():
            given["text"] = chosen.criterion.text
        done = f"Saved, and {counted(library.define(member, **given), 'rubric')} changed."
    elif asking.is_valid():
        given = asking.cleaned_data
        count = library.ask_for_dataset(names.dataset(project, given["dataset"]), given["physicians"], given["limit"])
        done = f"{counted(count, 'conversation')} put in the physicians' queue."
    else:
        return render(request, "rubrics/library.html", {"criteria": criteria, "form": form, "asking": asking})
    messages.success(request, done)
    return redirect("library", project.slug)
