from collections.abc import Collection
from pathlib import Path
from typing import cast

from django.db.models import Count, Q, QuerySet

from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.core.records import ResponseRecord, RubricRecord
from reviews.datasets import checklists, names, responses, versions
from reviews.datasets.ledger import Ledger
from reviews.datasets.rubrics import EMPTY, rubric_ids
from reviews.exchange.files.contents import Contents
from reviews.exchange.files.kinds import FileKind
from reviews.models import Benchmark, Dataset, Entry, Project, Rubric, Withdrawal

DEFAULT_DATASET, PROFESSIONAL_DATASET = "main", "healthbench-professional"


def choose_dataset(project: Project, file: Contents, name: str | None, run_name: str | None, ledger: Ledger) -> Dataset:
    """The named dataset; else the run's; else the one that an export names or a run's file fits; else `main`."""
    run = project.runs.filter(name=run_name).first() if run_name else None
    if not name and run and run.dataset and (not file.exported("dataset") or _fits(run.dataset, file)):
        return run.dataset
    if not name and (exact := file.exported("dataset")):
        name, _, version = exact.partition("@")
        if not project.datasets.filter(name=name, version=version).exists():
            made = {"version": int(version), "length_penalty": file.exported("penalty"), "source_id": ledger.source}
            return project.datasets.create(name=names.new(project.datasets.all(), name, "dataset"), **made)
    if not name and file.kind != FileKind.EVAL:
        # Of each dataset, the newest version that fits.
        fitting = list({d.name: d for d in project.datasets.listed().order_by("pk") if _fits(d, file)}.values())
        if main := next((dataset for dataset in fitting if dataset.name == DEFAULT_DATASET), None):
            return main
        if len(fitting) > 1:
            choices = ", ".join(map(str, fitting))
            raise UserError(f"{file.name} fits several datasets. Say which: {choices}.", about="dataset")
        if fitting or (not file.rubrics and project.datasets.listed().count() == 1):
            return fitting[0] if fitting else project.datasets.listed().get()
    is_professional = {record.benchmark for record in file.rubrics.values()} == {Benchmark.PROFESSIONAL}
    name = name or (PROFESSIONAL_DATASET if is_professional else DEFAULT_DATASET)
    if file.rubrics and "@" not in name and not project.datasets.filter(name=name.strip()).exists():
        return versions.to_add_to(project, name, ledger.source)
    if not project.datasets.exists():
        raise UserError(f"{file.name} holds responses. Import their conversations and rubrics first.")
    newest = names.dataset(project, name.strip())
    names.check_listed(project.datasets.all(), newest.name, "dataset")
    # A file that was made before the rubrics were edited belongs to the version that it was made from.
    series = list(project.datasets.filter(name=name.strip()).order_by("-version"))
    return next((one for one in series if _fits(one, file)), newest) if len(series) > 1 else newest


def for_checklist(project: Project, name: str | None, ledger: Ledger) -> Dataset:
    """The named one, which may be new; else the only one, or the only one that has no criteria yet."""
    if name and "@" not in name and not project.datasets.filter(name=name.strip()).exists():
        return versions.to_add_to(project, name, ledger.source)
    if not (name or project.datasets.listed().exists()):
        return versions.to_add_to(project, DEFAULT_DATASET, ledger.source)
    bare = None if name else checklists.first_without_criteria(project)
    dataset = bare or names.dataset(project, name and name.strip())
    names.check_listed(project.datasets.all(), dataset.name, "dataset")
    return dataset


def for_answers(project: Project, file: Contents, name: str | None, ledger: Ledger) -> Dataset:
    """The named one; else that of its runs; else one that has its conversations; else one without rubrics."""
    runs = project.runs.filter(name__in={record.run for record in file.responses}).exclude(dataset=None)
    if run := runs.filter(**({"dataset__name": name.strip()} if name else {})).first():
        return cast(Dataset, run.dataset)
    if name:
        return for_checklist(project, name, ledger)
    is_its = Q(entries__conversation__prompt_id__among=file.conversations)
    counts = project.datasets.listed().filter(is_its).annotate(shared=Count("entries")).order_by("pk")
    most = max((one.shared for one in counts), default=0)
    fitting = names.newest(one for one in counts if one.shared == most)
    if len(fitting) > 1 and not any(one.name == DEFAULT_DATASET for one in fitting):
        choices = ", ".join(map(str, fitting))
        raise UserError(f"{file.name} fits several datasets. Say which: {choices}.", about="dataset")
    if fitting:
        return min(fitting, key=lambda one: one.name != DEFAULT_DATASET)
    # A benchmark is comparable with published figures only as it came.
    has_rubrics = Entry.objects.filter(
        dataset__project=project, dataset__name=DEFAULT_DATASET, rubric__has_positive=True
    )
    return for_checklist(project, name_after(file.name) if has_rubrics.exists() else DEFAULT_DATASET, ledger)


