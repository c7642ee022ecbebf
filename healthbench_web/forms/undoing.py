"""The forms that mend a mistake."""

from typing import Any

from django import forms
from django.db.models import Exists, OuterRef

from healthbench_web.forms.base import ActionForm, ProseField
from healthbench_web.routing import ProjectRequest
from reviews.models import Assignment, Judgment, Rater, Study
from reviews.people import access


class RenameForm(ActionForm):
    button = "rename"

    def __init__(self, request: ProjectRequest, thing: Any) -> None:
        super().__init__(request, initial={"name": thing.name})
        self.fields["name"] = forms.CharField(max_length=thing._meta.get_field("name").max_length)


class ReasonForm(ActionForm):
    button = "set_aside"
    reason = forms.CharField(max_length=300, help_text="Every report will quote it, so name no person.")


class SetAsideForm(ReasonForm):
    field_order = ["whose"]
    whose = forms.ChoiceField(label="Whose labels")
    is_lasting = forms.BooleanField(
        label="Give this physician no more responses",
        required=False,
        initial=True,
        help_text="Untick it for someone's test labels. What they label from now on then counts.",
    )

    def prepare(self) -> None:
        self.initial = self.request.GET.dict()
        project, names = self.project, access.physician_names(self.request.member, self.project)
        physicians = project.raters.physicians().filter(Exists(Judgment.objects.filter(rater=OuterRef("pk"))))
        is_submitted = Exists(Assignment.objects.filter(case__study=OuterRef("pk"), submitted__isnull=False))
        self.subjects: dict[str, Rater | Study] = {f"physician-{one.pk}": one for one in physicians}
        self.subjects |= {f"study-{one.pk}": one for one in project.studies.filter(is_submitted).order_by("-pk")}
        people = sorted((names[one.pk], key) for key, one in self.subjects.items() if isinstance(one, Rater))
        studies = [(key, str(one)) for key, one in self.subjects.items() if isinstance(one, Study)]
        groups: Any = [("A physician's", [(key, name) for name, key in people]), ("A study's", studies)]
        self.fields["whose"].choices = [("", "Choose"), *(group for group in groups if group[1])]  # type: ignore[attr-defined]

    def clean_whose(self) -> Rater | Study:
        return self.subjects[self.cleaned_data["whose"]]


class WithdrawForm(ActionForm):
    button = "withdraw"
    dataset = forms.ChoiceField(label="From the dataset")
    reason = forms.CharField(max_length=500)


class PatientDetailsForm(ActionForm):
    note = ProseField(label="Where are the details?", rows=2, help_text="For the admins. Do not repeat them here.")


class EraseForm(ActionForm):
    button = "erase"
    is_understood = forms.BooleanField(label="I understand that this cannot be undone")
