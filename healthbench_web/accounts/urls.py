from allauth.account.urls import urlpatterns as allauth_patterns
from allauth.account.views import login
from django.urls import include, path

from healthbench_web.accounts import single_sign_on, views
from healthbench_web.accounts.shared_computer import offered

# Invitations go by address, so nobody may give their account another one; and we mail no codes.
UNUSED = (
    "account_request_reauthentication_code",
    "account_confirm_reauthentication_code",
    "account_email",
    "account_confirm_email",
    "account_email_verification_sent",
    "account_confirm_login_code",
)
REPLACED = ("account_login", "account_change_password")

urlpatterns = [
    path("2fa/", include("allauth.mfa.urls")),
    path("confirm/", views.confirm_account, name="confirm-account"),
    path("password/change/", views.ChangePassword.as_view(), name="account_change_password"),
    path("idle/", views.idle, name="idle"),
    path("login/", offered(login), name="account_login"),
    path("link/", offered(views.ask_for_link), name="ask-for-link"),
    path("link/<str:token>/", offered(views.sign_in_link), name="sign-in-link"),
    path("oidc/<slug:provider_id>/login/", offered(single_sign_on.start), name="openid_connect_login"),
    path("oidc/<slug:provider_id>/login/callback/", single_sign_on.finish, name="openid_connect_callback"),
    *(route for route in allauth_patterns if getattr(route, "name", None) not in UNUSED + REPLACED),
]
