"""Opening a study: from a plan to its cases."""

import random
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from reviews import judgments
from reviews.core import display, languages, tags
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.datasets import checklists, conversations, facets, names
from reviews.datasets.responses import is_retired
from reviews.judgments import graders
from reviews.models import Case, Criteria, Item, Mode, Project, Purpose, Response, Study, User
from reviews.people import audit
from reviews.studies import rounds
from reviews.studies.candidates import Candidate, add_cases, describe

MAX_PER_RESPONSE = 1000


@dataclass(frozen=True)
class StudyPlan:
    """Names left empty do not narrow the choice of responses."""

    name: str = ""
    run: str = ""
    dataset: str = ""
    theme: str = ""
    language: str = ""
    # A subgroup, as `origin:Patient`.
    tag: str = ""
    # Words that must all occur, in the conversation or in its rubric.
    search: str = ""
    sample: int | None = None
    # Draw conversations and not responses, so that every run is labelled on the same ones.
    by_question: bool = False
    seed: int | None = None
    # Leave out the responses of earlier studies of whole rubrics, so that this sample adds to theirs.
    extends_sample: bool = False
    # Responses picked by hand, by a verdict or by a disagreement, which makes the study targeted.
    picked: list[int] | None = None
    # The id of the only criterion to ask about.
    criterion: int | None = None
    per_response: int = 2
    mode: str = Mode.BLIND.value
    criteria: str = Criteria.ALL.value
    grader: str = ""
    physician: str = ""
    repeat_share: float = 0
    asks_ratings: bool = False
    adjudicates: bool = False
    instructions: str = ""
    practice: int = 0
    qualifying: int = 0
    pass_mark: float = 0.8

    @property
    def unit(self) -> str:
        """What its sample counts."""
        return "conversation" if self.by_question else "response"


def open_study(project: Project, plan: StudyPlan, *, actor: User | None = None) -> Study:
    """Opening the same plan again adds only the responses that its open study lacks."""
    _check(plan)
    conversations.detect_languages(project)
    with transaction.atomic():
        project.bump_revision()
        earlier = _already_open(project, plan)
        if earlier and earlier.selection == Study.Selection.RANDOM:
            return earlier
        found = candidates(project, plan)
        study = earlier or _create(project, plan)
        added = add_to(study, plan, found)
        if not (added or earlier):
            raise _nothing_fits(project, plan)
        if added and judgments.submitted(project).filter(case__study=study).exists():
            study.has_grown = True
            study.save()
        if added:
            done = "Extended" if earlier else "Opened"
            audit.record(project, actor, f"{done} the study “{study}”, with {counted(added, 'response')}", target=study)
    return study


@transaction.atomic
def set_open(study: Study, *, is_open: bool, actor: User) -> None:
    study.project.bump_revision()
    if Study.objects.filter(pk=study.pk).exclude(is_open=is_open).update(is_open=is_open, is_archived=False):
        audit.record(study.project, actor, f"{'Reopened' if is_open else 'Closed'} the study “{study}”")


def add_to(study: Study, plan: StudyPlan, found: list[Candidate]) -> int:
    # Practice responses stay out of the pool too: every physician will have seen them.
    taken = set(study.cases.values_list("response", flat=True))
    pool = [candidate for candidate in found if candidate.response_id not in taken]
    rng = random.Random(study.plan["seed"])
    drawn = units(pool, plan)
    firsts = [first for first, *_ in drawn.values()]
    if plan.sample:
        if plan.sample > len(firsts):
            raise UserError(f"Only {len(firsts):,} {plan.unit}s fit, fewer than the sample of {plan.sample:,}.")
        firsts = stratified_sample(firsts, plan.sample, rng)
    # In random order, the finished part of an unfinished study is a fair sample of it.
    rng.shuffle(firsts)
    pool = []
    for first in firsts:
        rng.shuffle(drawn[first.response_id])  # so that no run is always read first
        pool += drawn[first.response_id]
    if plan.asks_ratings:
        checklists.add_ratings(study.project, [candidate.response_id for candidate in pool])
    asked = Item.objects.filter(criterion=plan.criterion, response__among=plan.picked) if plan.criterion else []
    return add_cases(study, pool, {item.response_id: [item.pk] for item in asked})


def units(pool: Iterable[Candidate], plan: StudyPlan) -> dict[int, list[Candidate]]:
    """What is drawn together, by the id of its first response."""
    found = defaultdict(list)
    for candidate in pool:
        found[candidate.conversation_id if plan.by_question else candidate.response_id].append(candidate)
    return {together[0].response_id: together for together in found.values()}


