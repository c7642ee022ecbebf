from collections.abc import Sequence

from django.db import transaction
from django.forms import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from grading.rendering import links
from grading.rendering.document import Cell, Link, Table, columns
from healthbench_web.accounts import invitations
from healthbench_web.accounts.invitations import Invitation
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
from reviews.models import Membership, Project, Role
from reviews.people import access, members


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
            return _show(request, _invite(request, form), asked_role=form.cleaned_data["role"])
    return render(
        request,
        "members/list.html",
        {"people": _people(request.project), "form": form, "renaming": renaming, "describing": describing},
    )


def _people(project: Project) -> Table:
    rows: list[list[Cell]] = []
    held = set(project.holds.values_list("user", flat=True))
    for person in project.members.select_related("user", "rater").order_by("-is_active", "user__email"):
        name, last = person.name, person.user.last_login
        who: list[Cell] = [name, "Has left"]
        if person.is_active:
            standing = _standing(person, is_held=person.user_id in held)
            who = [Link(name, links.to(project, "member", person.pk)), standing]
        specialties = ", ".join(person.specialties) or "Any"
        spoken = ", ".join(map(languages.shown_as, person.languages)) or "Any"
        rows.append([*who, person.rater.name, specialties, spoken, last.date() if last else "Never"])
    heads = columns("Member", "Role", "Name in reports", "Specialties", "Languages", "Last signed in")
    return Table("members", "Members", heads, rows, shown=len(rows))


def _standing(person: Membership, *, is_held: bool) -> str:
    marks = {
        "grades": person.grades and person.role != Role.PHYSICIAN,
        "treating clinician": person.is_treating,
        "has yet to confirm their account": is_held,
    }
    return ", ".join([person.get_role_display(), *(mark for mark, applies in marks.items() if applies)])


def _invite(request: ProjectRequest, form: InviteForm) -> list[Invitation]:
    given, actor = form.cleaned_data, request.user
    role, by_mail = Role(given["role"]), given.get("by_mail", False)
    invited = invitations.invite_all(request.project, given["emails"], role, form.brief(), actor=actor, by_mail=by_mail)
    return invitations.mail(invited, actor=actor) if by_mail else invited


def _show(request: ProjectRequest, invited: Sequence[Invitation], *, asked_role: str = "") -> HttpResponse:
    unsent = [invitation for invitation in invited if not invitation.is_mailed]
    texts = {letter.member: letter.body for letter in invitations.write(unsent)}
    context = {
        "invited": [(invitation, texts.get(invitation.member)) for invitation in invited],
        "asked_role": asked_role,
        "people": _people(request.project),
    }
    return render(request, "members/list.html", context, status=201)


def member_page(request: ProjectRequest, member_id: int) -> HttpResponse:
    person = get_object_or_404(request.project.members.select_related("user"), pk=member_id, is_active=True)
    is_fixed = person == request.member or person.user.is_owner  # so that a project always keeps an admin
    if pressed(request, "remove") and not is_fixed:
        members.remove(person, actor=request.user)
        return go_to(request, "members", say=f"{person.name} no longer has access. Their labels stay.")
    if pressed(request, "renew"):
        return _show(request, [invitations.renew(person, actor=request.user)])
    address = AddressForm(request)
    if not is_fixed and address.is_valid():
        with address.catching_errors():
            return _show(request, [invitations.readdress(person, address.cleaned_data["email"], actor=request.user)])
    details = model_to_dict(person.rater, RaterFields.base_fields.keys())
    form = MemberForm(request, initial=model_to_dict(person) | details | {"languages": ", ".join(person.languages)})
    form.fields["role"].disabled = form.fields["is_treating"].disabled = is_fixed
    if form.is_valid():
        with form.catching_errors(), transaction.atomic():
            members.describe(person.rater, **form.details(), actor=request.user)
            members.set_name(person, form.cleaned_data.pop("full_name"), actor=request.user)
            members.update(person, **form.cleaned_data, actor=request.user)
            return go_to(request, "members", say=f"{person.name} saved.")
    context = {"form": form, "address": address, "person": person, "is_fixed": is_fixed}
    context["may_sign_in_as"] = access.may_sign_in_as(request.user, person.user)
    return render(request, "members/member.html", context)
