"""The upload page. Sheets are previewed first, since a column can be mistaken."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from grading.jobs import imports
from reviews import access, importing, uploads
from reviews.access import Right
from reviews.files import grids, previews, published, sheet_rows
from reviews.models import Membership


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(forms.Form):
    published = forms.MultipleChoiceField(
        label="Download published files",
        choices=[(name, entry.description) for name, entry in published.FILES.items()],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    uploads = forms.Field(
        label="Upload files",
        widget=_FilesInput,
        required=False,
        help_text="Rubrics, responses, verdicts, labels or a whole graded run, as JSON, CSV, TSV or XLSX.",
    )
    dataset = forms.CharField(max_length=100, required=False, help_text="For the rubrics. Default: main.")
    run = forms.CharField(max_length=100, required=False, help_text="For the responses. Default: the file's name.")
    grader = forms.CharField(max_length=100, required=False, help_text="Who gave the verdicts. Default: imported.")

    def clean(self) -> dict[str, Any]:
        if not (self.cleaned_data.get("published") or self.cleaned_data.get("uploads") or self.data.get("token")):
            raise forms.ValidationError("Choose a published file, or upload one.")
        return self.cleaned_data


@access.requires(Right.RESEARCH)
def import_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if not form.is_valid():
        jobs = project.jobs.filter(kind="import").order_by("-pk")[:10]
        return render(request, "data/import.html", {"form": form, "jobs": jobs})
    given = form.cleaned_data
    token = request.POST.get("token") or uploads.keep(project, given["uploads"] or [])
    files = uploads.kept(project, token)
    mappings = [_mapping(request, number) for number in range(len(files))]
    looked_at = (previews.of(path, name, mapping) for (name, path), mapping in zip(files, mappings, strict=True))
    sheets = [(number, preview) for number, preview in enumerate(looked_at) if preview]
    if sheets and ("import" not in request.POST or any(preview.problem for _, preview in sheets)):
        context = {"form": form, "token": token, "sheets": sheets, "columns": [*sheet_rows.SYNONYMS, grids.IGNORE]}
        return render(request, "data/preview.html", context)
    target = importing.Target(given["dataset"] or None, given["run"] or None, given["grader"] or None)
    return redirect("job", project.slug, imports.start(member, token, given["published"], target, mappings).pk)


def _mapping(request: HttpRequest, number: int) -> dict[str, str]:
    prefix = f"column {number} "
    return {
        name.removeprefix(prefix): column for name, column in request.POST.dict().items() if name.startswith(prefix)
    }
