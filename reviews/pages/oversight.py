"""A project's API tokens, and its audit log."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from reviews import access, audit, tokens
from reviews.access import Right
from reviews.models import Membership


class TokenForm(forms.Form):
    name = forms.CharField(label="What is it for?", max_length=100)


@access.requires(Right.RESEARCH)
def token_list(request: HttpRequest, member: Membership) -> HttpResponse:
    listed = member.project.tokens.select_related("user").order_by("-pk")
    if not access.allows(member, Right.ADMINISTER):
        listed = listed.filter(user=member.user)
    if "revoke" in request.POST:
        for token in (token for token in listed if str(token.pk) == request.POST["revoke"]):
            tokens.revoke(token, actor=member)
        return redirect("tokens", member.project.slug)
    form = TokenForm(request.POST or None)
    secret = tokens.issue(member, form.cleaned_data["name"]) if form.is_valid() else None
    return render(
        request, "projects/tokens.html", {"tokens": listed, "form": TokenForm() if secret else form, "secret": secret}
    )


@access.requires(Right.ADMINISTER)
def audit_log(request: HttpRequest, member: Membership) -> HttpResponse:
    page = Paginator(audit.of(member.project), 100).get_page(request.GET.get("page"))
    return render(request, "projects/audit.html", {"page": page})
