"""Which of a run's labelled responses are a random sample of it, and what stands in the way of the others.

A study is given out in random order, so any start of it is a random sample. Cases that were passed over spoil that,
since they may be the hard ones.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from itertools import accumulate, chain
from typing import NamedTuple

from django.db.models import Q

from reviews import judgments
from reviews.core import bulk
from reviews.models import Assignment, Case, Purpose, Run, Study
from reviews.studies import candidates, stalls

# Only a start that is at least this complete is used.
MIN_COMPLETE = 0.9


class Cause(Enum):
    NO_PHYSICIAN = "No physician is left who could be given it"
    CANNOT_JUDGE = "Most of its criteria were answered “Can't judge”"
    CLOSED = "Its study is closed"
    WAITING = "It is waiting for a physician"


class Audience(NamedTuple):
    """What decides who may be given a response. Either may be unknown, and then it is empty."""

    language: str
    specialty: str


class Unlabelled(NamedTuple):
    response_id: int
    study: Study
    cause: Cause


@dataclass(frozen=True)
class Draw:
    sampled: set[int]
    # By group, the responses that studies pass over for want of a physician. A score says nothing of them.
    out_of_reach: dict[Audience, list[int]]
    # Nor of these, which every physician had been given before a study of the score opened.
    used_up: set[int]
    # Labelled responses that are not in the sample, and the cases that are why or that could not be judged.
    held_up: int
    blocking: list[Unlabelled]


def of(run: Run, responses: set[int], labelled: set[int]) -> Draw:
    """Among `responses`, of which `labelled` have enough labels."""
    used_up = _used_up(run) & responses
    responses = responses - used_up
    orders = {study: _order(study, run, responses) for study in judgments.uniform_studies(run.project).order_by("pk")}
    lacking = _lacking_physicians(run, orders.values(), labelled)
    out_of_reach = {group: own for group, own in _by_audience(responses).items() if group in lacking} if lacking else {}
    passed_over = set(chain(*out_of_reach.values()))

    sampled: set[int] = set()
    given: set[int] = set()
    blocking: dict[int, Unlabelled] = {}
    for study, whole_order in orders.items():
        order = [response for response in whole_order if response not in passed_over]
        start, reached = _usable_start(order, labelled), _reached(order, labelled)
        sampled |= labelled.intersection(start)
        given |= labelled.intersection(order)
        in_the_way = set(reached) if len(start) < len(reached) else set()
        for response, cause in _causes(study, run, set(order) - labelled, in_the_way).items():
            blocking[response] = Unlabelled(response, study, cause)
    held_up = len(given - sampled)
    return Draw(sampled, out_of_reach, used_up, held_up, list(blocking.values()))


def _used_up(run: Run) -> set[int]:
    cases = Case.objects.filter(
        study__in=judgments.uniform_studies(run.project), purpose=Purpose.GRADING, response__run=run
    )
    unasked = bulk.ids_of(cases.filter(slots=0), "response")
    return unasked - bulk.ids_of(cases.filter(slots__gt=0, response__among=unasked), "response")


def _order(study: Study, run: Run, responses: set[int]) -> list[int]:
    cases = Case.objects.filter(study=study, purpose=Purpose.GRADING, response__run=run).order_by("position")
    return [response for response in cases.values_list("response", flat=True) if response in responses]


def _reached(order: list[int], labelled: set[int]) -> list[int]:
    """Up to the last that is labelled."""
    end = max((n for n, response in enumerate(order, 1) if response in labelled), default=0)
    return order[:end]


def _usable_start(order: list[int], labelled: set[int]) -> list[int]:
    done = accumulate(response in labelled for response in order)
    ends = [n for n, count in enumerate(done, 1) if count >= MIN_COMPLETE * n and order[n - 1] in labelled]
    return order[: max(ends, default=0)]


def _by_audience(responses: set[int]) -> dict[Audience, list[int]]:
    groups = defaultdict(list)
    for one in candidates.describe(list(responses)):
        groups[Audience(one.language, one.specialty)].append(one.response_id)
    return groups


def _lacking_physicians(run: Run, orders: Iterable[list[int]], labelled: set[int]) -> set[Audience]:
    """The groups that have been passed over, and that no physician can be given."""
    physicians = list(run.project.members.filter(grades=True, is_active=True))
    reached = _by_audience({response for order in orders for response in _reached(order, labelled)})
    passed_over = (group for group, own in reached.items() if len(labelled.intersection(own)) < MIN_COMPLETE * len(own))
    return {group for group in passed_over if not any(member.covers(*group) for member in physicians)}


def _causes(study: Study, run: Run, unlabelled: set[int], in_the_way: set[int]) -> dict[int, Cause]:
    """Of the unlabelled responses that are in the way, or that could not be judged."""
    if not unlabelled:
        return {}
    unfilled = stalls.unfilled(study) if study.is_open and in_the_way else Counter()
    held = set(study.cases.filter(assignments__state=Assignment.State.OPEN).values_list("pk", flat=True))
    has_physicians = run.project.members.filter(grades=True, is_active=True).exists()
    causes = {}
    cases = study.cases.filter(Q(open_slots=0) | Q(response__among=in_the_way), response__run=run).order_by("position")
    for case, response, slots in cases.values_list("pk", "response", "open_slots"):
        if response not in unlabelled:
            continue
        if not slots and case not in held:
            causes[response] = Cause.CANNOT_JUDGE
        elif response not in in_the_way:
            continue
        elif not study.is_open:
            causes[response] = Cause.CLOSED
        elif has_physicians and case not in held and unfilled[case] == slots:
            causes[response] = Cause.NO_PHYSICIAN
        else:
            causes[response] = Cause.WAITING
    return causes
