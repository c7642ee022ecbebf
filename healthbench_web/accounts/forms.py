from allauth.account.adapter import get_adapter
from django import forms
from django.utils.translation import gettext_lazy as _


class AskForLinkForm(forms.Form):
    """Its fields are named as on the sign-in page, which posts to it too."""

    login = forms.EmailField(label=_("Email"), widget=forms.EmailInput({"autocomplete": "email"}))
    next = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean_login(self) -> str:
        return str(self.cleaned_data["login"]).lower()

    def clean_next(self) -> str:
        page = self.cleaned_data["next"]
        return page if page and get_adapter().is_safe_url(page) else "/"
