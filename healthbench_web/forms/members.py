import re
from typing import Any

from django import forms
from django.conf import settings

from healthbench_web.forms.base import ActionForm, in_words, pressed
from reviews.models import Rater, Role
from reviews.people import members, specialties

MAX_INVITATIONS = 500


class InviteForm(ActionForm):
    emails = forms.CharField(
        label="Email addresses",
        widget=forms.Textarea({"rows": 3}),
        help_text="One, or a list pasted from a mail program or a spreadsheet.",
    )
    role = forms.ChoiceField(choices=Role.choices)
    by_mail = forms.BooleanField(label="Send the links by mail", required=False, initial=True)

    def is_posted(self) -> bool:
        return not any(pressed(self.request, form.button) for form in (SheetNameForm, SheetDetailsForm))

    def prepare(self) -> None:
        if not settings.SENDS_MAIL:
            del self.fields["by_mail"]

    def clean_emails(self) -> list[str]:
        found = []
        for number, line in enumerate(self.cleaned_data["emails"].splitlines(), 1):
            addresses = [word.strip("'") for word in re.split(r'[\s,;<>"]+|mailto:', line) if "@" in word]
            if line.strip(" \t,;") and not addresses:
                raise forms.ValidationError(f"Line {number} holds no email address: “{line[:60]}”.")
            found += [address.lower() for address in addresses]
        if len(found) > MAX_INVITATIONS:
            raise forms.ValidationError(f"Invite at most {MAX_INVITATIONS} people at a time.")
        return [*dict.fromkeys(found)]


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
    field_order = ["role", "grades", "is_treating", "specialties", "languages"]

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
