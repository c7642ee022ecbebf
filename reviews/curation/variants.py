"""Variants of a conversation. One joins its dataset's companion, "NAME variants", only once it is vetted."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from reviews import bulk, languages
from reviews.curation import rubrics, versions
from reviews.files.records import VariantRecord, digest
from reviews.models import Conversation, Dataset, Entry, Membership, Message, Origin, Status, Variant
from reviews.tasks import queue
from reviews.tasks.base import DecisionForm

KIND = "vet-variant"


def companion_name(dataset_name: str) -> str:
    return f"{dataset_name[:91]} variants"


@transaction.atomic
def propose(entry: Entry, kind: str, turns: list[Message], *, language: str = "", origin: Origin) -> bool:
    """Store a variant for vetting. False if it has been proposed before."""
    original = entry.conversation
    prompt_id = f"{original.prompt_id[:170]}#{kind}-{digest([entry.rubric_id, turns])[:8]}"
    if original.project.conversations.filter(prompt_id=prompt_id).exists():
        return False
    tags = original.tags
    if kind == Variant.Kind.TRANSLATED:
        tags = [tag for tag in tags if not tag.startswith("language:")]
        tags += [f"language:{languages.code(language)}"] if language else []
    conversation = original.project.conversations.create(
        prompt_id=prompt_id,
        messages=turns,
        tags=[*tags, f"variant:{kind}"],
        language=languages.from_tags(tags),
        canary=original.canary,
        origin=origin,
        status=Status.TO_VET,
    )
    Variant.objects.create(conversation=conversation, original=entry.rubric, dataset=entry.dataset.name, kind=kind)
    queue.add(KIND, conversation)
    return True


def propose_imported(dataset: Dataset, records: list[VariantRecord]) -> int:
    entries = {
        entry.conversation.prompt_id: entry
        for chunk in bulk.chunks({r.prompt_id for r in records})
        for entry in dataset.entries.filter(conversation__prompt_id__in=chunk).select_related("conversation__project")
    }
    for record in records:
        if record.prompt_id not in entries:
            raise record.place.refuse(f"variant_of: the dataset “{dataset}” has no prompt_id “{record.prompt_id}”.")
        original, last = entries[record.prompt_id].conversation.messages, record.messages[-1]
        if last["role"] != original[-1]["role"] or not last["content"].strip():
            raise record.place.refuse(
                f"prompt: it must end with text from the {original[-1]['role']}, as its original does."
            )
        if record.messages == original:
            raise record.place.refuse(f"prompt: this is the same as its original, “{record.prompt_id}”.")
    return sum(
        propose(entries[r.prompt_id], r.kind, r.messages, language=r.language, origin=Origin.IMPORTED) for r in records
    )


def companion(dataset: Dataset) -> Dataset | None:
    return dataset.project.datasets.filter(name=companion_name(dataset.name)).order_by("version").last()


class VettingForm(DecisionForm):
    title = _("Is this the same case?")
    guidance = _(
        "This is a variant of the original shown with it. Accept it if nothing that matters clinically has changed, "
        "so that every criterion still applies. You may mend its wording first."
    )
    material = "tasks/original.html"

    def prepare(self) -> None:
        self.add_turn_fields()

    def finish(self, member: Membership) -> dict[str, Any]:
        conversation = self.task.conversation
        if not self.is_accepted:
            Conversation.objects.filter(pk=conversation.pk).update(status=Status.REJECTED)
        else:
            # Nothing has been judged on it yet, so its text may still change in place.
            Conversation.objects.filter(pk=conversation.pk).update(
                status=Status.READY, messages=self.edited_turns(), accepted_by=member.rater_id
            )
            variant = conversation.variant
            rubric = rubrics.store(conversation, rubrics.lines_of(variant.original_id))
            dataset = versions.to_add_to(member.project, companion_name(variant.dataset))
            dataset.entries.create(conversation=conversation, rubric=rubric)
        member.project.touch()
        return {"decision": self.cleaned_data["decision"], "reason": self.cleaned_data["reason"]}
