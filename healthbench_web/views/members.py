from typing import NamedTuple

from django.contrib import messages
from django.db import transaction
from django.forms import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from grading.rendering import links
from grading.rendering.document import Cell, Link, Table, columns
from healthbench_web.accounts import invitations
from healthbench_web.forms.base import pressed
from healthbench_web.forms.members import (
    AddressForm,
    InviteForm,
    MemberForm,
    RaterFields,
    SheetDetailsForm,
    SheetNameForm,
)
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to
from reviews.core import languages
from reviews.models import Project, Role
from reviews.people import members


class Invited(NamedTuple):
    invitation: invitations.Invitation
    is_mailed: bool = False


def member_list(request: ProjectRequest) -> HttpResponse:
    form, renaming = InviteForm(request), SheetNameForm(request)
    if renaming.is_valid():
        with renaming.catching_errors():
            members.rename_from_sheet(**renaming.cleaned_data, actor=request.user)
            return go_to(request, "members", say="The name is saved.")
    describing = SheetDetailsForm(request)
    if describing.is_valid():
        members.describe(
            describing.offered[describing.cleaned_data["described"]], **describing.details(), actor=request.user
        )
        return go_to(request, "members", say="Their details are saved.")
    if form.is_valid():
        with form.catching_errors():
            context = {"invited": _invite(request, form), "people": _people(request.project)}
            return render(request, "members/list.html", context, status=201)
    return render(
        request,
        "members/list.html",
        {"people": _people(request.project), "form": form, "renaming": renaming, "describing": describing},
    )


def _people(project: Project) -> Table:
    rows: list[list[Cell]] = []
    for person in project.members.select_related("user", "rater").order_by("-is_active", "user__email"):
        name, last = person.name, person.user.last_login
        role = person.get_role_display() + (", grades" if person.grades and person.role != Role.PHYSICIAN else "")
        who: list[Cell] = [name, "Has left"]
        if person.is_active:
            who = [Link(name, links.to(project, "member", person.pk)), role]
        specialties = ", ".join(person.specialties) or "Any"
        spoken = ", ".join(map(languages.shown_as, person.languages)) or "Any"
        rows.append([*who, person.rater.name, specialties, spoken, last.date() if last else "Never"])
    heads = columns("Member", "Role", "Name in reports", "Specialties", "Languages", "Last signed in")
    return Table("members", "Members", heads, rows, shown=len(rows))


def _invite(request: ProjectRequest, form: InviteForm) -> list[Invited]:
    given, actor = form.cleaned_data, request.user
    invited = invitations.invite_all(request.project, given["emails"], Role(given["role"]), form.brief(), actor=actor)
    mailed = invitations.mail(invited, actor=actor) if given.get("by_mail") else []
    if given.get("by_mail") and len(mailed) < len(invited):
        messages.error(request, "The mail server did not take every invitation. Pass on those shown.")
    return [Invited(invitation, invitation.member in mailed) for invitation in invited]


def member_page(request: ProjectRequest, member_id: int) -> HttpResponse:
    person = get_object_or_404(request.project.members.select_related("user"), pk=member_id, is_active=True)
    is_fixed = person == request.member or person.user.is_owner  # so that a project always keeps an admin
    if pressed(request, "remove") and not is_fixed:
        members.remove(person, actor=request.user)
        return go_to(request, "members", say=f"{person.name} no longer has access. Their labels stay.")
    address = AddressForm(request)
    if not is_fixed and address.is_valid():
        with address.catching_errors():
            invited = [Invited(invitations.readdress(person, address.cleaned_data["email"], actor=request.user))]
            return render(
                request, "members/list.html", {"invited": invited, "people": _people(request.project)}, status=201
            )
    details = model_to_dict(person.rater, RaterFields.base_fields.keys())
    form = MemberForm(request, initial=model_to_dict(person) | details | {"languages": ", ".join(person.languages)})
    form.fields["role"].disabled = form.fields["is_treating"].disabled = is_fixed
    if form.is_valid():
        with form.catching_errors(), transaction.atomic():
            members.describe(person.rater, **form.details(), actor=request.user)
            members.set_name(person, form.cleaned_data.pop("full_name"), actor=request.user)
            members.update(person, **form.cleaned_data, actor=request.user)
            return go_to(request, "members", say=f"{person.name} saved.")
    return render(
        request, "members/member.html", {"form": form, "address": address, "person": person, "is_fixed": is_fixed}
    )
