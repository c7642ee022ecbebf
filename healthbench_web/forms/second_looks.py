from django import forms
from django.utils.translation import gettext_lazy as _

from healthbench_web.forms.base import ActionForm, ProseField
from reviews.models import SecondLook

# As the physician would say it.
CHOICES = {
    SecondLook.Choice.PHYSICIAN: _("I was right"),
    SecondLook.Choice.GRADER: _("The grader was right"),
    SecondLook.Choice.EITHER: _("Either answer can be defended"),
}


class SecondLookForm(ActionForm):
    who_was_right = forms.ChoiceField(label=_("Who was right?"), choices=CHOICES.items(), widget=forms.RadioSelect)
    reason = ProseField(label=_("Why?"), rows=3, required=False)
