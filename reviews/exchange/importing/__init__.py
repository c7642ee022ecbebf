"""Importing files into a project: all of them or none, and a second time changes nothing."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from django.db import transaction

from reviews.core import bulk, records
from reviews.core.display import counted, first_few
from reviews.core.errors import UserError
from reviews.core.records import ItemRecord, ResponseRecord
from reviews.datasets import checklists, conversations, hidden_lines, images, names, variants
from reviews.datasets.ledger import Ledger
from reviews.exchange.files import contents, encodings, published
from reviews.exchange.files.contents import Contents, ProgressCallback
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.files.meanings import AS_DETECTED, SheetOptions
from reviews.exchange.importing import addresses, answers, items, judgments, responses, rubrics
from reviews.models import (
    Conversation,
    Criterion,
    Dataset,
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
# What `progress` is told last, just before the transaction.
SAVING = "Saving"
OF_LABELS = (FileKind.META, FileKind.LABELS, FileKind.ANSWERS)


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
    # Whoever imports them says so. Otherwise a log goes only to model servers that are approved for such data.
    has_no_patient_data: bool = False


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
        added = ", ".join(counted(n, what) for what, n in self.added.items() if n)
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
    progress(SAVING, 0, 0)
    with transaction.atomic():
        bulk.compress_quickly()
        project = projects.get_or_create(slug)
        project.bump_revision()
        hidden_lines.delete_at_once(hidden_lines.of(project))  # whose items may be in the way of a file's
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
    of_labels = next((one for one in summaries if one.kind in OF_LABELS), None)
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
    run_name = names.check(target.run, "run") if target.run else None
    if run_name:
        addresses.rename_only_run(file.items)
    if file.kind == FileKind.ANSWERS:
        _store_answers(project, file, target, summary, ledger)
    else:
        _store_texts(project, file, target, summary, ledger)
    if file.variants:
        originals = names.dataset(project, target.dataset)
        ledger.added["unvetted variant"] += variants.propose_imported(originals, file.variants, source, file.images)
    _store_judgments(project, file, target, summary, ledger)
    if source:
        ledger.keep()
    images.store_imported(project, file.conversations, file.images)
    if ledger.added.total() > 1000:
        bulk.refresh_statistics(Conversation, Entry, Response, Item, Rater, Judgment)
        if ledger.added["rubric"] or ledger.added["conversation"]:
            bulk.refresh_statistics(Criterion, Rubric, RubricIndex, RubricItem)


def _store_texts(project: Project, file: Contents, target: ImportNames, summary: Summary, ledger: Ledger) -> None:
    conversation_ids = conversations.store(project, file.conversations.values(), ledger)
    if file.kind == FileKind.CHECKLIST:
        dataset = rubrics.for_checklist(project, target.dataset, ledger)
    elif file.rubrics or file.responses:
        run_name = _name_runs(file, target.run, file.exported("run")) if file.responses else None
        dataset = rubrics.choose_dataset(
            project, file, target.dataset or published.dataset_name(file.name), run_name, ledger
        )
    else:
        return
    _store_in(dataset, file, conversation_ids, summary, ledger, is_named=bool(target.run))


def _store_answers(project: Project, file: Contents, target: ImportNames, summary: Summary, ledger: Ledger) -> None:
    answers.drop_restated_questions(project, file)
    answers.check_have_texts(project, file)
    ids = conversations.store(project, file.conversations.values(), ledger)
    summary.warning += answers.mark_patient_data(project, file, ledger, has_none=target.has_no_patient_data)
    summary.warning += answers.subgroups(file) + answers.uneven_sheets(file)
    if not ids:
        return
    if answers.is_about_stored(project, file, target.run):
        _name_stored_runs(project, file)
    else:
        _name_runs(file, target.run, answers.only_run(project, file))
    answers.find_textless(project, file)
    dataset = rubrics.for_answers(project, file, target.dataset, ledger)
    answers.bring_criteria(dataset, file)
    _store_in(dataset, file, ids, summary, ledger, is_named=bool(target.run))


def _name_stored_runs(project: Project, file: Contents) -> None:
    known = addresses.load(project, (record.completion_id for record in file.items))
    runs = {one.completion_id: named.run.name for one in file.items if (named := addresses.choose(known, one, None))}
    for record in chain[ResponseRecord | ItemRecord](file.responses, file.items.to_change()):
        record.run = runs.get(record.completion_id)


def _name_runs(file: Contents, given: str | None, default: str | None) -> str:
    """Give each response and its items a run, and return the first one's."""
    own = sorted({record.run for record in file.responses if record.run})
    if given and len(own) > 1:
        raise UserError(
            f"{file.name} names its own runs ({', '.join(own[:5])}), so it takes no other name.", about="run"
        )
    usual = names.check(given, "run") if given else default or rubrics.name_after(file.name)
    for record in chain[ResponseRecord | ItemRecord](file.responses, file.items.to_change()):
        record.run = usual if given else record.run or usual
    return file.responses[0].run or usual if file.responses else usual


