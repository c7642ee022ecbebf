"""The later work that rests on an import, and so keeps it from being undone."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from reviews.core import bulk
from reviews.core.display import counted
from reviews.datasets import conversations, ledger
from reviews.models import (
    Assignment,
    Case,
    CurationTask,
    Dataset,
    Edit,
    Entry,
    Import,
    Item,
    Judgment,
    Purpose,
    Rater,
    Response,
    Run,
    Variant,
    Withdrawal,
)


def on(entry: Import) -> list[str]:
    """What undoing it would destroy or belie, in words."""
    found = [*_mending(entry), *_judging(entry), *_studies(entry), *_runs(entry), *_curation(entry)]
    return list(dict.fromkeys(found))


def _mending(entry: Import) -> Iterator[str]:
    if entry.set_asides.in_force().exists():
        yield "its being set aside, which must be taken back first"
    if entry.overwritten.filter(conversation__in=conversations.withheld(entry.project)).exists():
        yield "a conversation that it changed, which is withheld for patient details"
    removed_runs = entry.overwritten.filter(table=Run._meta.label, before__has_key="id")
    for run in entry.project.runs.filter(name__in=list(removed_runs.values_list("before__name", flat=True))):
        yield f"the run “{run}”, which has taken the name of one that it emptied"
    for later in entry.project.imports.filter(pk__gt=entry.pk, undone=None).order_by("pk"):
        if later.replaces == entry or any(_is_changed_by(later, entry, model) for model in (Response, Item)):
            yield _later_import(later.pk)


def _is_changed_by(later: Import, entry: Import, model: type[Response] | type[Item]) -> bool:
    theirs = ledger.rows_of(later.overwritten.all(), model)
    theirs |= ledger.needed_again(later.overwritten.all(), f"{model._meta.model_name}_id")
    is_own = model.objects.filter(pk__among=theirs, source=entry).exists()
    return is_own or bool(theirs & ledger.rows_of(entry.overwritten.all(), model))


def _judging(entry: Import) -> Iterator[str]:
    """Judgments on its items, or on responses to which it gave their text."""
    on_own = Item.objects.filter(response__source=entry).exclude(source=entry)
    yield from map(_later_import, bulk.ids_of(on_own.distinct(), "source"))
    later = Judgment.objects.filter(item__in=Item.objects.filter(source=entry)).exclude(source=entry)
    on_texts = Judgment.objects.filter(item__response__among=given_text(entry), source=None).exclude(rater__method="")
    for judgments in later, on_texts:
        groups = (
            judgments.values_list("source", "rater__kind", "rater__name")
            .annotate(n=Count("pk"))
            .order_by("rater__name")
        )
        for source, kind, name, count in groups:
            if source:
                yield _later_import(source)
            elif kind == Rater.Kind.GRADER:
                yield f"{counted(count, 'verdict')} by {name}"
    verdict = Judgment.objects.filter(source=entry, rater=OuterRef("grader_shown"), item__response=OuterRef("response"))
    shown = Assignment.objects.filter(
        Exists(verdict), case__study__project=entry.project_id, grader_shown__isnull=False
    )
    if count := shown.count():
        yield f"physicians were shown its verdicts on {counted(count, 'response')}"


def _studies(entry: Import) -> Iterator[str]:
    cases = Case.objects.filter(study__project=entry.project_id)
    is_later = Q(study__created__gte=entry.created)
    on_it = Q(response__source=entry) | Q(response__among=given_text(entry))
    on_it |= is_later & Q(response__among=ledger.rows_of(entry.overwritten.all(), Response))
    answered = Judgment.objects.filter(item__source=entry, assignment__isnull=False)
    studies = bulk.ids_of(cases.filter(on_it).distinct(), "study") | bulk.ids_of(
        answered.distinct(), "assignment__case__study"
    )
    # Answer keys and adjudications were made from its labels, and other cases may ask about its items alone.
    decided = Q(purpose=Purpose.ADJUDICATION, assignments__submitted__gte=entry.created)
    from_labels = cases.filter((is_later & Q(answer_key__isnull=False)) | decided)
    studies |= _asking_about(from_labels, Judgment.objects.filter(source=entry), "item")
    studies |= _asking_about(cases.filter(item_ids__isnull=False), Item.objects.filter(source=entry), "pk")
    for study in entry.project.studies.filter(pk__in=studies).order_by("pk"):
        yield f"the study “{study}”"


def _asking_about(cases: QuerySet[Case], rows: QuerySet[Any], field: str) -> set[int]:
    """The studies of those cases that ask about an item that these rows name."""
    asked = list(cases.values_list("study", "item_ids"))
    items = bulk.ids_of(rows, field) if asked else set()
    return {study for study, item_ids in asked if items.intersection(item_ids or ())}


def _runs(entry: Import) -> Iterator[str]:
    runs = entry.project.runs.all()
    in_dataset = Entry.objects.filter(
        source=entry, dataset=OuterRef("run__dataset"), conversation=OuterRef("conversation")
    )
    answering = Response.objects.filter(
        Exists(in_dataset), run__dataset__in=Entry.objects.filter(source=entry).values("dataset")
    )
    answering = answering.exclude(source=entry).exclude(pk__among=ledger.rows_of(entry.overwritten.all(), Response))
    # A run that had only labelled responses, and got its dataset from this import, had them before it.
    answering = answering.exclude(run__among=ledger.rows_of(entry.overwritten.all(), Run), source__lt=entry.pk)
    for source, name in answering.values_list("source", "run__name").distinct():
        yield _later_import(source) if source else f"the run “{name}”"
    awaited = runs.filter(dataset__source=entry, responses=None).exclude(source=entry)
    for run in [*awaited, *runs.filter(started_from__source=entry).distinct()]:
        yield f"the run “{run}”"
    for copy in runs.exclude(carried_from=None):
        own = Response.objects.filter(run=copy.carried_from_id, source=entry)
        graders_of_own = Judgment.objects.filter(source=entry, item__response__run=copy.carried_from_id).values("rater")
        copied = Judgment.objects.filter(item__response__run=copy, source=None, rater__in=graders_of_own)
        if copy.responses.filter(completion_id__in=own.values("completion_id")).exists() or copied.exists():
            yield f"the carried run “{copy}”"


def _curation(entry: Import) -> Iterator[str]:
    entries = Entry.objects.filter(source=entry)
    holders = Dataset.objects.filter(Q(pk__in=entries.values("dataset")) | Q(source=entry))
    for dataset in holders.order_by("pk"):
        own = entries.filter(dataset=dataset).values("conversation")
        versions = entry.project.datasets.filter(name=dataset.name)
        if dataset.published:
            yield f"the published dataset {dataset.exact}"
        if count := Edit.objects.filter(
            dataset__in=versions, after__conversation__in=own, created__gte=entry.created
        ).count():
            yield f"{counted(count, 'edit')} of its rubrics"
        for later in (
            versions.filter(version__gt=dataset.version, entries__conversation__in=own).exclude(source=entry).distinct()
        ):
            yield _later_import(later.source_id) if later.source_id else f"the dataset's later version {later.exact}"
    for one in Withdrawal.objects.filter(
        conversation__in=entries.values("conversation"), dataset__name__in=holders.values("name")
    ):
        yield f"the dataset's later version {one.dataset.exact}"
    if count := Variant.objects.filter(original__in=entries.values("rubric")).exclude(source=entry).count():
        yield f"{counted(count, 'variant')} of its conversations"
    on_own = Q(conversation__in=entries.values("conversation")) | Q(conversation__variant__source=entry)
    if count := CurationTask.objects.filter(on_own, project=entry.project_id, finished__gte=entry.created).count():
        yield f"{counted(count, 'task')} that physicians have done"


def given_text(entry: Import) -> set[int]:
    """The ids of the responses that only a sheet of labels had named, until it brought their text."""
    return ledger.rows_of(entry.overwritten.filter(before__has_key="text"), Response)


def _later_import(pk: int) -> str:
    return f"import {pk} ({Import.objects.get(pk=pk)})"
