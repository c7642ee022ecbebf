"""Disputed items, and sending them to a physician who had no part in them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from enum import Enum
from functools import partial

from django.db import transaction
from django.db.models import Q, QuerySet

from reviews import judgments
from reviews.core import bulk, scales
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.core.turns import in_turns
from reviews.datasets import responses, rubrics
from reviews.datasets.reading_first import after_reading
from reviews.judgments import graders
from reviews.models import Case, Item, Judgment, Mode, Outcome, Project, Purpose, Study, User
from reviews.people import audit
from reviews.studies import candidates, leases, routing

CASES_A_TURN = 50


class Dispute(Enum):
    PHYSICIANS = "Physicians disagree with each other"
    GRADERS = "Graders agree with each other, against the physicians"
    TIE = "A panel's vote is tied"


def disputes(project: Project, response_id: int | None = None) -> dict[int, Dispute]:
    """By item id, the disputes on readable responses that are neither decided nor in the queue."""
    found = _disputed(project, [response_id] if response_id else None)
    return {item: found[item] for item in _sendable(project, found.keys(), response_id)}


def _disputed(project: Project, response_ids: Collection[int] | None) -> dict[int, Dispute]:
    """On these responses, or on all. Verdicts are read only where physicians have agreed."""
    on_them = Q() if response_ids is None else Q(item__response__among=response_ids)
    labels = _outcomes(query.filter(on_them) for query in judgments.counting_labels(project))
    found = dict.fromkeys(bulk.ids_of(judgments.ties(project).filter(on_them), "item"), Dispute.TIE)
    on_scales = rubrics.scales_of(project)
    scaled = Item.objects.filter(pk__among=labels, criterion__among=on_scales).values_list("pk", "criterion")
    scale_of = defaultdict(lambda: scales.YES_NO, {item: on_scales[criterion] for item, criterion in scaled})
    divided = {item for item, given in labels.items() if scale_of[item].disagree(min(given), max(given))}
    for item, votes in _votes(project, labels.keys() - divided).items():
        given = labels[item]
        if len(votes) > 1 and max(min(votes) - max(given), min(given) - max(votes)) > scale_of[item].tolerance:
            found[item] = Dispute.GRADERS
    return found | dict.fromkeys(divided, Dispute.PHYSICIANS)


def _votes(project: Project, item_ids: Set[int]) -> dict[int, list[int]]:
    """The verdicts of independent graders, if there are enough of those to agree with each other."""
    voters = graders.independent(project) if item_ids else []
    if len(voters) < 2:
        return {}
    return _outcomes(judgments.verdicts(grader).filter(item__among=item_ids) for grader in voters)


def _outcomes(queries: Iterable[QuerySet[Judgment]]) -> dict[int, list[int]]:
    found = defaultdict(list)
    for query in queries:
        items, outcomes = bulk.integer_columns(query, "item", "outcome").tolist()
        for item, outcome in zip(items, outcomes, strict=True):
            found[item].append(outcome)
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
    _drop_settled(case.study.project, Case.objects.filter(pk=case.pk))
    case.refresh_from_db(fields=["item_ids"])
    return bool(case.item_ids)


def drop_settled(project: Project, response_id: int | None = None) -> None:
    """So that counts of what waits are right too. A case that someone holds is left until they next load it."""
    waiting = _cases(project).filter(open_slots__gt=0)
    outdated = _outdated(project, waiting.filter(response=response_id) if response_id else waiting)
    for ids in in_turns(outdated, CASES_A_TURN):
        with transaction.atomic():
            _drop_settled(project, waiting.filter(pk__among=ids))


def _drop_settled(project: Project, cases: QuerySet[Case]) -> None:
    for pk, left in _outdated(project, cases).items():
        case = Case.objects.filter(pk=pk)
        case.update(item_ids=left, slots=1 if left else 0)
        leases.recount(case)


def _outdated(project: Project, cases: QuerySet[Case]) -> dict[int, list[int]]:
    """By id, those that ask about an item that is no longer disputed, each with the items that still are."""
    unbegun = cases.filter(is_picked=False).exclude(assignments__judgments__isnull=False)
    asked = list(unbegun.values_list("pk", "response", "item_ids"))
    # For many responses it is quicker to read every label than to look up each one's.
    scope = {response for _, response, _ in asked} if len(asked) <= CASES_A_TURN else None
    disputed = _disputed(project, scope) if asked else {}
    outdated = {}
    for pk, _, item_ids in asked:
        if (left := [item for item in item_ids or () if item in disputed]) != item_ids:
            outdated[pk] = left
    return outdated


def send(project: Project, kinds: Collection[Dispute], *, limit: int | None = None, actor: User | None = None) -> int:
    """Put disputes in the physicians' queue, a case for each response, and return how many.

    One that a label settles at this very moment leaves the queue as any other does, before it is shown.
    """
    with after_reading(project, partial(disputes, project)) as found:
        items = sorted(item for item, kind in found.items() if kind in kinds)[:limit]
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
