"""Disputed items, and sending them to a physician who had no part in them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from enum import Enum

from django.db import transaction
from django.db.models import QuerySet

from reviews import judgments
from reviews.core import bulk, scales
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.datasets import responses, rubrics
from reviews.judgments import graders
from reviews.models import Case, Item, Judgment, Mode, Outcome, Project, Purpose, Study, User
from reviews.people import audit
from reviews.studies import candidates, leases, routing


class Dispute(Enum):
    PHYSICIANS = "Physicians disagree with each other"
    GRADERS = "Graders agree with each other, against the physicians"
    TIE = "A panel's vote is tied"


def disputes(project: Project, response_id: int | None = None) -> dict[int, Dispute]:
    """By item id, the disputes on readable responses that are neither decided nor in the queue."""
    found = _disputed(project, response_id)
    return {item: found[item] for item in _sendable(project, found.keys(), response_id)}


def _disputed(project: Project, response_id: int | None) -> dict[int, Dispute]:
    def outcomes(queries: Iterable[QuerySet[Judgment]]) -> dict[int, list[int]]:
        found = defaultdict(list)
        for query in queries:
            scope = query.filter(item__response=response_id) if response_id else query
            for item, outcome in scope.values_list("item", "outcome"):
                found[item].append(outcome)
        return found

    labels = outcomes(judgments.counting_labels(project))
    verdicts = outcomes(map(judgments.verdicts, graders.independent(project)))
    found = dict.fromkeys(outcomes([judgments.ties(project)]), Dispute.TIE)
    on_scales = rubrics.scales_of(project)
    items = Item.objects.filter(criterion__among=on_scales, **({"response": response_id} if response_id else {}))
    criterion_of = dict(items.values_list("pk", "criterion"))
    for item, given in labels.items():
        votes, scale = verdicts.get(item, []), on_scales.get(criterion_of.get(item, 0), scales.YES_NO)
        if scale.disagree(min(given), max(given)):
            found[item] = Dispute.PHYSICIANS
        elif len(votes) > 1 and max(min(votes) - max(given), min(given) - max(votes)) > scale.tolerance:
            found[item] = Dispute.GRADERS
    return found


def _sendable(project: Project, item_ids: Set[int], response_id: int | None = None) -> list[int]:
    """Those that are neither decided nor in the queue, and whose response may be shown."""
    cases = _cases(project).filter(response=response_id) if response_id else _cases(project)
    items = Item.objects.filter(pk__among=item_ids - _dealt_with(project, cases))
    return list(items.exclude(responses.is_retired()).values_list("pk", flat=True))


def _dealt_with(project: Project, cases: QuerySet[Case]) -> set[int]:
    """“Can't judge” decides nothing, so such an item can be sent again."""
    answered = judgments.submitted(project, Purpose.ADJUDICATION).values("case")
    waiting = cases.exclude(pk__in=answered).values_list("item_ids", flat=True)
    decided = judgments.adjudications(project).filter(assignment__case__in=cases)
    return {item for ids in waiting for item in ids or ()} | bulk.ids_of(decided, "item")


def undecided(project: Project) -> list[int]:
    """The items that an adjudicator could not judge, and that have not been sent again."""
    answers = judgments.final_answers(judgments.submitted(project, Purpose.ADJUDICATION), independent=False)
    unsure = bulk.ids_of(answers.filter(outcome=Outcome.CANNOT_JUDGE), "item")
    return _sendable(project, unsure) if unsure else []


@transaction.atomic
def send_undecided(project: Project, *, actor: User) -> int:
    project.bump_revision()
    if items := undecided(project):
        _enqueue(project, sorted(items), is_picked=True)
        audit.record(project, actor, f"Sent {counted(len(items), 'undecided item')} to adjudication again")
    return len(items)


def awaiting_graders(project: Project) -> int:
    """How many sent responses wait until a study has given them all their physicians."""
    return _cases(project).filter(routing.awaits_graders(), open_slots__gt=0).count()


def is_still_disputed(case: Case) -> bool:
    """Asked just before it is shown. If its physicians have since come to agree, it leaves the queue."""
    _drop_settled(case.study.project, Case.objects.filter(pk=case.pk), case.response_id)
    case.refresh_from_db(fields=["item_ids"])
    return bool(case.item_ids)


@transaction.atomic
def drop_settled(project: Project, response_id: int | None = None) -> None:
    """So that counts of what waits are right too. A case that someone holds is left until they next load it."""
    waiting = _cases(project).filter(open_slots__gt=0)
    _drop_settled(project, waiting.filter(response=response_id) if response_id else waiting, response_id)


def _drop_settled(project: Project, cases: QuerySet[Case], response_id: int | None) -> None:
    unbegun = cases.filter(is_picked=False).exclude(assignments__judgments__isnull=False)
    asked = dict(unbegun.values_list("pk", "item_ids"))
    disputed = _disputed(project, response_id) if asked else {}
    for pk, item_ids in asked.items():
        if (left := [item for item in item_ids or () if item in disputed]) != item_ids:
            case = Case.objects.filter(pk=pk)
            case.update(item_ids=left, slots=1 if left else 0)
            leases.recount(case)


@transaction.atomic
def send(project: Project, kinds: Collection[Dispute], *, limit: int | None = None, actor: User | None = None) -> int:
    """Put disputes in the physicians' queue, a case for each response, and return how many."""
    project.bump_revision()
    items = sorted(item for item, kind in disputes(project).items() if kind in kinds)[:limit]
    if items:
        _enqueue(project, items)
        audit.record(project, actor, f"Sent {counted(len(items), 'disputed item')} to adjudication")
    return len(items)


@transaction.atomic
def send_picked(project: Project, item_ids: Collection[int], *, actor: User) -> int:
    project.bump_revision()
    own = Item.objects.filter(pk__among=item_ids, response__run__project=project)
    items = sorted(_sendable(project, set(own.values_list("pk", flat=True))))
    if not items:
        raise UserError("Nothing was sent: each ticked item has been sent before, or its response's text is not here.")
    _enqueue(project, items, is_picked=True)
    audit.record(project, actor, f"Sent {counted(len(items), 'ticked item')} to adjudication")
    return len(items)


def send_response(project: Project, response_id: int) -> None:
    """For a study that adjudicates at once. Most responses have no dispute, and then nobody is made to wait."""
    if disputes(project, response_id):
        with transaction.atomic():
            project.bump_revision()
            _enqueue(project, sorted(disputes(project, response_id)))


def _enqueue(project: Project, items: list[int], *, is_picked: bool = False) -> None:
    by_response = defaultdict(list)
    for response, item in Item.objects.filter(pk__among=items).values_list("response", "pk"):
        by_response[response].append(item)
    study, _ = project.studies.update_or_create(
        selection=Study.Selection.DISPUTES,
        defaults={"is_open": True, "is_archived": False},
        create_defaults={"name": "Adjudication", "mode": Mode.BLIND, "per_response": 1},
    )
    candidates.add_cases(study, candidates.describe(list(by_response)), by_response, is_picked=is_picked)


def _cases(project: Project) -> QuerySet[Case]:
    return Case.objects.filter(study__project=project, study__selection=Study.Selection.DISPUTES)
