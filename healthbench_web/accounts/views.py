import time
from typing import Any

from allauth.account.forms import ReauthenticateForm, SetPasswordForm
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.account.views import PasswordChangeView
from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from healthbench_web.accounts import holds, links, mailed_links, proof, shared_computer
from healthbench_web.accounts.forms import AskForLinkForm
from healthbench_web.accounts.models import User
from healthbench_web.middleware import came_from
from reviews.people import access

WAYS_IN = ("account_login", "ask-for-link", "sign-in-link", "openid_connect_login", "mfa_authenticate")


def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    """Opening the link only shows a button, so that a mail scanner cannot spend it."""
    link = links.unspent(token).select_related("user").first()
    if link and request.method != "POST":
        return render(request, "account/link.html", {"link": link})
    opened = {"link_opened_at": time.time()}
    if link and links.spend(link):
        logout(request)  # whoever was signed in here would otherwise stay so, in place of being asked for a code
        onward = links.landing(link.user, link.destination)
        if "forgotten" in request.POST:
            onward = reverse("account_change_password", query={"next": onward})
        response: HttpResponse = perform_login(request, link.user, redirect_url=onward, signal_kwargs=opened)
        return response
    if request.user.is_authenticated:
        return _go_home(request, request.user)
    return render(request, "account/link.html", status=410)


def _go_home(request: HttpRequest, user: User) -> HttpResponse:
    """To a page that says who is signed in, and never straight to grading: the link may have been a colleague's."""
    notice = _("That link has been used or has expired. You are already signed in as %(email)s.")
    messages.info(request, notice % {"email": user.email})
    slugs = access.projects_of(user).filter(is_archived=False).values_list("slug", flat=True)
    return redirect("project", slugs[0]) if len(slugs) == 1 else redirect("home")


def ask_for_link(request: HttpRequest) -> HttpResponse:
    """The reply, and the limit on asking, are the same whether or not the address has an account."""
    if not settings.SENDS_MAIL:
        raise Http404
    form = AskForLinkForm(request.POST or None)
    if not form.is_valid():
        return render(request, "account/ask_for_link.html", {"form": form})
    email, destination = form.cleaned_data["login"], form.cleaned_data["next"]
    refusal: HttpResponse | None = ratelimit.consume_or_429(request, action="ask_for_link", key=email)
    if refusal:
        return refusal
    mailed_links.send(email, destination)
    notice = _("If %(email)s has been invited, a link is on its way. It works once, within %(minutes)d minutes.")
    messages.info(request, notice % {"email": email, "minutes": mailed_links.LIFETIME_MINUTES})
    return redirect_to_login(destination)


class ChangePassword(PasswordChangeView):  # type: ignore[misc]
    def get_form_class(self) -> Any:
        """Someone who has just come by a link need not know the old password."""
        return SetPasswordForm if proof.is_fresh(self.request) else super().get_form_class()


@login_required
def confirm_account(request: Any) -> HttpResponse:
    """Opens the projects that are held, as `holds.py` explains."""
    user, onward = request.user, get_next_redirect_url(request) or "/"
    if not user.holds.exists():
        return redirect(onward)
    if not holds.may_confirm(user, proof.given_at(request)):
        return render(request, "account/held.html", {"onward": onward})
    is_posted, is_forgotten = request.method == "POST", "forgotten" in request.POST
    form = None
    if user.has_usable_password() and not is_forgotten:
        form = ReauthenticateForm(request.POST if is_posted else None, user=user)
    if not is_posted or (form and not form.is_valid()):
        return render(request, "account/confirm.html", {"form": form})
    holds.confirm(user, form.cleaned_data["password"] if form else None)
    update_session_auth_hash(request, user)
    return redirect(reverse("account_set_password", query={"next": onward}) if is_forgotten else onward)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """In place of Django's page for a CSRF failure. Signing in outdates the forms of every other open tab."""
    route = request.resolver_match.url_name if request.resolver_match else ""
    context = {
        "is_signing_in": route in WAYS_IN,
        "is_link": route == "sign-in-link",
        "back": request.path if route == "sign-in-link" else came_from(request),
        "onward": get_next_redirect_url(request) or "/",
    }
    return render(request, "403_csrf.html", context, status=403)


@login_required
def idle(request: HttpRequest) -> HttpResponse:
    """How long the session may yet be idle. A post says that its person has just done something."""
    seconds = float(settings.SESSION_COOKIE_AGE)
    if shared_computer.is_shared(request):
        if request.method == "POST":
            shared_computer.note_activity(request)
        seconds = shared_computer.seconds_left(request)
    return JsonResponse({"user": request.user.pk, "seconds": seconds, "token": get_token(request)})
