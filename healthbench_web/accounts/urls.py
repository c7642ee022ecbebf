from allauth.account.urls import urlpatterns as allauth_patterns
from django.conf import settings
from django.urls import include, path

from healthbench_web.accounts import views

urlpatterns = [
    path("2fa/", include("allauth.mfa.urls")),
    path("link/<str:token>/", views.sign_in_link, name="sign-in-link"),
    # Invitations go by address, so nobody may give their account another one.
    *(route for route in allauth_patterns if getattr(route, "name", None) != "account_email"),
]
if settings.SOCIALACCOUNT_PROVIDERS:
    urlpatterns += [
        path("", include("allauth.socialaccount.providers.openid_connect.urls")),
        path("3rdparty/", include("allauth.socialaccount.urls")),
    ]
