"""The later work that rests on an import, and so keeps it from being undone. Each function is one rule."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from reviews.core import bulk
from reviews.core.display import counted
from reviews.datasets import conversations, ledger
from reviews.judgments import is_on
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
    RubricItem,
    Run,
    Variant,
    Withdrawal,
)


def on(entry: Import) -> list[str]:
    """What undoing it would destroy or belie, in words."""
    rules = (
        _set_aside,
        _withheld,
        _imports_that_repeat_it,
        _imports_that_changed_it,
        _on_its_lines,
        _taken_names,
        _judgments,
        _shown_verdicts,
        _studies,
        _runs,
        _carried_runs,
        _datasets,
        _physicians_tasks,
    )
    return list(dict.fromkeys(said for rule in rules for said in rule(entry)))


def through_physicians(entry: Import) -> list[str]:
    """The part of that which physicians can add to without a write action on the project."""
    return [*_shown_verdicts(entry), *_studies(entry), *_physicians_tasks(entry)]


def given_text(entry: Import) -> set[int]:
    """The ids of the responses that only a sheet of labels had named, until it brought their text."""
    return ledger.rows_of(entry.overwritten.filter(before__has_key="text"), Response)


def filled_entries(entry: Import) -> QuerySet[Entry]:
    """Those that had no rubric of their own, until it brought one."""
    return Entry.objects.filter(pk__among=_changed(entry, Entry))


def _changed(entry: Import, model: type[Response | Item | Run | Entry]) -> set[int]:
    return ledger.rows_of(entry.overwritten.all(), model)


def _later(entry: Import) -> QuerySet[Import]:
    return entry.project.imports.filter(pk__gt=entry.pk, undone=None).order_by("pk")


def _imports(ids: Iterable[int]) -> list[str]:
    return [f"import {one.pk} ({one})" for one in Import.objects.filter(pk__in=ids).order_by("pk")]


def _set_aside(entry: Import) -> Iterator[str]:
    if entry.set_asides.in_force().exists():
        yield "its being set aside, which must be taken back first"


def _withheld(entry: Import) -> Iterator[str]:
    """Undoing would drop the flag, and leave the text where only erasure reaches."""
    withheld = conversations.withheld(entry.project)
    own = [model.objects.filter(source=entry) for model in (Entry, Response, Variant, Withdrawal)]
    if any(rows.filter(conversation__in=withheld).exists() for rows in [*own, entry.overwritten.all()]):
        yield "a conversation of it that is withheld for patient details, and must be erased or released first"


def _imports_that_repeat_it(entry: Import) -> list[str]:
    """A longer file would lose the rows that it has in common with this one."""
    return _imports(later.pk for later in _later(entry) if later.added and entry.pk in later.repeats)


def _imports_that_changed_it(entry: Import) -> Iterator[str]:
    """Those that replaced its labels, moved its responses or items, or added items to them."""
    for later in _later(entry):
        if later.replaces == entry or any(_has_changed(later, entry, model) for model in (Response, Item, Entry)):
            yield from _imports([later.pk])
    added = Item.objects.filter(response__source=entry).exclude(source=entry).exclude(pk__among=_changed(entry, Item))
    yield from _imports(bulk.ids_of(added.distinct(), "source"))


def _has_changed(later: Import, entry: Import, model: type[Response | Item | Entry]) -> bool:
    touched = _changed(later, model) | ledger.needed_again(later.overwritten.all(), f"{model._meta.model_name}_id")
    if not touched:
        return False
    return model.objects.filter(pk__among=touched, source=entry).exists() or bool(touched & _changed(entry, model))


def _on_its_lines(entry: Import) -> Iterator[str]:
    """Responses that came later, and were given its checklist or the rubrics that it filled in."""
    lines = bulk.ids_of(RubricItem.objects.filter(source=entry))
    lines |= bulk.ids_of(RubricItem.objects.filter(rubric__in=filled_entries(entry).values("rubric")))
    later = Item.objects.filter(rubric_item__among=lines).exclude(source=entry).exclude(pk__among=_changed(entry, Item))
    for source, name in later.values_list("source", "response__run__name").distinct():
        yield from _imports([source]) if source else [f"the run “{name}”"]
    for dataset in (
        Dataset.objects.filter(Q(checklist__source=entry) | Q(entries__in=filled_entries(entry)))
        .exclude(published=None)
        .distinct()
    ):
        yield f"the published dataset {dataset.exact}"


def _taken_names(entry: Import) -> Iterator[str]:
    emptied = entry.overwritten.filter(table=Run._meta.label, before__has_key="id")
    for run in entry.project.runs.filter(name__in=list(emptied.values_list("before__name", flat=True))):
        yield f"the run “{run}”, which has taken the name of one that it emptied"


def _judgments(entry: Import) -> Iterator[str]:
    """Others' on its items, and a model's on texts that it brought. Physicians' own are named by their study."""
    on_items = Judgment.objects.filter(is_on(Item.objects.filter(source=entry))).exclude(source=entry)
    # Its responses may have been given a checklist since.
    given_since = Item.objects.filter(response__source=entry, source=None)
    on_checklist = Judgment.objects.filter(item__among=bulk.ids_of(given_since)).exclude(source=entry)
    on_texts = Judgment.objects.filter(item__response__among=given_text(entry), source=None).exclude(rater__method="")
    for judgments in on_items, on_checklist, on_texts:
        groups = judgments.values_list("source", "rater__kind", "rater__name").annotate(n=Count("pk"))
        for source, kind, name, count in groups.order_by("rater__name"):
            if source:
                yield from _imports([source])
            elif kind == Rater.Kind.GRADER:
                yield f"{counted(count, 'verdict')} by {name}"


