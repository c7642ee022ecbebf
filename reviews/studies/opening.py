"""Opening a study: from a plan to its cases."""

import secrets
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import partial

from django.db.models import Q
from django.utils import timezone

from reviews import judgments
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.datasets import checklists, conversations
from reviews.datasets.reading_first import after_reading
from reviews.datasets.starters import FIVE_DIMENSIONS
from reviews.judgments import graders
from reviews.models import Case, Membership, Project, Study, StudyQuestion, User
from reviews.people import audit
from reviews.studies import detached_studies, drawing, fitting, pace, plans, progress, rounds
from reviews.studies.candidates import Candidate, add_cases, ids_of
from reviews.studies.plans import StudyPlan
from reviews.studies.pools import Pool

EDITABLE = ("name", "budget_hours", "due", "sample", "instructions")
# A study with more responses than this gets its cases in turns.
MOST_AT_ONCE = 5000


@dataclass(frozen=True)
class Proposal:
    """A study that can be opened. Nothing of it is stored yet."""

    study: Study
    plan: StudyPlan
    rounds: list[Case]
    # Its responses, in order, and how many labels one physician would give on each, on average.
    pool: list[Candidate]
    labels_each: float
    # The responses that fit, but that every physician has had. One of a pair is in the pool too, if it was labelled.
    used_up: list[Candidate]
    # All the responses that fit, drawn or not.
    candidates: Pool


@dataclass(frozen=True)
class Extension:
    """Further responses for a study, in order. Nothing of it is stored yet."""

    study: Study
    plan: StudyPlan
    pool: list[Candidate]
    # The ids of those that every physician has had.
    used_up: set[int]

    def store(self) -> int:
        return _add(self.study, self.plan, self.pool, self.used_up)


def propose(project: Project, plan: StudyPlan, read: fitting.RunReader = fitting.read_run) -> Proposal:
    """It refuses whatever `open_study` would."""
    plans.check(plan)
    plan = _seeded(plan)
    study = _unsaved(project, plan)
    found = fitting.candidates(project, plan, read)
    in_rounds = rounds.choose(study, plan.practice, plan.qualifying)
    # Practice responses stay out of the pool: every physician will have seen them.
    taken, spent = {case.response_id for case in in_rounds}, drawing.used_up(project, plan, found)
    pool = drawing.draw(project, plan, found, taken, spent) if found else []
    if ids_of(pool) <= spent:
        raise drawing.nothing_fits(project, plan, found)
    items = fitting.asked(plan).filter(response__among=ids_of(pool))
    labels_each = items.count() / len(pool) + plan.asks_ratings * len(FIVE_DIMENSIONS)
    study.seconds_each = pace.of(project).seconds(labels_each)
    if progress.affordable(study) < study.per_response * len(pool) / len(drawing.units(pool, plan)):
        raise UserError(f"This budget does not cover one {plan.unit}.", about="budget_hours")
    return Proposal(study, plan, in_rounds, pool, labels_each, list(found.only(spent)), found)


def open_study(project: Project, plan: StudyPlan, *, actor: User | None = None) -> Study:
    """Opening the same plan again adds only the responses that its open study lacks."""
    conversations.detect_languages(project)
    draw = partial(_draw, project, plan, _seeded(plan))
    with after_reading(project, draw) as drawn:
        if isinstance(drawn, Extension) or len(drawn.pool) <= MOST_AT_ONCE:
            return _store(drawn, actor)
        revision, detached = project.stored_revision(), detached_studies.begin(drawn.study)

    def draw_again() -> Proposal | Extension:
        return drawn if project.stored_revision() == revision else draw()

    try:
        study = _open_in_turns(drawn, detached, draw_again, actor)
    except Exception:
        _clear_up(detached)
        raise
    _clear_up(detached)
    return study


def _seeded(plan: StudyPlan) -> StudyPlan:
    return replace(plan, seed=secrets.randbelow(10**6)) if plan.seed is None else plan


def _draw(project: Project, plan: StudyPlan, seeded: StudyPlan) -> Proposal | Extension:
    earlier = already_open(project, plan)
    if earlier is None:
        return propose(project, seeded)
    if earlier.selection == Study.Selection.RANDOM:
        return Extension(earlier, plan, [], set())
    return extension(earlier, plan, fitting.candidates(project, plan))


def _store(drawn: Proposal | Extension, actor: User | None) -> Study:
    if isinstance(drawn, Proposal):
        _save(drawn, actor)
        _add(drawn.study, drawn.plan, drawn.pool, ids_of(drawn.used_up))
        _conclude(drawn, actor)
    elif drawn.pool:
        _extend(drawn, actor)
    return drawn.study


