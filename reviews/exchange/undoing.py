"""Undoing an import: what it brought goes, and what it overwrote comes back."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from reviews.core import bulk, deleting
from reviews.core.errors import UserError
from reviews.datasets import ledger, orphans, versions
from reviews.exchange import resting
from reviews.judgments import graders
from reviews.models import (
    Conversation,
    CurationTask,
    Dataset,
    Entry,
    IdealAnswer,
    Import,
    Item,
    Judgment,
    Overwritten,
    Project,
    Rater,
    Response,
    Rubric,
    RubricItem,
    Run,
    SetAside,
    User,
    Variant,
    Withdrawal,
)
from reviews.people import audit


def named(project: Project, number: int | None) -> Import:
    """The last one that stands, unless its number is given."""
    standing = project.imports.filter(undone=None).order_by("pk")
    found = standing.last() if number is None else project.imports.filter(pk=number).first()
    if found is None:
        listed = "; ".join(f"{one.pk} ({one})" for one in standing)
        missing = "There is no import to undo." if number is None else f"There is no import {number}."
        raise UserError(f"{missing} Choose from: {listed}." if listed else missing)
    return found


def check(entry: Import, later: list[str]) -> None:
    if entry.undone:
        raise UserError(f"The import of {entry} has been undone already.")
    if entry.has_moved:
        raise UserError(f"{entry} was imported before this project was moved. Set it aside instead.")
    if later:
        raise UserError(
            f"Later work rests on the import of {entry}: {'; '.join(later)}. Nothing was undone. "
            "Undo or delete that first, or set the import aside instead."
        )


@transaction.atomic
def undo(entry: Import, *, actor: User | None = None) -> None:
    project = entry.project
    project.bump_revision()
    # Their writers now wait, so nothing comes to rest on it once it has been checked.
    Rater.bump_revision(bulk.ids_of(project.raters.all()))
    entry.refresh_from_db()
    check(entry, resting.on(entry))
    Run.bump_revision(bulk.ids_of(project.runs.all()))
    mark_undone(entry, actor)
    used = orphans.Used()
    _remove_own_rows(entry, used)
    _remove_empty_holders(project)
    used.conversations -= ledger.needed_again(_overwritten(project), "conversation_id")
    used.sweep()
    graders.choose_again(project)


def mark_undone(entry: Import, actor: User | None) -> None:
    entry.undone = timezone.now()
    entry.save(update_fields=["undone"])
    audit.record(entry.project, actor, f"Undid the import of {entry}")


def _remove_own_rows(entry: Import, used: orphans.Used) -> None:
    items, responses = Item.objects.filter(source=entry), Response.objects.filter(source=entry)
    entries, variants = Entry.objects.filter(source=entry), Variant.objects.filter(source=entry)
    withdrawn = Withdrawal.objects.filter(source=entry)
    used.criteria |= bulk.ids_of(items.filter(rubric_item=None).distinct(), "criterion")
    lines, filled = RubricItem.objects.filter(source=entry), resting.filled_entries(entry)
    used.criteria |= bulk.ids_of(lines, "criterion")
    used.rubrics |= bulk.ids_of(entries, "rubric") | bulk.ids_of(withdrawn, "rubric") | bulk.ids_of(filled, "rubric")
    for rows in responses, entries, variants, withdrawn, entry.overwritten.all():
        used.conversations |= bulk.ids_of(rows, "conversation")
    in_datasets = bulk.ids_of(entries, "conversation") | bulk.ids_of(variants, "conversation")
    deleting.purge(Judgment.objects.filter(source=entry))
    deleting.purge(items)  # before any item that it moved takes its old place again
    _hand_on(entry)
    ledger.restore(entry.overwritten.all())
    for own in responses, lines, entries, variants, withdrawn, IdealAnswer.objects.filter(source=entry):
        deleting.purge(own)
    deleting.purge(CurationTask.objects.filter(conversation__among=in_datasets, conversation__entries=None))


def _hand_on(entry: Import) -> None:
    """What it told of a conversation or a rubric stays with a later import that has them too, and may tell the same."""
    told = entry.overwritten.filter(table__in=[Conversation._meta.label, Rubric._meta.label])
    for later in entry.project.imports.filter(pk__gt=entry.pk, undone=None).order_by("pk"):
        theirs = bulk.ids_of(Entry.objects.filter(source=later), "conversation")
        theirs |= bulk.ids_of(Response.objects.filter(source=later), "conversation")
        theirs |= bulk.ids_of(later.overwritten.all(), "conversation")
        told.filter(conversation__among=theirs).update(source=later)
        IdealAnswer.objects.filter(source=entry, conversation__among=theirs).update(source=later)


def _remove_empty_holders(project: Project) -> None:
    """Runs, datasets and raters that an undone import made, unless something else has come to use them."""
    undone = project.imports.exclude(undone=None)
    for model in Run, Dataset, Rater:
        made = bulk.ids_of(model.objects.filter(source__in=undone))
        made -= ledger.needed_again(_overwritten(project), f"{model._meta.model_name}_id")
        deleting.purge(deleting.unused(model, made, parts=[Project, SetAside]))
    for dataset in project.datasets.filter(source__in=undone).order_by("-version"):
        versions.drop_if_unchanged(dataset)


def _overwritten(project: Project) -> QuerySet[Overwritten]:
    return Overwritten.objects.filter(source__project=project)
