from allauth.account.adapter import get_adapter
from allauth.account.utils import perform_login
from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from healthbench_web.accounts import links, mailed_links, shared_computer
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
    # Of two requests that race, only one deletes the row.
    if link and links.unspent(token).delete()[0]:
        logout(request)  # whoever was signed in here would otherwise stay so, in place of being asked for a code
        response: HttpResponse = perform_login(
            request, link.user, redirect_url=links.landing(link.user, link.destination)
        )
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


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """In place of Django's page for a CSRF failure. Signing in outdates the forms of every other open tab."""
    route = request.resolver_match.url_name if request.resolver_match else ""
    wanted = request.POST.get("next", "")
    context = {
        "is_signing_in": route in WAYS_IN,
        "is_link": route == "sign-in-link",
        "back": request.path if route == "sign-in-link" else came_from(request),
        "onward": wanted if wanted and get_adapter().is_safe_url(wanted) else "/",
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
