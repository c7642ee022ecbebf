from typing import Any

from django import forms
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from grading.analysis import loading
from grading.drafting import conversations
from grading.drafting.conversations import ConversationDraft
from healthbench_web.forms.attachments import AttachmentFields
from healthbench_web.forms.base import ActionForm, ProseField, in_words
from healthbench_web.forms.graders import ModelSettingsForm
from reviews.core import languages, tags
from reviews.core.records import storable
from reviews.models import Scenario
from reviews.people import members, specialties

MAX_DRAFTS, MAX_LISTING = 2000, 2**20
MAX_OFFERED = 200


class AboutForm(ActionForm):
    theme = forms.ChoiceField(label=_("Theme"))
    language = forms.CharField(label=_("Language"), max_length=40, initial="English")
    specialty = forms.ChoiceField(label=_("Specialty"), required=False)

    def prepare(self) -> None:
        in_library = self.project.library.values_list("theme", flat=True)
        self.offer("theme", in_words([*tags.THEMES, *loading.project_facets(self.project).themes, *in_library]))
        if "specialty" in self.fields:
            self.offer("specialty", in_words(specialties.offered(self.project)), str(_("No particular one")))

    def clean_language(self) -> str:
        with self.catching_errors():
            return members.known_language(self.project, self.cleaned_data["language"])
        return ""

    def tags(self) -> list[str]:
        return tags.of(**{name: self.cleaned_data[name] for name in ("theme", "language", "specialty")})


class ScenarioForm(AboutForm):
    setting = forms.CharField(label=_("Setting"), max_length=300, help_text=_("Such as a rural clinic at night."))
    speaker = forms.CharField(
        label=_("Who is asking"), max_length=300, help_text=_("Such as a worried parent, or a nurse.")
    )
    difficulty = ProseField(label=_("What makes it hard"), rows=3)


class QueriesForm(AboutForm):
    button = "ask"
    specialty = None  # type: ignore[assignment]
    queries = ProseField(label="Health queries, one a line", rows=4, required=False)
    listing = forms.FileField(label="Or a text file of them", required=False)

    def clean_listing(self) -> str:
        upload = self.cleaned_data["listing"]
        if upload and upload.size > MAX_LISTING:
            raise forms.ValidationError(f"{upload.name} is larger than {MAX_LISTING // 2**20} MB.")
        try:
            return str(upload.read().decode("utf-8-sig")) if upload else ""
        except UnicodeError:
            raise forms.ValidationError(f"{upload.name} is not UTF-8 text.") from None

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if self.errors:
            return given
        lines = storable(f"{given['queries']}\n{given['listing']}").splitlines()
        given["queries"] = [*dict.fromkeys(filter(None, map(str.strip, lines)))]
        if not 0 < len(given["queries"]) <= MAX_DRAFTS:
            raise forms.ValidationError(f"Give from 1 to {MAX_DRAFTS:,} queries.")
        return given

    def drafts(self, dataset: str) -> list[ConversationDraft]:
        theme, language, queries = (self.cleaned_data[name] for name in ("theme", "language", "queries"))
        return [conversations.from_query(query, theme, language, dataset, n) for n, query in enumerate(queries)]


class TemplatesForm(ActionForm):
    button = "draft"
    scenario = forms.TypedMultipleChoiceField(label="Templates", coerce=int, widget=forms.CheckboxSelectMultiple)
    each = forms.IntegerField(label="Drafts of each", min_value=1, initial=3)

    def prepare(self) -> None:
        self.offered = {one.pk: one for one in self.project.scenarios.order_by("-pk")[:MAX_OFFERED]}
        self.offer("scenario", {pk: _summary(one) for pk, one in self.offered.items()})

    def drafts(self, dataset: str) -> list[ConversationDraft]:
        ticked, each = self.cleaned_data["scenario"], self.cleaned_data["each"]
        return [conversations.from_scenario(self.offered[pk], dataset, n) for pk in ticked for n in range(each)]

    def clean(self) -> dict[str, Any]:
        if not self.errors and self.cleaned_data["each"] * len(self.cleaned_data["scenario"]) > MAX_DRAFTS:
            raise forms.ValidationError(f"Ask for at most {MAX_DRAFTS:,} drafts in all.")
        return self.cleaned_data


def _summary(scenario: Scenario) -> str:
    about = f"{tags.shown_as(scenario.theme)}, {languages.shown_as(scenario.language)}"
    return f"{about}. {scenario.speaker}, {scenario.setting}: {Truncator(scenario.difficulty).chars(160)}"


class DrafterForm(ModelSettingsForm):
    button = "choose"
    FIRST = ["dataset", "base_url", "model", "accepts_images"]
    field_order = FIRST

    # Not "main": an imported HealthBench is comparable with published figures only as it came.
    dataset = forms.CharField(label="The dataset that new conversations join", max_length=100, initial="local")


class MessageForm(AttachmentFields):
    button = "send"
    field_order = ["text"]
    text = ProseField(label=_("Your message"), rows=3)


class FailureForm(AboutForm):
    button = "keep"
    fault = ProseField(label=_("What went wrong in its last response?"), rows=3)
