"""Which responses a plan gets, and in what order."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from django.db.models import Exists, Min, OuterRef, Q, QuerySet

from reviews import judgments
from reviews.core import bulk, halves, languages
from reviews.core.errors import UserError
from reviews.curation import search
from reviews.datasets import facets, names
from reviews.datasets.responses import retired
from reviews.judgments import graders
from reviews.models import IS_DECIDED, Case, Criteria, Item, Project, Purpose, Response, StudyQuestion
from reviews.studies import stalls
from reviews.studies.candidates import Candidate, describe_all, ids_of
from reviews.studies.plans import MAX_HELD, StudyPlan


def asked(plan: StudyPlan) -> QuerySet[Item]:
    """Of any response, the items that physicians would be asked about, ratings apart."""
    return Item.objects.filter(Q(criterion=plan.criterion) if plan.criterion else Criteria(plan.criteria).of_items)


def candidates(project: Project, plan: StudyPlan) -> list[Candidate]:
    """The responses that a plan would choose from."""
    return _among(project, plan, _fitting(project, plan))


def ungraded(project: Project, plan: StudyPlan, found: Collection[int]) -> int:
    """How many more it would have if its grader had graded them. `found` has the ids of its `candidates`."""
    every = _fitting(project, replace(plan, grader=""))
    return len(_among(project, plan, every.exclude(pk__among=found)))


def tests_tuned_grader(project: Project, plan: StudyPlan) -> bool:
    """Such a grader is judged on the test half, so labels on the other would settle nothing."""
    return plan.question == StudyQuestion.TRUST and bool(plan.grader) and graders.named(project, plan.grader).is_tuned


def in_test_half(project: Project) -> set[int]:
    """The ids of its conversations."""
    every = project.conversations.values_list("pk", "prompt_id")
    return {pk for pk, prompt_id in every if halves.part_of(prompt_id) == halves.HELD_OUT}


def _among(project: Project, plan: StudyPlan, responses: QuerySet[Response]) -> list[Candidate]:
    found = describe_all(responses if plan.picked is None else responses.filter(pk__among=plan.picked))
    if tests_tuned_grader(project, plan):
        held_out = in_test_half(project)
        found = [one for one in found if one.conversation_id in held_out]
    tag = facets.known_tag(project, plan.tag)
    return [one for one in found if plan.theme in ("", one.theme) and (not tag or tag in one.tags)]


def _fitting(project: Project, plan: StudyPlan) -> QuerySet[Response]:
    items = asked(plan).filter(response=OuterRef("pk"))
    responses = Response.objects.filter(run__project=project).exclude(Exists(retired().filter(pk=OuterRef("pk"))))
    if plan.question and plan.grader:  # labels that have no verdict to go with them would settle nothing
        verdicts = judgments.verdicts(graders.named(project, plan.grader))
        items = items.filter(Exists(verdicts.filter(item=OuterRef("pk"))))
    if plan.criteria != Criteria.ALL or not plan.asks_ratings:
        responses = responses.filter(Exists(items))
    if plan.against:
        responses = _in_both(responses, *(names.run(project, name).pk for name in (plan.run, plan.against)))
    elif plan.run:
        responses = responses.filter(run=names.run(project, plan.run))
    elif plan.picked is None:  # a run that was carried to a later version is there twice
        responses = responses.filter(run__carried_to=None)
    if plan.extends_sample:
        drawn = Case.objects.filter(study__in=judgments.uniform_studies(project), purpose=Purpose.GRADING)
        is_submitted = Exists(judgments.submitted(project).filter(case=OuterRef("pk")))
        responses = responses.exclude(pk__in=drawn.filter(Q(study__is_open=True) | is_submitted).values("response"))
    if plan.dataset:
        responses = responses.filter(run__dataset=names.dataset(project, plan.dataset))
    if plan.language:
        responses = responses.filter(conversation__language=languages.code(plan.language))
    if plan.search:
        responses = responses.filter(conversation__among=_found(project, plan, responses))
    return responses


def _in_both(responses: QuerySet[Response], first: int, second: int) -> QuerySet[Response]:
    """One response of each run to each conversation. A further sample tells less than a new conversation."""
    firsts = [
        dict(responses.filter(run=run).values_list("conversation").annotate(Min("pk"))) for run in (first, second)
    ]
    shared = firsts[0].keys() & firsts[1].keys()
    return responses.filter(pk__among=[own[conversation] for own in firsts for conversation in shared])


def _found(project: Project, plan: StudyPlan, responses: QuerySet[Response]) -> set[int]:
    datasets = project.datasets.filter(pk__in=responses.values("run__dataset"))
    query = search.SearchQuery(plan.search)
    return {conversation for dataset in datasets for conversation, _ in search.find(project, dataset, query)}


def nothing_fits(project: Project, plan: StudyPlan) -> UserError:
    found = candidates(project, plan)
    if used_up(project, plan, found):
        return UserError(
            "The physicians have been given these responses before, and none is given one twice. Invite another."
        )
    if plan.question and plan.grader and ungraded(project, plan, ids_of(found)):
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
    found, unit_of = defaultdict(list), _unit_id(plan)
    for candidate in pool:
        found[unit_of(candidate)].append(candidate)
    return {together[0].response_id: together for together in found.values()}


def _unit_id(plan: StudyPlan) -> Callable[[Candidate], int]:
    return attrgetter("conversation_id" if plan.by_question else "response_id")


def _firsts(pool: list[Candidate], plan: StudyPlan) -> list[Candidate]:
    """One response to stand for each unit."""
    return [first for first, *_ in units(pool, plan).values()] if plan.by_question else list(pool)


def used_up(project: Project, plan: StudyPlan, found: list[Candidate]) -> set[int]:
    """The ids of the responses that each physician who fits has had already, for the questions that need every one."""
    if plan.question not in (StudyQuestion.BETTER, StudyQuestion.SCORE):
        return set()
    physicians, takers = list(stalls.able(project)), stalls.takers(project, found)
    untaken = (one for one in found if not takers[one.response_id])
    return {
        one.response_id for one in untaken if any(member.covers(one.language, one.specialty) for member in physicians)
    }


def _unusable(project: Project, plan: StudyPlan, found: list[Candidate], spent: set[int]) -> set[int]:
    """A pair can do with a response that is used up, if it was labelled on all that is asked."""
    if plan.question != StudyQuestion.BETTER or not spent:
        return spent
    given = judgments.final_answers(judgments.counting_assignments(project).filter(response__among=spent))
    unlabelled = (
        asked(plan).filter(response__among=spent).exclude(pk__among=bulk.ids_of(given.filter(IS_DECIDED), "item"))
    )
    lost = bulk.ids_of(unlabelled, "response__conversation")
    return {one.response_id for one in found if one.conversation_id in lost}


def draw(
    project: Project, plan: StudyPlan, found: list[Candidate], taken: Collection[int], spent: set[int]
) -> list[Candidate]:
    """In the order in which they are to be given out. `taken` has the ids to pass over, and `spent` is `used_up`."""
    rng = random.Random(plan.seed)
    passed_over = {*taken, *_unusable(project, plan, found, spent)}
    usable = [one for one in found if one.response_id not in passed_over]
    firsts = _firsts(usable, plan)
    if plan.sample and plan.sample > len(firsts):
        raise UserError(
            f"Only {len(firsts):,} {plan.unit}s fit, fewer than the sample of {plan.sample:,}.", about="sample"
        )
    if plan.question:
        order, ids = spread(_firsts(found, plan), rng), ids_of(firsts)
        firsts = _start_of(project, plan, [first for first in order if first.response_id in ids])
    else:
        firsts = stratified_sample(firsts, plan.sample, rng) if plan.sample else firsts
        # In random order, the finished part of an unfinished study is a fair sample of it.
        rng.shuffle(firsts)
    unit_of = _unit_id(plan)
    chosen = set(map(unit_of, firsts))
    drawn = units((one for one in usable if unit_of(one) in chosen), plan)
    pool = []
    for first in firsts:
        rng.shuffle(drawn[first.response_id])  # so that no run is always read first
        pool += drawn[first.response_id]
    return pool


def stratified_sample(pool: Sequence[Candidate], size: int, rng: random.Random) -> list[Candidate]:
    """Even steps through the pool, shuffled within each theme.

    Every response has the same chance, and each theme gets its share to within one, so nothing needs weights.
    """
    ordered = sorted(pool, key=lambda _: rng.random())
    ordered.sort(key=attrgetter("theme"))
    start = rng.randrange(len(pool))
    return [ordered[(start + step * len(pool)) // size] for step in range(size)]


def spread(pool: Sequence[Candidate], rng: random.Random) -> list[Candidate]:
    """An order of which any start is a fair sample, with the themes in proportion and as many conversations as can be.

    A theme's conversations are set at even steps between 0 and 1, and so are a conversation's responses. Each
    response's place is uniform, and yet no two of one conversation are close.
    """
    themes: dict[str, dict[int, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
    for candidate in rng.sample(pool, len(pool)):
        themes[candidate.theme][candidate.conversation_id].append(candidate)
    places: dict[int, float] = {}
    for conversations in themes.values():
        start = rng.random()
        for step, own in enumerate(rng.sample(list(conversations.values()), len(conversations))):
            offset = (start + step) / len(conversations)
            places |= {candidate.response_id: (offset + n) / len(own) for n, candidate in enumerate(own)}
    return sorted(pool, key=lambda candidate: places[candidate.response_id])


def _start_of(project: Project, plan: StudyPlan, order: list[Candidate]) -> list[Candidate]:
    """As many as the study holds.

    One physician's time on a response is lost to a test of the grader if no second can follow, so those come last.
    """
    size = plan.sample or MAX_HELD
    if plan.question != StudyQuestion.TRUST:
        return order[:size]
    staffed: list[Candidate] = []
    short_handed: list[Candidate] = []
    for chunk in bulk.chunks(order, MAX_HELD):
        takers = stalls.takers(project, chunk)
        staffed += [one for one in chunk if takers[one.response_id] >= plan.per_response]
        short_handed += [one for one in chunk if takers[one.response_id] < plan.per_response]
        if len(staffed) >= size:
            break
    return (staffed + short_handed)[:size]