def _shown_verdicts(entry: Import) -> Iterator[str]:
    verdict = Judgment.objects.filter(source=entry, rater=OuterRef("grader_shown"), item__response=OuterRef("response"))
    shown = Assignment.objects.filter(case__study__project=entry.project_id, grader_shown__isnull=False)
    if count := shown.filter(Exists(verdict)).count():
        yield f"physicians were shown its verdicts on {counted(count, 'response')}"


def _studies(entry: Import) -> Iterator[str]:
    """Those that ask about its responses or items, have answer keys or adjudications made from its labels, or are
    waiting to be settled by its verdicts.
    """
    cases, is_later = Case.objects.filter(study__project=entry.project_id), Q(study__created__gte=entry.created)
    has_its_response = Q(response__source=entry) | Q(response__among=given_text(entry))
    has_its_response |= is_later & Q(response__among=_changed(entry, Response))
    studies = bulk.ids_of(cases.filter(has_its_response).distinct(), "study")
    answers_its_item = Exists(Judgment.objects.filter(assignment=OuterRef("pk"), item__source=entry))
    given = Assignment.objects.filter(answers_its_item, case__study__project=entry.project_id)
    studies |= bulk.ids_of(given.distinct(), "case__study")
    studies |= _asking_about(cases.filter(item_ids__isnull=False), Item.objects.filter(source=entry), "pk")
    is_decided = Q(purpose=Purpose.ADJUDICATION, assignments__submitted__gte=entry.created)
    from_labels = cases.filter((is_later & Q(answer_key__isnull=False)) | is_decided)
    studies |= _asking_about(from_labels, Judgment.objects.filter(source=entry), "item")
    verdict = Judgment.objects.filter(
        source=entry, rater=OuterRef("study__grader"), item__response=OuterRef("response")
    )
    running = cases.filter(study__is_open=True).exclude(study__question="")
    studies |= bulk.ids_of(running.filter(Exists(verdict)).distinct(), "study")
    for study in entry.project.studies.filter(pk__in=studies).order_by("pk"):
        yield f"the study “{study}”"


def _asking_about(cases: QuerySet[Case], rows: QuerySet[Any], field: str) -> set[int]:
    """The studies of those cases that ask about an item that these rows name."""
    asked = list(cases.values_list("study", "item_ids"))
    items = bulk.ids_of(rows, field) if asked else set()
    return {study for study, item_ids in asked if items.intersection(item_ids or ())}


def _runs(entry: Import) -> Iterator[str]:
    """Those that answer its conversations, or are yet to, or whose physicians started from its responses."""
    entries = Entry.objects.filter(source=entry)
    answers_one = Exists(entries.filter(dataset=OuterRef("run__dataset"), conversation=OuterRef("conversation")))
    responses = Response.objects.filter(answers_one, run__dataset__in=entries.values("dataset"))
    others = responses.exclude(source=entry).exclude(pk__among=_changed(entry, Response))
    # A run that had only labelled responses, and got its dataset from this import, had them before it.
    later = others.exclude(run__among=_changed(entry, Run), source__lt=entry.pk)
    for source, name in later.values_list("source", "run__name").distinct():
        yield from _imports([source]) if source else [f"the run “{name}”"]
    runs = entry.project.runs.exclude(source=entry)
    is_empty = ~Exists(Response.objects.filter(run=OuterRef("pk")))
    for run in runs.filter(Q(is_empty, dataset__source=entry) | Q(started_from__source=entry)).distinct():
        yield f"the run “{run}”"


def _carried_runs(entry: Import) -> Iterator[str]:
    """Those that have copies of its responses or its verdicts."""
    for copy in entry.project.runs.exclude(carried_from=None):
        responses = Response.objects.filter(run=copy.carried_from_id, source=entry)
        verdicts = Judgment.objects.filter(item__response__run=copy.carried_from_id, source=entry)
        copied = Judgment.objects.filter(item__response__run=copy, source=None, rater__in=verdicts.values("rater"))
        if copy.responses.filter(completion_id__in=responses.values("completion_id")).exists() or copied.exists():
            yield f"the carried run “{copy}”"


def _datasets(entry: Import) -> Iterator[str]:
    """A publication, an edit or a later version of its rubrics."""
    entries = Entry.objects.filter(source=entry)
    for dataset in Dataset.objects.filter(pk__in=entries.values("dataset")).order_by("pk"):
        own = entries.filter(dataset=dataset).values("conversation")
        versions = entry.project.datasets.filter(name=dataset.name)
        if dataset.published:
            yield f"the published dataset {dataset.exact}"
        edits = Edit.objects.filter(dataset__in=versions, after__conversation__in=own, created__gte=entry.created)
        if count := edits.count():
            yield f"{counted(count, 'edit')} of its rubrics"
        has_them = Q(entries__conversation__in=own) | Q(
            pk__in=Withdrawal.objects.filter(conversation__in=own).values("dataset")
        )
        for later in versions.filter(has_them, version__gt=dataset.version).exclude(source=entry).distinct():
            yield from _imports([later.source_id]) if later.source_id else [f"the later version {later.exact}"]


def _physicians_tasks(entry: Import) -> Iterator[str]:
    entries = Entry.objects.filter(source=entry)
    if count := Variant.objects.filter(original__in=entries.values("rubric")).exclude(source=entry).count():
        yield f"{counted(count, 'variant')} of its conversations"
    is_its = Q(conversation__in=entries.values("conversation")) | Q(conversation__variant__source=entry)
    if count := CurationTask.objects.filter(is_its, project=entry.project_id, finished__gte=entry.created).count():
        yield f"{counted(count, 'task')} that physicians have done"
