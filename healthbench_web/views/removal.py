"""Taking a conversation away: from one dataset, from everyone's sight, or for good."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from grading.housekeeping import erasing, traces
from healthbench_web.forms.base import posted_id, pressed
from healthbench_web.forms.undoing import EraseForm, PatientDetailsForm, WithdrawForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to
from reviews.curation import editing, withdrawing
from reviews.datasets import conversations, withholding
from reviews.people import access


def withdraw(request: ProjectRequest, conversation_id: int) -> HttpResponse:
    conversation = get_object_or_404(request.project.conversations, pk=conversation_id)
    if pressed(request, "put_back"):
        for withdrawal in conversation.withdrawals.filter(pk=posted_id(request, "put_back")):
            withdrawing.put_back(withdrawal, actor=request.user)
        return go_to(request, "conversation", conversation.pk, say="It is back in the dataset.")
    form, known = WithdrawForm(request), sorted(set(conversation.entries.values_list("dataset__name", flat=True)))
    form.offer("dataset", [name for name in known if editing.current(request.project, name, conversation)])
    if form.is_valid():
        with form.catching_errors():
            name, reason = form.cleaned_data["dataset"], form.cleaned_data["reason"]
            dataset = withdrawing.withdraw(conversation, name, reason, actor=request.user)
            return go_to(request, "dataset", dataset.pk, say=f"Withdrawn. {dataset.exact} is without it.")
    return render(request, "removal/withdraw.html", {"conversation": conversation, "form": form})


def withhold(request: ProjectRequest, conversation_id: int) -> HttpResponse:
    conversation, form = (
        get_object_or_404(access.conversations(request.member), pk=conversation_id),
        PatientDetailsForm(request),
    )
    if form.is_valid():
        withholding.withhold(conversation, request.member.rater_id, form.cleaned_data["note"], actor=request.user)
        return go_to(request, "conversation", conversation.pk)
    return render(request, "removal/withhold.html", {"conversation": conversation, "form": form})


def erase(request: ProjectRequest, conversation_id: int) -> HttpResponse:
    conversation, form = get_object_or_404(request.project.conversations, pk=conversation_id), EraseForm(request)
    if form.is_valid():
        erasing.erase(conversation, actor=request.user)
        said = "The conversation is erased. Earlier backups and exports still have it."
        return go_to(request, "project", say=f"{said} {traces.why_put_off()}".strip())
    if pressed(request, "release"):
        withholding.release(conversation, actor=request.user)
        return go_to(request, "conversation", conversation.pk, say="It is released.")
    is_withheld = conversations.is_withheld(conversation)
    context = {
        "conversation": conversation,
        "form": form,
        "is_withheld": is_withheld,
        "flags": conversation.flags.withholding().exclude(note=""),
        "texts": withholding.read(conversation, actor=request.user)
        if is_withheld and pressed(request, "show")
        else None,
        "goes": erasing.Extent.of(conversation).in_words(),
    }
    return render(request, "removal/erase.html", context)
