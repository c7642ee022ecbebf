"""Undoing an import: what it brought goes, and what it overwrote comes back."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Model, QuerySet, Sum
from django.utils import timezone

from reviews.core import bulk, deleting
from reviews.core.errors import UserError
from reviews.datasets import detached, hidden_lines, images, ledger, orphans, versions
from reviews.datasets.reading_first import after_reading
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


class _Extent(NamedTuple):
    """What undoing an import touches."""

    # The runs that hold all the responses, items and judgments that it brought, and nothing else; or none.
    own_runs: set[int]
    # Those whose figures may change.
    changed_runs: set[int]
    # The sum of the revisions of the project's runs, which any response or verdict raises.
    revision: int


def undo(entry: Import, *, actor: User | None = None, then: Callable[[], None] = lambda: None) -> None:
    """`then` is called at the end of the transaction that undoes it, and may yet refuse."""
    project = entry.project
    clear_away(project)
    with after_reading(project, partial(_checked_extent, entry)) as extent:
        # Their writers now wait, so nothing comes to rest on it once it has been checked.
        Rater.bump_revision(bulk.ids_of(project.raters.all()))
        has_job_written = _revision_of_runs(project) != extent.revision
        check(entry, resting.on(entry) if has_job_written else resting.through_physicians(entry))
        Run.bump_revision(extent.changed_runs)
        mark_undone(entry, actor)
        hidden_lines.delete_at_once(hidden_lines.of(project))  # whose items may be in the way of what comes back
        used = orphans.Used(conversations=bulk.ids_of(entry.overwritten.all(), "conversation"))
        if extent.own_runs:
            detached.discard(project.runs.filter(pk__in=extent.own_runs))
            _restore(entry)
        else:
            _remove_own_rows(entry, used)
        _remove_empty_holders(project)
        used.conversations -= ledger.needed_again(_overwritten(project), "conversation_id")
        used.sweep()
        graders.choose_again(project)
        then()
    clear_away(project)


def clear_away(project: Project) -> None:
    """Delete the discarded lines and runs, and then any grader or dataset that an undone import made only for them."""
    hidden_lines.clear_away(project)
    if not (ids := bulk.ids_of(detached.discarded(project))):
        return
    runs = Run.objects.filter(pk__in=ids)
    detached.empty(runs)
    with transaction.atomic():
        project.bump_revision()
        deleting.purge(runs)
        images.drop_unused_in(project)
        _remove_empty_holders(project)
        graders.choose_again(project)


def _checked_extent(entry: Import) -> _Extent:
    project = entry.project
    entry.refresh_from_db()
    check(entry, resting.on(entry))
    revision, every_run = _revision_of_runs(project), bulk.ids_of(project.runs.all())
    in_datasets = Entry, RubricItem, Variant, Withdrawal, IdealAnswer
    if any(model.objects.filter(source=entry).exists() for model in in_datasets):
        return _Extent(set(), every_run, revision)
    paths = {Response: "run", Item: "response__run", Judgment: "item__response__run"}
    runs = {pk for model, path in paths.items() for pk in bulk.ids_of(_brought(model, entry).distinct(), path)}
    changed = every_run if entry.overwritten.exists() else runs
    return _Extent(runs if _are_its_own(runs, entry) else set(), changed, revision)


def _brought(model: type[Model], entry: Import) -> QuerySet[Any]:
    return model._base_manager.filter(source=entry)


def _are_its_own(run_ids: set[int], entry: Import) -> bool:
    """Not if it brought labels, which would go on counting while those runs are emptied."""
    made = bulk.ids_of(Run.objects.filter(pk__in=run_ids, source=entry))
    made -= ledger.needed_again(_overwritten(entry.project), "run_id")
    runs = deleting.unused(Run, made, parts=[Response])
    if bulk.ids_of(runs) != run_ids or not all(map(detached.is_self_contained, runs)):
        return False
    has_others = Response.objects.filter(run__in=run_ids).exclude(source=entry).exists()
    return not (has_others or Judgment.objects.filter(source=entry, rater__kind=Rater.Kind.PHYSICIAN).exists())


def _revision_of_runs(project: Project) -> int:
    return int(project.runs.aggregate(n=Sum("revision", default=0))["n"])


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
    for rows in responses, entries, variants, withdrawn:
        used.conversations |= bulk.ids_of(rows, "conversation")
    in_datasets = bulk.ids_of(entries, "conversation") | bulk.ids_of(variants, "conversation")
    deleting.purge(Judgment.objects.filter(source=entry))
    deleting.purge(items)  # before any item that it moved takes its old place again
    _restore(entry)
    for own in responses, lines, entries, variants, withdrawn, IdealAnswer.objects.filter(source=entry):
        deleting.purge(own)
    deleting.purge(CurationTask.objects.filter(conversation__among=in_datasets, conversation__entries=None))


def _restore(entry: Import) -> None:
    if entry.overwritten.exists() or IdealAnswer.objects.filter(source=entry).exists():
        _hand_on(entry)
        ledger.restore(entry.overwritten.all())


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
