"""Taking a run to a later version of its dataset. The old run, and its scores, stay as they are."""

from collections import defaultdict

from django.db import transaction

from reviews import judgments
from reviews.core import bulk, disk
from reviews.core.errors import UserError
from reviews.core.records import Place, ResponseRecord
from reviews.core.turns import in_turns
from reviews.datasets import conversations, detached, responses, versions
from reviews.exchange import undoing
from reviews.models import Dataset, Exposure, Item, Judgment, Response, Run, User
from reviews.people import audit


def carry(run: Run, dataset: Dataset, *, actor: User | None = None) -> Run:
    """A copy of the run on `dataset`, with every verdict on a text that has not changed. Labels stay behind."""
    carrying = _Carrying(run, dataset)
    try:
        for ids in in_turns(carrying.response_ids, detached.RESPONSES_A_TURN):
            with disk.sparing_reserve():
                carrying.copy_some(ids)
        return carrying.finish(actor)
    except Exception:
        detached.discard(detached.of(run.project).filter(pk=carrying.copy.pk))
        undoing.clear_away(run.project)
        raise


class _Carrying:
    """The copy is made in many transactions, and joins the project in the last."""

    def __init__(self, run: Run, dataset: Dataset) -> None:
        self.run, self.dataset, self.project = run, dataset, run.project
        with bulk.snapshot():
            self.revision = Run.objects.values_list("revision", flat=True).get(pk=run.pk)
            self.fingerprint = versions.fingerprint(dataset)
            self.rubric_of = dict(dataset.entries.values_list("conversation", "rubric"))
            answers = run.responses.filter(conversation__among=self.rubric_of).exclude(text=None)
            self.response_ids = sorted(bulk.ids_of(answers))
            name = self._checked_name()
        self.copy = Run.objects.create(name=name, dataset=dataset)
        # The copies' ids, by the originals'.
        self.twins: dict[int, int] = {}

    @transaction.atomic
    def copy_some(self, response_ids: list[int]) -> None:
        self.project.lock()
        self._check_unchanged()
        originals = list(Response.objects.filter(pk__among=response_ids).order_by("pk"))
        twins = _copy_responses(originals, self.copy, self.rubric_of)
        _copy_verdicts(self.run, twins)
        _copy_exposures(twins)
        self.twins |= twins

    @transaction.atomic
    def finish(self, actor: User | None) -> Run:
        run, project = self.run, self.project
        project.bump_revision()
        self._check_unchanged()
        if versions.fingerprint(self.dataset) != self.fingerprint:
            raise UserError(f"“{self.dataset}” changed meanwhile, so nothing was carried. Try again.")
        run.refresh_from_db()
        details = {field: getattr(run, field) for field in ("family", "released", "price", "by_physicians")}
        copy = detached.of(project).filter(pk=self.copy.pk, is_archived=False)
        if not copy.update(project=project, name=self._checked_name(), carried_from=run, **details):
            raise self._interrupted()
        _copy_exposures(self.twins)
        audit.record(project, actor, f"Carried the run “{run}” to {self.dataset.exact}")
        return project.runs.get(pk=self.copy.pk)

    def _checked_name(self) -> str:
        """The copy's, unless the run cannot be carried."""
        run, dataset, project = self.run, self.dataset, self.project
        if not run.dataset or run.dataset.name != dataset.name or run.dataset.version >= dataset.version:
            raise UserError(f"“{dataset}” is not a later version of the dataset of “{run}”.")
        if earlier := project.runs.filter(carried_from=run).first():
            raise UserError(f"“{run}” has been carried already. Carry its copy, “{earlier}”.")
        withheld = dataset.entries.filter(conversation__in=conversations.withheld(project))
        if run.responses.filter(conversation__among=bulk.ids_of(withheld, "conversation")).exists():
            raise UserError("One of its conversations is withheld for patient details. Erase or release that first.")
        name = f"{run.name.removesuffix(f' (v{run.dataset.version})')[:90]} (v{dataset.version})"
        if project.runs.filter(name=name).exists():
            raise UserError(f"There is already a run named “{name}”.")
        return name

    def _check_unchanged(self) -> None:
        if not self.project.runs.filter(pk=self.run.pk, revision=self.revision).exists():
            raise UserError(
                f"“{self.run}” changed meanwhile, so nothing was carried. Try again, once no job is at work on it."
            )
        if not Run.objects.filter(pk=self.copy.pk, is_archived=False).exists():
            raise self._interrupted()

    def _interrupted(self) -> UserError:
        return UserError(f"Carrying “{self.run}” was interrupted, so nothing was carried. Try again.")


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
    copied = set(Exposure.objects.filter(response__among=twins.values()).values_list("rater", "response"))
    rows = [(rater, twins[pk], route) for rater, pk, route in seen if (rater, twins[pk]) not in copied]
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