def name_after(file_name: str) -> str:
    return Path(file_name.removesuffix(".gz")).stem.removesuffix("_allresults").replace("@", "-")[:100].strip() or "run"


def _fits(dataset: Dataset, file: Contents) -> bool:
    rubrics = dict(dataset.entries.values_list("conversation__prompt_id", "rubric__digest"))
    return all(response.prompt_id in rubrics for response in file.responses) and all(
        rubrics.get(prompt_id) == record.digest() for prompt_id, record in file.rubrics.items()
    )


def store(
    dataset: Dataset, records: Collection[RubricRecord], conversation_ids: dict[str, int], ledger: Ledger
) -> Dataset:
    """Returns the version that has them: a published one gains nothing, so new ones go to the next."""
    check_not_set_aside(dataset, records)
    withdrawn = _withdrawals(dataset)
    entered = dict(withdrawn.values_list("conversation", "rubric__digest"))  # which a file does not bring back
    entered |= dict(dataset.entries.values_list("conversation", "rubric__digest"))
    new: dict[tuple[int, str], RubricRecord] = {}
    for record in records:
        conversation, rubric_digest = conversation_ids[record.prompt_id], record.digest()
        if conversation not in entered or (entered[conversation] == EMPTY and record.lines):
            new[conversation, rubric_digest] = record
        elif entered[conversation] != rubric_digest and record.lines:
            raise record.place.refuse(
                f"the dataset “{dataset}” has another rubric for prompt_id “{record.prompt_id}”. "
                "To keep both, name another dataset for this file.",
                about="dataset",
            )

    if new and dataset.published:
        return store(
            versions.to_add_to(dataset.project, dataset.name, ledger.source), records, conversation_ids, ledger
        )
    held = dataset.entries.filter(conversation__among=[conversation_ids[record.prompt_id] for record in records])
    ledger.repeats |= bulk.ids_of(held.distinct(), "source")
    ids = rubric_ids(dataset.project, new)
    rubric_of = {key[0]: ids[key] for key in new}
    bare = list(dataset.entries.filter(conversation__among=rubric_of))
    for entry in bare:
        ledger.change(entry, entry.conversation_id, rubric_id=rubric_of[entry.conversation_id])
    responses.complete(dataset, ledger, [entry.conversation_id for entry in bare])
    rows = ((dataset.pk, pk, rubric, ledger.source) for pk, rubric in rubric_of.items() if pk not in entered)
    bulk.insert(Entry, ["dataset_id", "conversation_id", "rubric_id", "source_id"], rows)
    ledger.added["rubric"] += sum(bool(record.lines) for record in new.values())
    for benchmark in Benchmark:  # a run's file has no canary, and may have brought these rubrics first
        theirs = [conversation_ids[record.prompt_id] for record in records if record.benchmark == benchmark]
        entries = dataset.entries.filter(conversation__among=theirs)
        unmarked = Rubric.objects.filter(pk__in=entries.values("rubric"), benchmark="")
        ledger.change_all(unmarked, "conversation", benchmark=benchmark.value)
    return dataset


def check_not_set_aside(dataset: Dataset, records: Collection[RubricRecord | ResponseRecord]) -> None:
    """What is added for such a conversation would be given to no physician."""
    aside = set(_withdrawals(dataset).exclude(set_aside=None).values_list("conversation__prompt_id", flat=True))
    if record := next((record for record in records if record.prompt_id in aside), None):
        raise record.place.refuse(
            f"“{record.prompt_id}” left the dataset “{dataset.name}” when its import was set aside. "
            "Take that back, or name another dataset.",
            about="dataset",
        )


def _withdrawals(dataset: Dataset) -> QuerySet[Withdrawal]:
    return Withdrawal.objects.filter(dataset__project=dataset.project_id, dataset__name=dataset.name)
