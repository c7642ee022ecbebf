"""Which responses fit a plan."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet

from reviews import judgments
from reviews.core import bulk, halves, languages
from reviews.curation import search
from reviews.datasets import facets, names
from reviews.datasets.responses import retired_ids
from reviews.judgments import graders
from reviews.models import Case, Criteria, Item, Project, Purpose, Response, Run, StudyQuestion
from reviews.studies.plans import StudyPlan
from reviews.studies.pools import Ints, Pool, among


@dataclass(frozen=True)
class Need:
    """What a response must have: an item of these criteria, or of this one, with a verdict by this grader."""

    criteria: str
    criterion_id: int | None = None
    grader_id: int | None = None

    def items(self) -> QuerySet[Item]:
        of_kind = Q(criterion=self.criterion_id) if self.criterion_id else Criteria(self.criteria).of_items
        items = Item.objects.filter(of_kind)
        if self.grader_id:
            return items.filter(Exists(judgments.verdicts(self.grader_id).filter(item=OuterRef("pk"))))
        return items


def asked(plan: StudyPlan) -> QuerySet[Item]:
    """Of any response, the items that physicians would be asked about, ratings apart."""
    return Need(plan.criteria, plan.criterion).items()


def read_run(run: Run, need: Need | None) -> Ints:
    """The ids of its responses that have what is needed, and of their conversations. It is what takes the time."""
    return _meeting(run.responses.all(), need)


# `read_run`, or the same from a cache.
RunReader = Callable[[Run, Need | None], Ints]


def _meeting(responses: QuerySet[Response], need: Need | None) -> Ints:
    if need:
        responses = responses.filter(Exists(need.items().filter(response=OuterRef("pk"))))
    return bulk.integer_columns(responses, "pk", "conversation")


def candidates(project: Project, plan: StudyPlan, read: RunReader = read_run) -> Pool:
    """The responses that a plan would choose from."""
    return _narrowed(project, plan, Pool.of(*_fitting(project, plan, read)))


def ungraded(project: Project, plan: StudyPlan, found: Pool, read: RunReader = read_run) -> int:
    """How many more it would have if its grader had graded them. `found` has its `candidates`."""
    responses, conversations = _fitting(project, replace(plan, grader=""), read)
    is_left_out = ~among(responses, found.response_ids)
    return len(_narrowed(project, plan, Pool.of(responses[is_left_out], conversations[is_left_out])))


def tests_tuned_grader(project: Project, plan: StudyPlan) -> bool:
    """Such a grader is judged on the test half, so labels on the other would settle nothing."""
    return plan.question == StudyQuestion.TRUST and bool(plan.grader) and graders.named(project, plan.grader).is_tuned


def in_test_half(project: Project) -> set[int]:
    """The ids of its conversations."""
    every = project.conversations.values_list("pk", "prompt_id")
    return {pk for pk, prompt_id in every if halves.part_of(prompt_id) == halves.HELD_OUT}


def _narrowed(project: Project, plan: StudyPlan, pool: Pool) -> Pool:
    if tests_tuned_grader(project, plan):
        held_out = in_test_half(project)
        pool = pool.where(lambda one: one.conversation_id in held_out)
    if plan.theme:
        pool = pool.where(lambda one: one.theme == plan.theme)
    if plan.language:
        language = languages.code(plan.language)
        pool = pool.where(lambda one: one.language == language)
    if tag := facets.known_tag(project, plan.tag):
        pool = pool.where(lambda one: tag in one.tags)
    return pool


def _fitting(project: Project, plan: StudyPlan, read: RunReader) -> Ints:
    """As `read_run` gives them."""
    need, runs = _need(project, plan), _runs(project, plan)
    retired = np.fromiter(retired_ids(project, [run.pk for run in runs]), np.int64)
    by_run = {}
    for run in runs:
        own = read(run, need) if plan.picked is None else _meeting(run.responses.filter(pk__among=plan.picked), need)
        by_run[run] = own[:, ~among(own[0], retired)]
    parts = _in_both(*by_run.values()) if plan.against else by_run.values()
    found = np.hstack([np.empty((2, 0), np.int64), *parts])
    if plan.extends_sample:
        found = found[:, ~among(found[0], _sampled(project))]
    if plan.search:
        datasets = {run.dataset_id for run, own in by_run.items() if run.dataset_id and own.size}
        found = found[:, among(found[1], _with_words(project, datasets, plan.search))]
    return found


def _need(project: Project, plan: StudyPlan) -> Need | None:
    # Labels that have no verdict to go with them would settle nothing.
    grader_id = graders.named(project, plan.grader).pk if plan.question and plan.grader else None
    if plan.criteria == Criteria.ALL and plan.asks_ratings:
        return None
    return Need(plan.criteria, plan.criterion, grader_id)


def _runs(project: Project, plan: StudyPlan) -> QuerySet[Run]:
    runs = project.runs.all()
    if named := [names.run(project, name).pk for name in (plan.run, plan.against) if name]:
        runs = runs.filter(pk__in=named)
    elif plan.picked is None:  # a run that was carried to a later version is there twice
        runs = runs.filter(carried_to=None)
    else:
        runs = runs.filter(pk__in=Response.objects.filter(pk__among=plan.picked).values("run"))
    return runs.filter(dataset=names.dataset(project, plan.dataset)) if plan.dataset else runs


def _in_both(*runs: Ints) -> list[Ints]:
    """One response of each run to each conversation. A further sample tells less than a new conversation."""
    if len(runs) < 2:
        return []
    first, second = (own[:, np.argsort(own[0])] for own in runs)
    _, in_first, in_second = np.intersect1d(first[1], second[1], return_indices=True)
    return [first[:, in_first], second[:, in_second]]


def _sampled(project: Project) -> set[int]:
    """The ids of the responses that earlier studies of whole rubrics have had labelled, or still ask for."""
    drawn = Case.objects.filter(study__in=judgments.uniform_studies(project), purpose=Purpose.GRADING)
    is_submitted = Exists(judgments.submitted(project).filter(case=OuterRef("pk")))
    return bulk.ids_of(drawn.filter(Q(study__is_open=True) | is_submitted), "response")


def _with_words(project: Project, dataset_ids: set[int], words: str) -> set[int]:
    """The ids of the conversations."""
    datasets, query = project.datasets.filter(pk__in=dataset_ids), search.SearchQuery(words)
    return {conversation for dataset in datasets for conversation, _ in search.find(project, dataset, query)}
