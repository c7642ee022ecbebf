from django import forms
from django.http import HttpRequest, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.http import content_disposition_header

from reviews import access, exporting, names
from reviews.access import Right
from reviews.errors import Refusal
from reviews.models import Membership, Project
from reviews.studies.forms import choices


class ExportForm(forms.Form):
    kind = forms.ChoiceField(label="What", choices=exporting.KINDS.items())

    def offer(self, project: Project) -> None:
        offered: dict[str, dict[str, str] | list[str]] = {
            "dataset": {dataset.exact: str(dataset) for dataset in project.datasets.all()},
            "run": [run.name for run in project.runs.all()],
            "grader": [grader.exact for grader in names.graders(project)],
        }
        for name, options in offered.items():
            self.fields[name] = forms.ChoiceField(choices=choices(options, "All, or the only one"), required=False)


@access.requires(Right.RESEARCH)
def export(request: HttpRequest, member: Membership) -> HttpResponseBase:
    form = ExportForm(request.POST or None)
    form.offer(member.project)
    if form.is_valid():
        try:
            result = exporting.export(member.project, reader=member, **form.cleaned_data)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            disposition = content_disposition_header(True, result.file_name) or ""
            return StreamingHttpResponse(
                result.chunks, content_type="application/octet-stream", headers={"Content-Disposition": disposition}
            )
    return render(request, "data/export.html", {"form": form})