def _store_in(
    dataset: Dataset,
    file: Contents,
    conversation_ids: dict[str, int],
    summary: Summary,
    ledger: Ledger,
    *,
    is_named: bool,
) -> None:
    before = dataset
    dataset = rubrics.store(dataset, file.rubrics.values(), conversation_ids, ledger)
    known = checklists.lines_of(dataset) if file.checklist else []
    dataset = checklists.add_imported(dataset, file.checklist.values(), ledger) if file.checklist else dataset
    summary.stored_in.append(f"dataset {dataset}")
    if harms := [f"“{line.name}”" for line in file.checklist if line.is_harm and line not in known]:
        summary.warning += f" Read as harm, on which lower is better: {', '.join(harms)}."
    if dataset != before and before.runs.exists():
        summary.warning += f" This made the next version. The runs on {before.exact} stay there, until you carry them."
    if runs := responses.store_each(dataset, file.responses, ledger, is_named=is_named):
        summary.stored_in.append(f"{'runs' if len(runs) > 1 else 'run'} {', '.join(runs)}")


def _store_judgments(project: Project, file: Contents, target: ImportNames, summary: Summary, ledger: Ledger) -> None:
    run_name = target.run and target.run.strip()
    has_verdicts = file.kind == FileKind.VERDICTS or any(record.verdict is not None for record in file.items)
    if not (has_verdicts or (file.items and file.kind in OF_LABELS)):
        return
    labels = judgments.LabelWriter(project, file, ledger) if file.kind in OF_LABELS else None
    usual = (target.grader or judgments.as_exported(project, file, ledger)) if has_verdicts else None
    graders: dict[str, None] = {}
    for number, part in enumerate(_with_items(project, file, run_name, ledger), 1):
        levels = judgments.Levels(project, file, part.item_ids)
        if labels:
            labels.store(part, levels)
        by_grader = defaultdict(list)
        for record, item in zip(part.records, part.item_ids, strict=True):
            if record.verdict is not None or file.kind == FileKind.VERDICTS:
                by_grader[record.grader or usual or DEFAULT_GRADER].append((record, item))
        for name, given_on in by_grader.items():
            judgments.store_verdicts(project, name, given_on, levels, ledger)
        graders |= dict.fromkeys(by_grader)
        # Each time that these tables may have doubled, or the next parts' queries are planned for short ones.
        if file.items.is_packed and number.bit_count() == 1:
            bulk.refresh_statistics(Conversation, Response, Item, Rater, Judgment)
    summary.stored_in += [f"grader {name.removesuffix('@1')}" for name in graders]


def _with_items(project: Project, file: Contents, run_name: str | None, ledger: Ledger) -> Iterator[items.Part]:
    if file.kind in (FileKind.EVAL, FileKind.RESULTS):
        return items.of_responses(project, file)
    # Rows that say in full what they are about, as exported ones do, need nothing imported before them.
    if file.kind in OF_LABELS or all(record.prompt_id and record.occurrence is not None for record in file.items):
        return items.find_or_create(project, file, run_name, ledger)
    return items.find(project, file, run_name)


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
        warning += f" Not read: {records.storable(first_few(file.unread))}."
    return file, Summary(file.name, file.kind, warning=warning)
