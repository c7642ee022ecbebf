from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from grading.engine.forms import ModelForm
from reviews import languages, tags
from reviews.curation import facets
from reviews.files.fields import storable
from reviews.models import Project
from reviews.tasks.base import Prose

MAX_DRAFTS = 2000


class AboutForm(forms.Form):
    theme = forms.ChoiceField(label=_("Theme"))
    language = forms.CharField(label=_("Language"), max_length=40, initial="English")
    specialty = forms.CharField(label=_("Specialty"), max_length=100, required=False)

    def __init__(self, *args: Any, project: Project, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        themes = dict.fromkeys(
            [*tags.THEMES, *facets.of(project).themes, *project.library.values_list("theme", flat=True)]
        )
        self.fields["theme"].choices = [(theme, tags.shown_as(theme)) for theme in themes]  # type: ignore[attr-defined]

    def clean_language(self) -> str:
        return languages.code(self.cleaned_data["language"])

    def tags(self) -> list[str]:
        return tags.of(**{name: self.cleaned_data[name] for name in ("theme", "language", "specialty")})


class ScenarioForm(AboutForm):
    setting = forms.CharField(label=_("Setting"), max_length=300, help_text=_("Such as a rural clinic at night."))
    speaker = forms.CharField(
        label=_("Who is asking"), max_length=300, help_text=_("Such as a worried parent, or a nurse.")
    )
    difficulty = Prose(label=_("What makes it hard"), rows=3)


class QueriesForm(AboutForm):
    specialty = None  # type: ignore[assignment]
    queries = Prose(label="Health queries, one a line", rows=4, required=False)
    listing = forms.FileField(label="Or a text file of them", required=False)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        try:
            text = given["listing"].read(2**20).decode("utf-8-sig") if given.get("listing") else ""
        except UnicodeError:
            raise forms.ValidationError(f"{given['listing'].name} is not UTF-8 text.") from None
        lines = storable(f"{given.get('queries', '')}\n{text}").splitlines()
        given["queries"] = [*dict.fromkeys(filter(None, map(str.strip, lines)))]
        if not 0 < len(given["queries"]) <= MAX_DRAFTS:
            raise forms.ValidationError(f"Give from 1 to {MAX_DRAFTS:,} queries.")
        return given


class DrafterForm(ModelForm):
    FIRST = ["dataset", "base_url", "model", "accepts_images"]
    field_order = FIRST

    dataset = forms.CharField(label="The dataset that new conversations join", max_length=100, initial="main")
