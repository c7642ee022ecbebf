"""The forms of the admins' pages."""

from typing import Any

from django import forms
from django.forms import model_to_dict

from healthbench_web.forms.base import ActionForm, ProseField, dataset_names, in_words, unless_unchanged
from healthbench_web.forms.filters import PageOptions, Ticks
from healthbench_web.forms.rubric_rows import RubricRows
from reviews.core import tags
from reviews.curation import library


class EditForm(RubricRows):
    reason = forms.CharField(label="Reason for the change", max_length=500)

    def clean(self) -> dict[str, Any]:
        super().clean()
        self.require_positive_points(replacing=self.base)
        return self.cleaned_data


class SheetForm(ActionForm):
    """The first press sends the file and previews it. The second names it by its token, and saves."""

    dataset = forms.CharField(max_length=100, help_text="An existing dataset, or a new name.")
    reason = forms.CharField(label="Reason for the change", max_length=500)
    sheet = forms.Field(widget=forms.FileInput, required=False)
    token = forms.CharField(required=False)
    encoding = forms.CharField(required=False)
    # The ids of the held-back rubrics to save all the same.
    undoing = Ticks("")

    def prepare(self) -> None:
        self.initial = self.request.GET.dict()


class PenaltyForm(ActionForm):
    penalty = forms.FloatField(
        label="Length penalty",
        min_value=0,
        max_value=1,
        required=False,
        help_text="Taken off a score for every 500 characters beyond 2,000. 0 is none. Empty is HealthBench's own "
        "if the rubrics are HealthBench's, and otherwise none.",
    )


class ConsensusForm(ActionForm):
    button = "define"
    theme = forms.CharField(max_length=60, help_text="One of the conversations' themes, such as Emergency referrals.")
    category = forms.ChoiceField(required=False, help_text="Physicians choose by this name.")
    new_category = forms.CharField(
        label="Or a new category", max_length=60, required=False, help_text="Such as non-emergent."
    )
    name = forms.CharField(max_length=60, help_text="Such as “context seeking”. An existing one is rewritten.")
    axis = forms.ChoiceField(choices={"": "—"} | in_words(tags.AXES), required=False)
    text = ProseField(label="Criterion", rows=6)
    dataset = forms.ChoiceField(label="Also rewrite it in the rubrics of", required=False)
    reason = forms.CharField(max_length=500, required=False)

    def prepare(self) -> None:
        self.offer("dataset", dataset_names(self.project), "No dataset")
        categories = sorted(set(self.project.library.values_list("category", flat=True)))
        self.offer("category", in_words(categories, tags.spaced), "A new one")
        asked = PageOptions.of(self.request)["from_"]
        if chosen := next((one for one in self.project.library.all() if str(one.pk) == asked), None):
            self.initial = model_to_dict(chosen) | {"text": chosen.criterion.text}

    def clean_theme(self) -> str:
        return tags.key(self.cleaned_data["theme"])

    def clean(self) -> dict[str, Any]:
        """In a `cluster:` tag, the first underscore after the theme ends the category."""
        given = self.cleaned_data
        given["category"] = "-".join(given.pop("new_category", "").replace("_", " ").split()) or given.get("category")
        if not given["category"]:
            self.add_error("category", "Choose one, or name a new one.")
        return given

    def clean_name(self) -> str:
        return "_".join(self.cleaned_data["name"].split())

    def clean_text(self) -> str:
        return unless_unchanged(self.cleaned_data["text"], self.initial.get("text", ""))

    def clean_reason(self) -> str:
        return str(self.cleaned_data["reason"] or "Rewritten in the library.")


class CategoriseForm(ActionForm):
    button, prefix = "categorise", "ask"

    dataset = forms.ChoiceField()
    physicians = forms.IntegerField(label="Physicians for each", min_value=2, max_value=15, initial=library.PHYSICIANS)
    limit = forms.IntegerField(label="At most this many conversations", min_value=1, max_value=1000, initial=100)

    def prepare(self) -> None:
        self.offer("dataset", dataset_names(self.project))


class MassEditForm(ActionForm):
    text = ProseField(label="Its new wording", rows=4, required=False)
    removes = forms.BooleanField(label="Or remove it from these rubrics", required=False)
    reason = forms.CharField(label="Reason for the change", max_length=500)

    def clean(self) -> dict[str, Any]:
        given, old = self.cleaned_data, self.initial["text"]
        if self.errors:
            return given
        given["text"] = "" if given["removes"] else unless_unchanged(given["text"], old)
        if not given["removes"] and given["text"] in ("", old):
            self.add_error("text", "Change the wording, or tick the box to remove it.")
        return given
