"""Which responses a plan gets, and in what order."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from reviews import judgments
from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.models import IS_DECIDED, Criteria, Project, Response, StudyQuestion
from reviews.studies import stalls
from reviews.studies.candidates import Candidate, ids_of
from reviews.studies.fitting import asked, candidates, tests_tuned_grader, ungraded
from reviews.studies.plans import MAX_HELD, StudyPlan
from reviews.studies.pools import Pool, spread, stratified_sample


def nothing_fits(project: Project, plan: StudyPlan, found: Pool) -> UserError:
    """Why nothing could be drawn from its candidates."""
    if used_up(project, plan, found):
        return UserError(
            "The physicians have been given these responses before, and none is given one twice. Invite another."
        )
    if plan.question and plan.grader and ungraded(project, plan, found):
        return UserError(f"{plan.grader} has graded none of these responses. Have it grade them first.", about="grader")
    if tests_tuned_grader(project, plan) and candidates(project, replace(plan, grader="")):
        return UserError(f"The prompt of {plan.grader} was tuned, and none of these responses is in the test half.")
    if plan.extends_sample and candidates(project, replace(plan, extends_sample=False)):
        return UserError("Every response of this run has been labelled already, or is in a study that is open.")
    if plan.criteria != Criteria.ALL and candidates(project, replace(plan, criteria=Criteria.ALL, criterion=None)):
        return UserError("None of these responses has such criteria. Ask about others.", about="criteria")
    if candidates(project, replace(plan, criteria=Criteria.ALL, asks_ratings=True)):
        return UserError("These responses have no checklist to be graded on. Give them one under Data, Checklist.")
    return UserError("No response fits this study. Import responses, or loosen the choice.")


def pick(project: Project, completion_ids: Sequence[str]) -> list[int] | None:
    """For `StudyPlan.picked`: the responses with these ids, or None if no id is given."""
    responses = Response.objects.filter(run__project=project)
    found = list(responses.filter(completion_id__among=set(completion_ids)).values_list("pk", "completion_id"))
    if unknown := sorted(set(completion_ids) - {name for _, name in found}):
        raise UserError(f"No response of this project has the ID “{unknown[0]}”.")
    return sorted(pk for pk, _ in found) or None


def units(pool: Iterable[Candidate], plan: StudyPlan) -> dict[int, list[Candidate]]:
    """What is drawn together, by the id of its first response."""
    found = defaultdict(list)
    for candidate in pool:
        found[candidate.conversation_id if plan.by_question else candidate.response_id].append(candidate)
    return {together[0].response_id: together for together in found.values()}


def one_per_unit(pool: Pool, plan: StudyPlan) -> Pool:
    return pool.one_per_conversation() if plan.by_question else pool


def used_up(project: Project, plan: StudyPlan, found: Pool) -> set[int]:
    """The ids of the responses that each physician who fits has had already, for the questions that need every one."""
    if plan.question not in (StudyQuestion.BETTER, StudyQuestion.SCORE):
        return set()
    physicians, takers = list(stalls.able(project)), stalls.takers(project, found)
    untaken = (one for one in found if not takers[one.response_id])
    return {
        one.response_id for one in untaken if any(member.covers(one.language, one.specialty) for member in physicians)
    }


def _unusable(project: Project, plan: StudyPlan, found: Pool, spent: set[int]) -> set[int]:
    """A pair can do with a response that is used up, if it was labelled on all that is asked."""
    if plan.question != StudyQuestion.BETTER or not spent:
        return spent
    given = judgments.final_answers(judgments.counting_assignments(project).filter(response__among=spent))
    unlabelled = (
        asked(plan).filter(response__among=spent).exclude(pk__among=bulk.ids_of(given.filter(IS_DECIDED), "item"))
    )
    lost = bulk.ids_of(unlabelled, "response__conversation")
    return {one.response_id for one in found if one.conversation_id in lost}


def draw(project: Project, plan: StudyPlan, found: Pool, taken: Collection[int], spent: set[int]) -> list[Candidate]:
    """In the order in which they are to be given out. `taken` has the ids to pass over, and `spent` is `used_up`."""
    rng = random.Random(plan.seed)
    usable = found.without({*taken, *_unusable(project, plan, found, spent)})
    firsts = one_per_unit(usable, plan)
    if plan.sample and plan.sample > len(firsts):
        raise UserError(
            f"Only {len(firsts):,} {plan.unit}s fit, fewer than the sample of {plan.sample:,}.", about="sample"
        )
    if plan.question:
        order = spread(one_per_unit(found, plan), rng)
        drawn = _start_of(project, plan, order.only(firsts.response_ids))
    else:
        drawn = list(stratified_sample(firsts, plan.sample, rng) if plan.sample else firsts)
        # In random order, the finished part of an unfinished study is a fair sample of it.
        rng.shuffle(drawn)
    if not plan.by_question:
        return drawn
    chosen = {first.conversation_id for first in drawn}
    together = units(usable.where(lambda one: one.conversation_id in chosen), plan)
    pool = []
    for first in drawn:
        rng.shuffle(together[first.response_id])  # so that no run is always read first
        pool += together[first.response_id]
    return pool


def _start_of(project: Project, plan: StudyPlan, order: Pool) -> list[Candidate]:
    """As many as the study holds.

    One physician's time on a response is lost to a test of the grader if no second can follow, so those come last.
    """
    size = plan.sample or MAX_HELD
    if plan.question != StudyQuestion.TRUST:
        return list(order.at(slice(size)))
    coverable, staffed = stalls.coverable(project, order, plan.per_response), list[Candidate]()
    for start in range(0, len(coverable), MAX_HELD):
        chunk = list(coverable.at(slice(start, start + MAX_HELD)))
        takers = stalls.takers(project, chunk)
        staffed += [one for one in chunk if takers[one.response_id] >= plan.per_response]
        if len(staffed) >= size:
            return staffed[:size]
    short_handed = order.without(ids_of(staffed))
    return [*staffed, *short_handed.at(slice(size - len(staffed)))]
