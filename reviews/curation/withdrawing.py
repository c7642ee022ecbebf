"""Taking conversations out of a dataset, and putting them back. As with any edit, no run's score changes."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet

from reviews.core import bulk, deleting
from reviews.core.errors import UserError
from reviews.datasets import versions
from reviews.models import Conversation, Dataset, Entry, Project, SetAside, User, Withdrawal
from reviews.people import audit


@transaction.atomic
def withdraw(conversation: Conversation, name: str, reason: str, *, actor: User) -> Dataset:
    """Returns the first version that lacks it."""
    project = conversation.project
    project.bump_revision()
    if not take_out(project, name, [conversation.pk], reason):
        raise UserError(f"The newest version of “{name}” does not have this conversation.")
    withdrawal = conversation.withdrawals.get(dataset__name=name)
    audit.record(project, actor, f"Withdrew “{conversation.prompt_id}” from {name}", target=withdrawal)
    return withdrawal.dataset


def take_out(
    project: Project, name: str, conversation_ids: Collection[int], reason: str, set_aside: SetAside | None = None
) -> int:
    """Inside a transaction that holds the project's lock. Returns how many the dataset had."""
    had = Entry.objects.filter(dataset=versions.newest(project, name), conversation__among=conversation_ids)
    if not had.exists():
        return 0
    dataset = versions.to_edit(project, name)
    entries = dataset.entries.filter(conversation__among=conversation_ids).order_by("pk")
    made = Withdrawal.objects.bulk_create(
        Withdrawal(
            dataset=dataset,
            conversation_id=conversation,
            rubric_id=rubric,
            reason=reason,
            set_aside=set_aside,
            source_id=source,
        )
        for conversation, rubric, source in entries.values_list("conversation", "rubric", "source")
    )
    deleting.purge(entries)
    return len(made)


@transaction.atomic
def put_back(withdrawal: Withdrawal, *, actor: User) -> None:
    project = withdrawal.dataset.project
    project.bump_revision()
    bring_back(project, Withdrawal.objects.filter(pk=withdrawal.pk))
    audit.record(project, actor, f"Put “{withdrawal.conversation.prompt_id}” back in {withdrawal.dataset.name}")


def bring_back(project: Project, withdrawals: QuerySet[Withdrawal]) -> None:
    """Inside a transaction that holds the project's lock."""
    for name in set(withdrawals.values_list("dataset__name", flat=True)):
        dataset, own = versions.to_add_to(project, name), withdrawals.filter(dataset__name=name)
        rows = [(dataset.pk, *row) for row in own.order_by("pk").values_list("conversation", "rubric", "source")]
        bulk.insert(Entry, ["dataset_id", "conversation_id", "rubric_id", "source_id"], rows)
        deleting.purge(own)
        versions.drop_if_unchanged(dataset)
