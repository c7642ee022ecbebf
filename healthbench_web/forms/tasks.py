"""What every kind of physician's task has in common."""

from typing import Any, ClassVar

from django import forms
from django.http import QueryDict
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from healthbench_web.forms.base import ActionForm, ProseField, unless_unchanged
from healthbench_web.routing import ProjectRequest
from reviews.core.records import Message, storable
from reviews.models import CurationTask, Membership


class TaskForm(ActionForm):
    """One kind of task: what a physician is asked, and what follows from the answer."""

    title: ClassVar[Promise | str]
    guidance: ClassVar[Promise | str]
    # Drawn beside the form, below the conversation.
    material: ClassVar[str] = ""
    use_required_attribute = False  # or the browser would not let an unfinished task be skipped

    def __init__(self, request: ProjectRequest, task: CurationTask) -> None:
        self.task = task
        super().__init__(request, initial=task.draft)

    def finish(self, member: Membership) -> dict[str, Any]:
        """Act on the valid form, in a transaction that holds the project's lock. Returns what to keep on record."""
        raise NotImplementedError

    def add_turn_fields(self) -> None:
        for number, turn in enumerate(self.task.conversation.messages):
            self.fields[f"turn{number}"] = ProseField(
                label=f"{number + 1}. {turn['role'].capitalize()}", initial=turn["content"]
            )
            for place in range(len(turn.get("images", []))):
                label = _("Drop image %(image)d of message %(turn)d") % {"image": place + 1, "turn": number + 1}
                self.fields[f"drop{number}-{place}"] = forms.BooleanField(label=label, required=False)

    def edited_turns(self) -> list[Message]:
        """The conversation as the form has it. A turn that differs only at its edges is as it was."""
        turns = [turn.copy() for turn in self.task.conversation.messages]
        for number, turn in enumerate(turns):
            turn["content"] = unless_unchanged(self.cleaned_data[f"turn{number}"], turn["content"])
            images = enumerate(turn.pop("images", []))
            if kept := [image for place, image in images if not self.cleaned_data[f"drop{number}-{place}"]]:
                turn["images"] = kept
        return turns


class DecisionForm(TaskForm):
    """A task that ends in accepting, or in rejecting with a reason."""

    def __init__(self, request: ProjectRequest, task: CurationTask) -> None:
        super().__init__(request, task)
        options = [("accept", _("Accept")), ("reject", _("Reject"))]
        self.fields["decision"] = forms.ChoiceField(label=_("Your decision"), widget=forms.RadioSelect, choices=options)
        self.fields["reason"] = ProseField(label=_("Reason, if you reject it"), rows=2, required=False)

    @property
    def is_accepted(self) -> bool:
        return self.cleaned_data.get("decision") == "accept"

    @property
    def decision(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in ("decision", "reason")}

    def clean_reason(self) -> str:
        if self.cleaned_data.get("decision") == "reject" and not self.cleaned_data["reason"]:
            raise forms.ValidationError(_("Say why you reject it."))
        return str(self.cleaned_data["reason"])


def as_typed(data: QueryDict) -> dict[str, str | list[str]]:
    """A form that is not finished, and so cannot be cleaned."""
    sent = {storable(name): list(map(storable, texts)) for name, texts in data.lists() if name != "csrfmiddlewaretoken"}
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in sent.items()}
