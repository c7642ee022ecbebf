"""Taking a run to a later version of its dataset. The old run, and its scores, stay as they are."""

from collections import defaultdict

from django.db import transaction

from reviews import judgments
from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.core.records import Place, ResponseRecord
from reviews.datasets import conversations, responses
from reviews.models import Dataset, Exposure, Item, Judgment, Response, Run, User
from reviews.people import audit


@transaction.atomic
def carry(run: Run, dataset: Dataset, *, actor: User | None = None) -> Run:
    """A copy of the run on `dataset`, with every verdict on a text that has not changed. Labels stay behind."""
    project = run.project
    project.bump_revision()
    if not run.dataset or run.dataset.name != dataset.name or run.dataset.version >= dataset.version:
        raise UserError(f"“{dataset}” is not a later version of the dataset of “{run}”.")
    if earlier := project.runs.filter(carried_from=run).first():
        raise UserError(f"“{run}” has been carried already. Carry its copy, “{earlier}”.")
    if run.responses.filter(
        conversation__in=conversations.withheld(project), conversation__entries__dataset=dataset
    ).exists():
        raise UserError("One of its conversations is withheld for patient details. Erase or release that first.")
    name = f"{run.name.removesuffix(f' (v{run.dataset.version})')[:90]} (v{dataset.version})"
    if project.runs.filter(name=name).exists():
        raise UserError(f"There is already a run named “{name}”.")
    details = {field: getattr(run, field) for field in ("family", "released", "price", "by_physicians")}
    copy = project.runs.create(name=name, dataset=dataset, carried_from=run, **details)
    rubric_of = dict(dataset.entries.values_list("conversation", "rubric"))
    answers = run.responses.filter(conversation__entries__dataset=dataset).exclude(text=None)
    for chunk in bulk.chunks(answers.order_by("pk").iterator(1000), 1000):
        twins = _copy_responses(chunk, copy, rubric_of)
        _copy_verdicts(run, twins)
        _copy_exposures(twins)
    audit.record(project, actor, f"Carried the run “{run}” to {dataset.exact}")
    return project.runs.get(pk=copy.pk)


def _copy_responses(originals: list[Response], run: Run, rubric_of: dict[int, int]) -> dict[int, int]:
    """The copies' ids, by the originals'."""
    new = []
    for old in originals:
        place = Place(run.name, "response", old.pk)
        record = ResponseRecord(place, "", old.completion_id, old.text or "", old.preamble, old.usage)
        new.append(responses.NewResponse(record, old.occurrence, old.conversation_id, rubric_of[old.conversation_id]))
    twins = dict(zip((old.pk for old in originals), responses.add(run, new), strict=True))
    written = [Response(pk=twins[old.pk], author_id=old.author_id) for old in originals if old.author_id]
    Response.objects.bulk_update(written, ["author"])
    return twins


def _copy_exposures(twins: dict[int, int]) -> None:
    """Whoever has seen judgments on a response has seen them on its copy too."""
    seen = Exposure.objects.filter(response__among=twins).values_list("rater", "response", "route")
    rows = [(rater, twins[pk], route) for rater, pk, route in seen]
    bulk.insert(Exposure, ["rater_id", "response_id", "route"], rows)


def _copy_verdicts(run: Run, twins: dict[int, int]) -> None:
    fields = "response", "criterion", "occurrence", "pk"
    new = {row[:3]: row[3] for row in Item.objects.filter(response__among=twins.values()).values_list(*fields)}
    old = Item.objects.filter(response__among=twins).values_list(*fields)
    items = {pk: new[key] for response, *rest, pk in old if (key := (twins[response], *rest)) in new}
    given: dict[int, dict[int, tuple[int, str]]] = defaultdict(dict)
    verdicts = Judgment.objects.filter(rater__in=run.project.raters.graders(), assignment=None, item__among=items)
    for grader, item, outcome, note in verdicts.values_list("rater", "item", "outcome", "note"):
        given[grader][items[item]] = outcome, note
    judgments.add_verdicts(given)
