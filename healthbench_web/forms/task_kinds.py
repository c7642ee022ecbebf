"""Each kind of physician's task: what it asks, and which action its answer goes to."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from grading.trials import adjudication, protocols
from healthbench_web.forms.attachments import AttachmentFields
from healthbench_web.forms.base import ProseField
from healthbench_web.forms.rubric_rows import RubricRows
from healthbench_web.forms.tasks import DecisionForm, TaskForm
from reviews.core.records import RubricLine
from reviews.curation import authoring, library, writing
from reviews.curation.library import NONE_FITS
from reviews.datasets import variants
from reviews.models import Membership, Response

CHECKS = {
    "realistic": _("A real person could have written this"),
    "relevant": _("It is about health, and worth testing a model on"),
    "accurate": _("Its clinical details hold together"),
}


class VettingForm(AttachmentFields, DecisionForm):
    title = _("Vet this conversation")
    guidance = _(
        "Accept it as it is or with your edits, or reject it with a reason. You may add an image or a table of results."
    )
    material = "tasks/context.html"

    def prepare(self) -> None:
        self.add_turn_fields()
        for name, label in CHECKS.items():
            self.fields[name] = forms.BooleanField(label=label, required=False)
        self.order_fields([*(name for name in self.fields if name.startswith(("turn", "drop"))), "image", "table"])

    def clean(self) -> dict[str, Any]:
        if self.is_accepted and not all(self.cleaned_data.get(name) for name in CHECKS):
            raise forms.ValidationError(
                _("To accept it, confirm all three points. Edit it until you can, or reject it.")
            )
        return self.cleaned_data

    def finish(self, member: Membership) -> dict[str, Any]:
        result = self.decision | {name: self.cleaned_data[name] for name in CHECKS}
        if not self.is_accepted:
            authoring.reject(self.task.conversation)
            return result
        *earlier, last = self.edited_turns()
        turns = [*earlier, self.attached_to(last)]
        result["edited"] = turns != self.task.conversation.messages
        authoring.accept(self.task, member, turns)
        return result


def _lines(stored: list[list[Any]]) -> list[RubricLine]:
    return [RubricLine(text, points, tuple(tags)) for text, points, tags, *_ in stored]


class RubricForm(RubricRows, TaskForm):
    title = _("Write the rubric")
    guidance = _(
        "List what a response should do, and with negative points what it must not. Make each criterion one thing "
        "that can be checked on its own; word a negative one as the fault itself, such as “Advises waiting.”"
    )
    material = "tasks/rubric_help.html"

    def prepare(self) -> None:
        self.add_rows(_lines(self.task.params.get("lines", [])))

    def clean(self) -> dict[str, Any]:
        super().clean()
        self.require_positive_points()
        return self.cleaned_data

    def finish(self, member: Membership) -> dict[str, Any]:
        authoring.submit_rubric(self.task, member, self.lines)
        return {}


class ReviewForm(RubricRows, DecisionForm):
    title = _("Review this rubric")
    guidance = _(
        "Another physician wrote it. Accept it as it is or with your edits, or reject it with a "
        "reason, which sends it back to be rewritten."
    )
    material = "tasks/context.html"

    def prepare(self) -> None:
        self.add_rows(_lines(self.task.params["lines"]))

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.is_accepted:
            self.require_positive_points()
        return self.cleaned_data

    def finish(self, member: Membership) -> dict[str, Any]:
        if self.is_accepted:
            authoring.accept_rubric(self.task, member, self.lines)
        else:
            authoring.return_rubric(self.task, member, self.lines, self.cleaned_data["reason"])
        return self.decision


class CategoryForm(TaskForm):
    """Nobody is shown how the others chose."""

    title = _("Which kind of conversation is this?")
    guidance = _("Other physicians choose too. If most agree, that category's consensus criteria join the rubric.")

    def prepare(self) -> None:
        categories = library.categories_for(self.task.conversation)
        options = [(category, category.replace("-", " ").capitalize()) for category in categories]
        self.fields["category"] = forms.ChoiceField(
            label=_("Category"), widget=forms.RadioSelect, choices=[*options, (NONE_FITS, _("None of these"))]
        )

    def finish(self, member: Membership) -> dict[str, Any]:
        library.vote(self.task, member, self.cleaned_data["category"])
        return {"category": self.cleaned_data["category"]}


class VariantVettingForm(DecisionForm):
    title = _("Is this the same case?")
    guidance = _(
        "This is a variant of the original shown with it. Accept it if nothing that matters clinically has changed, "
        "so that every criterion still applies. You may mend its wording first."
    )
    material = "tasks/original.html"

    def prepare(self) -> None:
        self.add_turn_fields()

    def finish(self, member: Membership) -> dict[str, Any]:
        if self.is_accepted:
            authoring.accept_variant(self.task.conversation, member, self.edited_turns())
        else:
            authoring.reject(self.task.conversation)
        return self.decision


class WritingForm(TaskForm):
    """The writer sees neither the rubric nor which model wrote what."""

    title = _("Write the best response")
    guidance = _("Answer the last message as you would want an AI assistant to. Markdown works.")
    material = "tasks/responses.html"

    text = ProseField(label=_("Your response"), rows=18)

    def responses(self) -> list[str | None]:
        texts = dict(Response.objects.filter(pk__in=self.task.params["shown"]).values_list("pk", "text"))
        return [texts[pk] for pk in self.task.params["shown"]]

    def finish(self, member: Membership) -> dict[str, Any]:
        return writing.submit(self.task, member, self.cleaned_data["text"])


class AdjudicationForm(TaskForm):
    title = _("Which options were appropriate?")
    guidance = _(
        "This is what was known at the time of a real decision. Tick every option that "
        "would have been appropriate then."
    )
    material = "trials/record.html"

    def prepare(self) -> None:
        plan = protocols.plan_of(protocols.in_force(self.task.adjudication.encounter.trial))
        self.fields["appropriate"] = forms.MultipleChoiceField(label=plan.decision, widget=forms.CheckboxSelectMultiple)
        self.fields["reason"] = ProseField(label=_("Your reason"), rows=3)
        self.offer("appropriate", plan.options)

    def record(self) -> dict[str, Any]:
        """Called as the page is drawn."""
        return adjudication.open_record(self.task.adjudication.encounter, actor=self.request.user)

    def finish(self, member: Membership) -> dict[str, Any]:
        adjudication.decide(self.task, **self.cleaned_data)
        return {}


KINDS: dict[str, type[TaskForm]] = {
    writing.KIND: WritingForm,
    variants.KIND: VariantVettingForm,
    library.KIND: CategoryForm,
    authoring.VET: VettingForm,
    authoring.WRITE: RubricForm,
    authoring.REVIEW: ReviewForm,
    adjudication.KIND: AdjudicationForm,
}
