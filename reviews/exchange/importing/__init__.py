"""Importing files into a project: all of them or none, and a second time changes nothing."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from django.db import transaction

from reviews.core import bulk, records
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.datasets import conversations, names, variants
from reviews.datasets.ledger import Ledger
from reviews.exchange.files import contents, encodings, published
from reviews.exchange.files.contents import Contents, ProgressCallback
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.files.sheet_rows import AS_DETECTED, SheetOptions
from reviews.exchange.importing import addresses, items, judgments, responses, rubrics
from reviews.models import (
    Conversation,
    Entry,
    Import,
    Item,
    Judgment,
    Project,
    Rater,
    Response,
    Rubric,
    RubricIndex,
    RubricItem,
    User,
)
from reviews.people import audit, projects

DEFAULT_GRADER = "imported"


@dataclass(frozen=True)
class Source:
    """A file on disk under the name that its user knows, or a published file by name alone."""

    name: str
    path: Path | None = None
    options: SheetOptions = AS_DETECTED


@dataclass(frozen=True)
class ImportNames:
    """The names that the user gave to what the files hold."""

    dataset: str | None = None
    run: str | None = None
    grader: str | None = None
    # The id of an earlier import, whose labels these files correct.
    replace: int | None = None


@dataclass
class Summary:
    name: str
    kind: FileKind
    added: Counter[str] = field(default_factory=Counter)
    stored_in: list[str] = field(default_factory=list)
    warning: str = ""
    repeats: set[int | None] = field(default_factory=set)

    def __str__(self) -> str:
        return self.in_words("added")

    def in_words(self, verb: str) -> str:
        added = ", ".join(f"{n:,} {what}{'' if n == 1 else 's'}" for what, n in self.added.items() if n)
        where = "; ".join([self.kind.value, *self.stored_in])
        return f"{self.name} ({where}): {f'{verb} {added}' if added else 'nothing new'}.{self.warning}"


def import_files(
    slug: str,
    sources: Sequence[Source],
    target: ImportNames,
    progress: ProgressCallback = lambda *_: None,
    *,
    actor: User | None = None,
    is_dry_run: bool = False,
) -> list[Summary]:
    """Every file is read and checked before the database is touched, which keeps its lock short."""
    projects.check_slug(slug)
    files = sorted((_read(s, progress) for s in sources), key=lambda pair: list(FileKind).index(pair[0].kind))
    progress("Saving", 0, 0)
    with transaction.atomic():
        project = projects.get_or_create(slug)
        project.bump_revision()
        summaries = [summary for _, summary in files]
        entry = project.imports.create(actor=actor, name=", ".join(summary.name for summary in summaries))
        if target.replace is not None:
            _replace_labels(entry, target.replace, summaries)
        for file, summary in files:
            store(project, file, target, summary, entry.pk)
        entry.added = dict(sum((summary.added for summary in summaries), Counter[str]()))
        entry.repeats = sorted({pk for summary in summaries for pk in summary.repeats if pk} - {entry.pk})
        entry.summary = "\n".join(map(str, summaries))
        entry.save()
        audit.record(project, actor, f"Imported {entry.summary}", target=entry)
        transaction.set_rollback(is_dry_run)
    return summaries


def _replace_labels(entry: Import, earlier_id: int, summaries: list[Summary]) -> None:
    of_labels = next((one for one in summaries if one.kind in (FileKind.META, FileKind.LABELS)), None)
    if of_labels is None:
        raise UserError("Only a file of labels can replace an earlier import's labels.", about="replace")
    known = {one.pk: one for one in judgments.replaceable(entry.project)}
    if earlier_id not in known:
        choices = "; ".join(f"{pk} ({one})" for pk, one in known.items()) or "none"
        raise UserError(f"Import {earlier_id} has no labels to replace. Those that have: {choices}.", about="replace")
    entry.replaces, ledger = known[earlier_id], Ledger(entry.pk)
    removed = judgments.remove_labels(known[earlier_id], ledger)
    ledger.keep()
    of_labels.warning += f" In place of the {counted(removed, 'label')} of {entry.replaces}."


def store(project: Project, file: Contents, target: ImportNames, summary: Summary, source: int | None = None) -> None:
    """Store one file's records, inside the caller's transaction. `source` is the id of their import."""
    ledger = Ledger(source, summary.added, summary.repeats)
    conversation_ids = conversations.store(project, file.conversations.values(), ledger)
    run_name = names.check(target.run, "run") if target.run else None
    if run_name:
        addresses.rename_only_run(file.items)
    if file.rubrics or file.responses:
        if file.responses:
            run_name = run_name or file.exported("run") or responses.name_after(file.name)
        named = target.dataset or published.dataset_name(file.name)
        dataset = rubrics.choose_dataset(project, file, named, run_name if file.responses else None, ledger)
        dataset = rubrics.store(dataset, file.rubrics.values(), conversation_ids, ledger)
        summary.stored_in.append(f"dataset {dataset}")
        if file.responses and run_name:
            responses.store(dataset, run_name, file.responses, ledger, is_named=bool(target.run))
            summary.stored_in.append(f"run {run_name}")
    if file.variants:
        originals = names.dataset(project, target.dataset)
        ledger.added["unvetted variant"] += variants.propose_imported(originals, file.variants, source)
    if file.kind in (FileKind.META, FileKind.LABELS):
        item_ids = items.find_or_create(project, file, run_name, ledger)
        judgments.store_labels(project, file, item_ids, ledger)
    elif file.kind == FileKind.VERDICTS or any(record.verdict is not None for record in file.items):
        grader_name = target.grader or judgments.as_exported(project, file, ledger) or DEFAULT_GRADER
        if file.responses and run_name:
            item_ids = items.of_responses(project, file, run_name)
        # Rows that say in full what they are about, as exported ones do, need nothing imported before them.
        elif all(record.prompt_id and record.occurrence is not None for record in file.items):
            item_ids = items.find_or_create(project, file, run_name, ledger)
        else:
            item_ids = items.find(project, file, run_name)
        judgments.store_verdicts(project, grader_name, file.items, item_ids, ledger)
        summary.stored_in.append(f"grader {grader_name.removesuffix('@1')}")
    if source:
        ledger.keep()
    if ledger.added.total() > 1000:
        bulk.refresh_statistics(Conversation, Entry, Rubric, RubricIndex, RubricItem, Response, Item, Rater, Judgment)


def _read(source: Source, progress: ProgressCallback) -> tuple[Contents, Summary]:
    as_recorded = True
    with tempfile.TemporaryDirectory() as folder:
        path = source.path or Path(folder, "download")
        if source.path is None:
            as_recorded = published.download(source.name, path, progress)
        file = contents.read(path, source.name, progress, source.options)
    warning = "" if as_recorded else " The download's SHA-256 differs from the one on record."
    if file.encoding not in ("", "utf-8", "utf-16"):
        warning += f" Read as {encodings.shown_as(file.encoding)}."
    if file.unread:
        warning += f" Not read: {records.storable(', '.join(file.unread)[:500])}."
    return file, Summary(file.name, file.kind, warning=warning)
