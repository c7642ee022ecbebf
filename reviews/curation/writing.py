"""Physicians' own responses: those that were published with the dataset, and those written here."""

import random
from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from reviews.core.errors import UserError
from reviews.core.records import Place, ResponseRecord, default_completion_id
from reviews.datasets import conversations, names
from reviews.datasets.ledger import Ledger
from reviews.datasets.responses import NewResponse, add
from reviews.exchange.importing import responses
from reviews.models import Assignment, CurationTask, Dataset, IdealAnswer, Membership, Response, Run, User
from reviews.people import audit

KIND = "write"
MAX_SHOWN = 4


@transaction.atomic
def import_published(dataset: Dataset, *, actor: User | None = None) -> list[Run]:
    """A run for each group of physicians, and one for the model responses that the group was shown."""
    dataset.project.bump_revision()
    written: dict[str, list[ResponseRecord]] = defaultdict(list)
    shown: dict[str, list[ResponseRecord]] = defaultdict(list)
    ideals = IdealAnswer.objects.filter(conversation__entries__dataset=dataset).order_by("conversation")
    for prompt_id, data in ideals.values_list("conversation__prompt_id", "data").iterator(500):
        if isinstance(text := data.get("ideal_completion"), str) and text.strip():
            group = str(data.get("ideal_completions_group") or "ungrouped")[:30]
            written[group].append(_record(prompt_id, text))
            references = data.get("ideal_completions_ref_completions")
            if isinstance(references, list):
                shown[group] += [_record(prompt_id, one) for one in references if isinstance(one, str)]
    if not written:
        raise UserError(f"The dataset “{dataset}” came without physician-written responses.")

    def store(name: str, records: list[ResponseRecord]) -> Run:
        name = f"{name} ({dataset})".replace("@", " v")[:100].strip()
        return responses.store(dataset, name, records, Ledger(), is_named=True)

    runs = []
    for group in sorted(written):
        sources = [store(f"Shown to {group}", shown[group])] if shown[group] else []
        run = store(f"Physicians, {group}", written[group])
        Run.objects.filter(pk=run.pk).update(by_physicians=True)
        run.started_from.set(sources)
        runs += [run, *sources]
    audit.record(dataset.project, actor, f"Made runs of the published responses to {dataset}")
    return runs


@transaction.atomic
def ask(dataset: Dataset, name: str, count: int, sources: Sequence[Run], *, actor: User | None = None) -> Run:
    """Ask physicians to answer a random `count` of the conversations, starting from `sources` if any."""
    project = dataset.project
    project.bump_revision()
    if project.runs.filter(name=name.strip()).exists():
        raise UserError(f"There is already a run named “{name}”.")
    if any(source.dataset != dataset for source in sources):
        raise UserError(f"Physicians can start only from runs on “{dataset}”.")
    entries = dataset.entries.all()
    for source in sources:
        entries = entries.filter(conversation__in=source.responses.values("conversation"))
    ids = list(entries.values_list("pk", flat=True))
    if len(ids) < count:
        raise UserError(f"Only {len(ids):,} conversations fit, fewer than {count:,}.")
    run = project.runs.create(name=names.new(project.runs.all(), name, "run"), dataset=dataset, by_physicians=True)
    run.started_from.set(sources)
    for entry in entries.filter(pk__in=random.sample(ids, count)).select_related("conversation").order_by("?"):
        offered = list(
            Response.objects.filter(run__in=sources, conversation=entry.conversation).values_list("pk", flat=True)
        )
        shown = random.sample(offered, min(len(offered), MAX_SHOWN))
        conversations.add_task(KIND, entry.conversation, run=run.pk, rubric=entry.rubric_id, shown=shown)
    audit.record(project, actor, f"Asked physicians to write the run “{run}”")
    return run


def submit(task: CurationTask, writer: Membership, text: str) -> dict[str, bool]:
    """Returns what the baselines' report must know of it."""
    conversation = task.conversation
    new = NewResponse(_record(conversation.prompt_id, text), 0, conversation.pk, task.params["rubric"])
    ids = add(Run.objects.get(pk=task.params["run"]), [new])
    Response.objects.filter(pk__in=ids).update(author=writer.rater_id)
    graded = Assignment.objects.filter(rater=writer.rater_id, response__conversation=conversation)
    return {"had_graded": graded.exists()}


def tasks_of(run: Run) -> QuerySet[CurationTask]:
    return run.project.tasks.filter(kind=KIND, params__run=run.pk)


def _record(prompt_id: str, text: str) -> ResponseRecord:
    return ResponseRecord(Place(prompt_id, "response", 1), prompt_id, default_completion_id(prompt_id, text), text)
