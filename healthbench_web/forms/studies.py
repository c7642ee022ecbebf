from collections import Counter

from django import forms
from django.forms import model_to_dict

from healthbench_web.forms.base import ActionForm, ProseField, unless_unchanged
from healthbench_web.forms.filters import Choice, FilterForm
from healthbench_web.forms.planning import BudgetField, DueField
from healthbench_web.routing import ProjectRequest
from reviews.core.display import counted
from reviews.models import Study
from reviews.studies import remarks, revising
from reviews.studies.adjudication import Dispute
from reviews.studies.plans import MAX_PER_RESPONSE


class ReviseForm(ActionForm):
    name = forms.CharField(max_length=200)
    instructions = ProseField(
        required=False, help_text="Markdown. Physicians see any change before their next response."
    )
    due = DueField()
    budget_hours = BudgetField()
    size = forms.IntegerField(
        label="Responses", min_value=1, max_value=2**31, help_text="Further ones are drawn at random."
    )
    per_response = forms.IntegerField(label="Physicians per response", min_value=1, max_value=MAX_PER_RESPONSE)

    def __init__(self, request: ProjectRequest, study: Study) -> None:
        super().__init__(request, initial=model_to_dict(study) | {"size": revising.size_of(study)})
        if not study.question:
            del self.fields["budget_hours"]
        if not revising.is_resizable(study):
            del self.fields["size"], self.fields["per_response"]
        elif study.question:
            del self.fields["per_response"]
            self.fields["size"].label = f"At most so many {revising.unit_of(study)}s"
        else:
            self.fields["size"].label = f"{revising.unit_of(study).capitalize()}s"

    def clean_instructions(self) -> str:
        return unless_unchanged(self.cleaned_data["instructions"], self.initial["instructions"])


class RemarkFilters(FilterForm):
    kind = Choice("Show", remarks.KINDS)


class DisputesForm(ActionForm):
    kind = forms.MultipleChoiceField(label="Disputes to send", widget=forms.CheckboxSelectMultiple, required=False)
    limit = forms.IntegerField(label="At most this many items", min_value=1, initial=100, required=False)

    def prepare(self) -> None:
        self.offer("kind", {kind.name: kind.value for kind in Dispute})

    def show_counts(self, counts: Counter[Dispute]) -> None:
        self.offer("kind", {kind.name: f"{kind.value}: {counted(count, 'item')}" for kind, count in counts.items()})
        self.initial["kind"] = [kind.name for kind in counts]

    def clean_kind(self) -> list[Dispute]:
        return [Dispute[name] for name in self.cleaned_data["kind"]]
