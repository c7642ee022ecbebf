import re
from typing import Any

from django import forms
from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from healthbench_web.forms.base import ActionForm, ProseField, in_words, pressed
from reviews.core import display
from reviews.core.errors import UserError
from reviews.models import MAX_FULL_NAME, Rater, Role, Study
from reviews.people import members, pasting, specialties, typos
from reviews.people.members import Brief
from reviews.people.pasting import Person
from reviews.studies import briefs

MAX_INVITATIONS = 500
# In characters, and less than the longest cell that the csv module reads.
MAX_PASTED = 130_000


class InviteForm(ActionForm):
    # The page then offers the button `as_typed`.
    has_doubts = False

    emails = forms.CharField(
        label="Email addresses",
        widget=forms.Textarea({"rows": 4}),
        # A spreadsheet's first cell may be empty.
        strip=False,
        max_length=MAX_PASTED,
        help_text="One, or a list pasted from a mail program or a spreadsheet. Names, specialties and languages are "
        "kept. Someone who has specialties or languages is given only responses in those.",
    )
    role = forms.ChoiceField(choices=Role.choices)
    hours = forms.FloatField(label="Hours asked of each", required=False)
    due = forms.DateField(label="Due date", required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    purpose = ProseField(label="Purpose", rows=2, required=False)
    message = ProseField(label="Your message", required=False, help_text="Sign it, so that they know who is asking.")
    by_mail = forms.BooleanField(label="Send the invitations by mail", required=False, initial=True)

    def is_posted(self) -> bool:
        return not any(pressed(self.request, form.button) for form in (SheetNameForm, SheetDetailsForm))

    def prepare(self) -> None:
        if not settings.SENDS_MAIL:
            del self.fields["by_mail"]
        for_all = self.project.studies.filter(is_open=True, physician=None).exclude(selection=Study.Selection.DISPUTES)
        self._explain_defaults(list(for_all.order_by("pk")))

    def _explain_defaults(self, studies: list[Study]) -> None:
        first = studies[0] if studies else None
        due = min((study.due for study in studies if study.due and study.due >= timezone.localdate()), default=None)
        later = "If empty, it comes from a study, once one has it."
        self.fields["purpose"].help_text = f"If empty: “{briefs.purpose(first)}”"
        self.fields["hours"].help_text = "If empty, their even share of what is open." if first else later
        self.fields["due"].help_text = f"If empty, the study's: {display.day(due)}." if due else later

    def clean_emails(self) -> list[Person]:
        try:
            people = pasting.parse(self.cleaned_data["emails"], specialties.offered(self.project))
        except UserError as error:
            raise forms.ValidationError(f"{error} Nobody was invited.") from None
        if not people:
            raise forms.ValidationError("Give at least one email address.")
        if len(people) > MAX_INVITATIONS:
            raise forms.ValidationError(f"Invite at most {MAX_INVITATIONS} people at a time.")
        return people

    def clean(self) -> None:
        if pressed(self.request, "as_typed"):
            return
        emails = [person.email for person in self.cleaned_data.get("emails", [])]
        for typed, meant in typos.likely_meant(self.project, emails).items():
            self.add_error("emails", f"Is {typed} a slip for {meant}?")
            self.has_doubts = True

    def brief(self) -> Brief:
        given = self.cleaned_data
        return Brief(given["message"], given["purpose"], given["hours"], given["due"])


class NameForm(ActionForm):
    full_name = forms.CharField(
        label=_("Your name, as the statement should give it"),
        max_length=MAX_FULL_NAME,
        required=False,
        help_text=_("Only you and the project's admins see it."),
    )


class RaterFields(ActionForm):
    """For the table of raters in a report's methods."""

    seniority = forms.CharField(max_length=100, required=False, help_text="Such as resident, or consultant.")
    years = forms.IntegerField(label="Years in practice", min_value=0, max_value=80, required=False)
    country = forms.CharField(max_length=100, required=False)

    def details(self) -> dict[str, Any]:
        """Taken out of what was sent."""
        return {name: self.cleaned_data.pop(name) for name in RaterFields.base_fields}


class SheetDetailsForm(RaterFields):
    button = "describe"
    field_order = ["described"]

    described = forms.TypedChoiceField(label="Physician", coerce=int)

    def prepare(self) -> None:
        self.offered = {one.pk: one for one in members.from_sheets(self.project)}
        self.offer("described", {pk: one.name_in_sheet for pk, one in self.offered.items()})


class SheetNameForm(ActionForm):
    button = "rename"
    physician = forms.TypedChoiceField(coerce=int)
    name = forms.CharField(label="The right name", max_length=200, help_text="Later sheets must use it.")

    def prepare(self) -> None:
        self.offered = {one.pk: one for one in members.from_sheets(self.project)}
        self.offer("physician", {pk: one.name_in_sheet for pk, one in self.offered.items()})

    def clean_physician(self) -> Rater:
        return self.offered[self.cleaned_data["physician"]]


class AddressForm(ActionForm):
    button = "readdress"
    email = forms.EmailField(label="The right address")


class MemberForm(RaterFields):
    field_order = ["full_name", "role", "grades", "is_treating", "specialties", "languages"]

    full_name = forms.CharField(
        label="Name", max_length=MAX_FULL_NAME, required=False, help_text="Only they and admins see it."
    )
    role = forms.ChoiceField(choices=Role.choices)
    grades = forms.BooleanField(label="Is a physician, and grades responses", required=False)
    is_treating = forms.BooleanField(
        label="Treats patients of a silent trial",
        required=False,
        help_text="They can then reach nothing of any trial here, and cannot act as an admin.",
    )
    specialties = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple({"class": "in-columns"}),
        required=False,
        help_text="With no tick, they are given conversations of any specialty.",
    )
    languages = forms.CharField(required=False, help_text="Such as “English, es, Arabic”. Empty means any.")

    def is_posted(self) -> bool:
        return not pressed(self.request, AddressForm.button)

    def prepare(self) -> None:
        self.offer(
            "specialties", in_words(dict.fromkeys([*specialties.offered(self.project), *self.initial["specialties"]]))
        )

    def clean_languages(self) -> list[str]:
        return re.split("[,;]", self.cleaned_data["languages"])
