"""A project's members."""

import re
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from reviews import access, members
from reviews.access import Right
from reviews.errors import Refusal
from reviews.models import Membership, Role

MAX_INVITATIONS = 500


class InviteForm(forms.Form):
    emails = forms.CharField(
        label="Email addresses",
        widget=forms.Textarea({"rows": 3}),
        help_text="One, or a list pasted from a mail program or a spreadsheet.",
    )
    role = forms.ChoiceField(choices=Role.choices)
    by_mail = forms.BooleanField(label="Send the links by mail", required=False, initial=True)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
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


class MemberForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices)
    grades = forms.BooleanField(label="Is a physician, and grades responses", required=False)
    is_treating = forms.BooleanField(
        label="Treats patients of a silent trial",
        required=False,
        help_text="They can then reach nothing of any trial here, and cannot act as an admin.",
    )
    specialties = forms.CharField(required=False, help_text="Separated by commas. Empty means any.")
    languages = forms.CharField(required=False, help_text="Such as “English, es, Arabic”. Empty means any.")


@access.requires(Right.ADMINISTER)
def member_list(request: HttpRequest, member: Membership) -> HttpResponse:
    form = InviteForm(request.POST or None)
    invited = []
    if form.is_valid():
        try:
            invitations = _invite(member, form.cleaned_data["emails"], Role(form.cleaned_data["role"]))
        except Refusal as refusal:
            form.add_error("emails", f"{refusal} Nobody was invited.")
        else:
            by_mail = form.cleaned_data.get("by_mail", False)
            mailed = members.mail(invitations) if by_mail else []
            invited = [(invitation, invitation in mailed) for invitation in invitations]
            if by_mail and mailed != invitations:
                messages.error(request, "The mail server did not take every invitation. Pass on the links shown.")
            form = InviteForm()
    people = member.project.members.select_related("user", "rater").order_by("-is_active", "user__email")
    return render(request, "members/list.html", {"form": form, "invited": invited, "people": people})


@transaction.atomic
def _invite(admin: Membership, emails: list[str], role: Role) -> list[members.Invitation]:
    """Inviting a member again gives them a new link and leaves their role alone."""
    roles = dict(admin.project.members.filter(is_active=True).values_list("user__email", "role"))
    return [members.invite(admin.project, e, Role(roles.get(e, role)), actor=admin.user) for e in emails]


@access.requires(Right.ADMINISTER)
def member_page(request: HttpRequest, member: Membership, member_id: int) -> HttpResponse:
    person = get_object_or_404(member.project.members.select_related("user"), pk=member_id, is_active=True)
    is_fixed = person == member or person.user.is_owner  # so that a project always keeps an admin
    if "remove" in request.POST and not is_fixed:
        members.remove(person, actor=member.user)
        messages.success(request, f"{person.user.email} no longer has access. Their labels stay.")
        return redirect("members", member.project.slug)
    initial = {"specialties": ", ".join(person.specialties), "languages": ", ".join(person.languages)}
    form = MemberForm(
        request.POST or None,
        initial=initial | {"role": person.role, "grades": person.grades, "is_treating": person.is_treating},
    )
    form.fields["role"].disabled = form.fields["is_treating"].disabled = is_fixed
    if form.is_valid():
        given = form.cleaned_data
        person.is_treating = given["is_treating"]
        try:
            members.describe(
                person,
                role=Role(given["role"]),
                grades=given["grades"],
                specialties=re.split("[,;]", given["specialties"]),
                spoken=re.split("[,;]", given["languages"]),
                actor=member.user,
            )
        except Refusal as refusal:
            form.add_error("languages", str(refusal))
        else:
            messages.success(request, f"{person.user.email} saved.")
            return redirect("members", member.project.slug)
    return render(request, "members/member.html", {"form": form, "person": person, "is_fixed": is_fixed})
