from allauth.account.urls import urlpatterns as allauth_patterns
from django.urls import path

from healthbench_web.accounts import views

urlpatterns = [
    path("link/<str:token>/", views.sign_in_link, name="sign-in-link"),
    # Invitations go by address, so nobody may give their account another one.
    *(route for route in allauth_patterns if getattr(route, "name", None) != "account_email"),
]
