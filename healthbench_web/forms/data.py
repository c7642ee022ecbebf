from typing import Any, cast
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from grading import exports
from grading.imports import ImportSpec
from healthbench_web.forms.base import ActionForm, dataset_options, run_names
from healthbench_web.routing import ProjectRequest
from reviews.core.display import day
from reviews.core.records import storable
from reviews.exchange.files import encodings, published
from reviews.exchange.files.meanings import SheetOptions
from reviews.exchange.files.previews import Preview
from reviews.exchange.importing import ImportNames
from reviews.exchange.importing.judgments import replaceable


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(ActionForm):
    field_order = ["uploads"]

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
        help_text="Questions and answers, a chat log, a checklist, rubrics, labels or a project: "
        "CSV, XLSX or JSON, zipped or not.",
    )
    dataset = forms.CharField(max_length=100, required=False, help_text="For the conversations. Default: main.")
    run = forms.CharField(
        max_length=100, required=False, help_text="For the responses. Default: as the file says, or its name."
    )
    grader = forms.CharField(max_length=100, required=False, help_text="Who gave the verdicts. Default: imported.")
    replace = forms.TypedChoiceField(
        label="If this corrects an earlier file of labels, replace the labels of",
        coerce=int,
        empty_value=None,
        required=False,
    )
    no_patient_data = forms.BooleanField(
        label="These conversations hold no patient data",
        required=False,
        help_text="Unless you tick this, they go only to model servers that are approved for patient data.",
    )
    # Names the uploads, once they have been previewed.
    token = forms.CharField(widget=forms.HiddenInput, required=False)

    def prepare(self) -> None:
        self.initial = {} if self.is_bound else {"replace": self.request.GET.get("replace")}
        earlier = {one.pk: f"{one}, {day(one.created)}" for one in replaceable(self.project)}
        self.offer("replace", earlier, "None: add to them")
        if not (self.is_bound and (self.data.get("token") or self.files)):
            del self.fields["no_patient_data"]  # which is asked once the file has been read
        if not earlier:
            del self.fields["replace"]
        elif self.initial.get("replace"):
            del self.fields["published"]
            self.order_fields(["replace"])

    def clean(self) -> dict[str, Any]:
        if not any(self.cleaned_data.get(name) for name in ("published", "uploads", "token")):
            raise forms.ValidationError("Choose a published file, or upload one.")
        return self.cleaned_data

    def names(self) -> ImportNames:
        named = {name: self.cleaned_data.get(name) or None for name in ("dataset", "run", "grader", "replace")}
        return ImportNames(**named, has_no_patient_data=self.cleaned_data.get("no_patient_data", False))

    @classmethod
    def as_sent(cls, request: ProjectRequest, spec: ImportSpec) -> "ImportForm":
        """With the files and the choices of an import that failed."""
        target = spec.target
        data: dict[str, Any] = {name: getattr(target, name) or "" for name in ("dataset", "run", "grader", "replace")}
        data |= {"token": spec.uploads, "published": spec.published, "no_patient_data": target.has_no_patient_data}
        for number, said in enumerate(spec.sheets):
            data |= {f"column {number} {title}": column for title, column in said.columns.items()}
            data |= {f"encoding {number}": said.encoding, f"scale {number}": said.scale, f"sheet {number}": said.sheets}
        return cls(request, data=QueryDict(urlencode(data, doseq=True)))

    def sheet_options(self, number: int) -> SheetOptions:
        """What the preview's drop-downs say of the file at this place."""
        prefix = f"column {number} "
        columns = {name.removeprefix(prefix): self.data[name] for name in self.data if name.startswith(prefix)}
        encoding = self.data.get(f"encoding {number}")
        sheets, scale = cast(QueryDict, self.data).getlist(f"sheet {number}"), self.data.get(f"scale {number}", "")
        return SheetOptions(columns, encodings.known(encoding) if encoding else "", sheets, storable(scale))

    def confirms(self, number: int, preview: Preview) -> bool:
        """Whether the preview showed this file as it now reads, and with nothing wrong."""
        is_as_seen = self.data.get(f"shown {number}", preview.encoding) == preview.encoding
        return is_as_seen and not preview.problem


class ExportForm(ActionForm):
    kind = forms.ChoiceField(label="What")
    dataset = forms.ChoiceField(required=False)
    run = forms.ChoiceField(required=False)
    grader = forms.ChoiceField(required=False)

    def prepare(self) -> None:
        self.offer("kind", exports.kinds_for(self.request.member))
        self.offer("dataset", dataset_options(self.project), "All, or the only one")
        self.offer("run", run_names(self.project), "All, or the only one")
        self.offer(
            "grader",
            [grader.exact for grader in self.project.raters.graders().listed()],
            "The only one, or else the project's",
        )