def _open_in_turns(
    first: Proposal, detached: Study, draw_again: Callable[[], Proposal | Extension], actor: User | None
) -> Study:
    """The cases of the first draw are stored. They stand if the last draw is the same."""
    project, used_up = first.study.project, ids_of(first.used_up)
    start = max((case.position for case in first.rounds), default=-1) + 1
    only = _only_items(first.plan, first.pool)
    detached_studies.fill(detached, project, first.pool, only, start=start, unasked=used_up)

    def read() -> Proposal | Extension:
        again = draw_again()
        if isinstance(again, Proposal) and again is not first:
            is_same = (again.pool, ids_of(again.used_up)) == (first.pool, used_up)
            if not is_same or _only_items(again.plan, again.pool) != only:
                raise UserError(detached_studies.INTERRUPTED)
        return again

    with after_reading(project, read) as last:
        if isinstance(last, Extension):  # someone has opened the same plan meanwhile
            return _store(last, actor)
        detached_studies.hold(detached)
        last.study.pk, last.study.created = detached.pk, timezone.now()
        _save(last, actor)
        if last.plan.asks_ratings:
            checklists.add_ratings(project, ids_of(last.pool))
        _conclude(last, actor)
    return last.study


def _clear_up(detached: Study) -> None:
    """Unless it has joined its project."""
    detached_studies.every().filter(pk=detached.pk).update(is_archived=True)
    detached_studies.clear_away(detached.pk)


def _save(proposal: Proposal, actor: User | None) -> None:
    proposal.study.lead = actor
    proposal.study.save()
    Case.objects.bulk_create(proposal.rounds)


def _conclude(proposal: Proposal, actor: User | None) -> None:
    """Once its pool has its cases."""
    study, plan = proposal.study, proposal.plan
    if plan.question == StudyQuestion.SCORE:  # so that its score can say which it does not cover
        _add(study, plan, proposal.used_up, ids_of(proposal.used_up))
    opened = f"Opened the study “{study}”, with {counted(len(proposal.pool), 'response')}"
    audit.record(study.project, actor, opened, target=study)


def _extend(further: Extension, actor: User | None) -> None:
    study, added = further.study, further.store()
    if judgments.submitted(study.project).filter(case__study=study).exists():
        study.has_grown = True
        study.save(update_fields=["has_grown"])
    audit.record(study.project, actor, f"Extended the study “{study}”, with {counted(added, 'response')}", target=study)


def extension(study: Study, plan: StudyPlan, found: Pool) -> Extension:
    """Of these, the ones that the plan draws and the study lacks."""
    taken = set(study.cases.values_list("response", flat=True))
    spent = drawing.used_up(study.project, plan, found)
    pool = drawing.draw(study.project, replace(plan, seed=study.plan["seed"]), found, taken, spent)
    return Extension(study, plan, pool, spent)


def _add(study: Study, plan: StudyPlan, pool: list[Candidate], unasked: set[int]) -> int:
    if plan.asks_ratings:
        checklists.add_ratings(study.project, ids_of(pool))
    return add_cases(study, pool, _only_items(plan, pool), unasked=unasked)


def _only_items(plan: StudyPlan, pool: list[Candidate]) -> dict[int, list[int]]:
    """By response, if the plan is about one criterion."""
    if not plan.criterion:
        return {}
    items = fitting.asked(plan).filter(response__among=ids_of(pool))
    return {response: [item] for response, item in items.values_list("response", "pk")}


def already_open(project: Project, plan: StudyPlan) -> Study | None:
    for study in project.studies.filter(is_open=True).exclude(selection=Study.Selection.DISPUTES):
        earlier = StudyPlan(**study.plan)
        # Without a seed, asking for a sample again asks for another sample.
        seed = earlier.seed if plan.seed is None and (plan.question or not plan.sample) else plan.seed
        # Further picks under a study's name join it, or two studies would share responses.
        picked = earlier.picked if plan.name and plan.picked and earlier.picked else plan.picked
        if earlier == replace(plan, seed=seed, picked=picked):
            return study
        if plan.question and earlier == replace(plan, seed=seed, **{name: getattr(earlier, name) for name in EDITABLE}):
            raise UserError(f"The study “{study}” is open on this very question. Edit that one, or close it first.")
    return None


def _unsaved(project: Project, plan: StudyPlan) -> Study:
    physician = _physician(project, plan.physician) if plan.physician else None
    selection = Study.Selection.RANDOM if plan.sample or plan.question else Study.Selection.ALL
    return Study(
        project=project,
        name=plan.title,
        question=plan.question,
        budget_hours=plan.budget_hours,
        due=date.fromisoformat(plan.due) if plan.due else None,
        mode=plan.mode,
        selection=selection if plan.picked is None else Study.Selection.TARGETED,
        plan=asdict(plan),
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


def _physician(project: Project, name: str) -> Membership:
    physicians = project.members.filter(grades=True, is_active=True)
    if member := physicians.filter(Q(user__email=name.lower()) | Q(rater__name=name)).first():
        return member
    raise UserError(f"{name} is not a physician of this project. Add them first.")