def _nothing_fits(project: Project, plan: StudyPlan) -> UserError:
    if plan.criteria == Criteria.ALL and candidates(project, replace(plan, asks_ratings=True)):
        return UserError("These responses have no checklist to be graded on. Give them one under Data, Checklist.")
    return UserError("No response fits this study. Import responses, or loosen the choice.")


def pick(project: Project, completion_ids: Sequence[str]) -> list[int] | None:
    """For `StudyPlan.picked`: the responses with these ids, or None if no id is given."""
    responses = Response.objects.filter(run__project=project)
    found = list(responses.filter(completion_id__among=set(completion_ids)).values_list("pk", "completion_id"))
    if unknown := sorted(set(completion_ids) - {name for _, name in found}):
        raise UserError(f"No response of this project has the ID “{unknown[0]}”.")
    return sorted(pk for pk, _ in found) or None


def stratified_sample(pool: Sequence[Candidate], size: int, rng: random.Random) -> list[Candidate]:
    """Even steps through the pool, shuffled within each theme.

    Every response has the same chance, and each theme gets its share to within one, so nothing needs weights.
    """
    ordered = sorted(pool, key=lambda candidate: (candidate.theme, rng.random()))
    start = rng.randrange(len(pool))
    return [ordered[(start + step * len(pool)) // size] for step in range(size)]


def _check(plan: StudyPlan) -> None:
    if not 1 <= plan.per_response <= MAX_PER_RESPONSE:
        raise UserError(f"A response needs between 1 and {MAX_PER_RESPONSE:,} physicians.")
    if not (0 <= plan.repeat_share <= 1 and 0 <= plan.pass_mark <= 1):
        raise UserError("The share of repeats and the pass mark must be between 0 and 1.")
    if plan.repeat_share and plan.mode == Mode.ASSISTED:
        raise UserError("Repeats measure a physician's own consistency, so they cannot be assisted.")


def _already_open(project: Project, plan: StudyPlan) -> Study | None:
    for study in project.studies.filter(is_open=True).exclude(selection=Study.Selection.DISPUTES):
        earlier = StudyPlan(**study.plan)
        # Without a seed, asking for a sample again asks for another sample.
        seed = earlier.seed if plan.seed is None and not plan.sample else plan.seed
        # Further picks under a study's name join it, or two studies would share responses.
        picked = earlier.picked if plan.name and plan.picked and earlier.picked else plan.picked
        if earlier == replace(plan, seed=seed, picked=picked):
            return study
    return None


def _create(project: Project, plan: StudyPlan) -> Study:
    physician = None
    if plan.physician:
        named = Q(user__email=plan.physician.lower()) | Q(rater__name=plan.physician)
        physician = project.members.filter(named, grades=True, is_active=True).first()
        if physician is None:
            raise UserError(f"{plan.physician} is not a physician of this project. Add them first.")
    selection = Study.Selection.RANDOM if plan.sample else Study.Selection.ALL
    scope = [
        plan.run,
        plan.dataset,
        tags.shown_as(plan.theme),
        languages.shown_as(plan.language),
        display.tag(plan.tag),
    ]
    name = ", ".join(filter(None, scope)) or "All responses"
    study = project.studies.create(
        name=(plan.name or (f"{name} (sample of {plan.sample:,})" if plan.sample else name))[:200],
        mode=plan.mode,
        selection=selection if plan.picked is None else Study.Selection.TARGETED,
        plan=asdict(replace(plan, seed=secrets.randbelow(10**6) if plan.seed is None else plan.seed)),
        per_response=1 if physician else plan.per_response,
        criteria=plan.criteria,
        grader=graders.named(project, plan.grader) if plan.grader else None,
        physician=physician.rater if physician else None,
        repeat_share=plan.repeat_share,
        asks_ratings=plan.asks_ratings,
        adjudicates=plan.adjudicates,
        instructions=plan.instructions,
        has_entry_rounds=bool(plan.practice or plan.qualifying),
        pass_mark=plan.pass_mark,
    )
    rounds.prepare(study, plan.practice, plan.qualifying)
    return study


def candidates(project: Project, plan: StudyPlan) -> list[Candidate]:
    """The responses that a plan would choose from."""
    items = Item.objects.filter(response=OuterRef("pk"))
    responses = Response.objects.filter(run__project=project).exclude(is_retired("pk"))
    if plan.criteria != Criteria.ALL or not plan.asks_ratings:
        responses = responses.filter(Exists(items.filter(Criteria(plan.criteria).of_items)))
    if plan.run:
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
    ids = set(responses.values_list("pk", flat=True))
    found = describe(list(ids if plan.picked is None else ids & set(plan.picked)))
    tag = facets.known_tag(project, plan.tag)
    return [one for one in found if plan.theme in ("", one.theme) and (not tag or tag in one.tags)]
