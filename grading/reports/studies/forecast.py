"""What a study would cost, and what it would be likely to settle, before it is opened."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from grading.analysis import eligible
from grading.rendering.document import Answer, Block, Cell, Document, Table, Term, Text, Tile, Tiles, columns
from grading.reports.studies import better, cautions, score, trust
from grading.reports.studies.inquiry import Prospect, Prospects
from grading.stats.bootstrap import Estimate
from grading.stats.settling import LIKELY
from reviews.core import display
from reviews.core.display import counted, duration, percent, physician_time
from reviews.core.errors import UserError
from reviews.datasets import conversations
from reviews.models import Criteria, Mode, Project, StudyQuestion
from reviews.studies import designs, drawing, fitting, opening, pace, progress
from reviews.studies.candidates import Candidate, ids_of
from reviews.studies.opening import Proposal
from reviews.studies.plans import TRUSTED_ON, StudyPlan


@dataclass(frozen=True)
class _Forecast:
    proposal: Proposal
    # The responses that too few of the present physicians can be given.
    out_of_reach: list[Candidate]

    @cached_property
    def _units(self) -> list[list[Candidate]]:
        return list(drawing.units(self.proposal.pool, self.proposal.plan).values())

    @cached_property
    def responses_each(self) -> float:
        """That physicians are given, of one unit that the plan draws."""
        return len(ids_of(self.proposal.pool) - ids_of(self.proposal.used_up)) / len(self._units)

    @cached_property
    def available(self) -> int:
        lost = ids_of(self.out_of_reach)
        return sum(lost.isdisjoint(ids_of(unit)) for unit in self._units)

    @property
    def size(self) -> int:
        """The most units that it would get through."""
        study = self.proposal.study
        return int(min(self.available, progress.affordable(study) / study.per_response / self.responses_each))

    def responses(self, size: float) -> int:
        return round(size * self.responses_each)

    def labels(self, size: float) -> int:
        return round(self.responses(size) * self.proposal.study.per_response * self.proposal.labels_each)

    def hours(self, size: float) -> float:
        study = self.proposal.study
        return self.responses(size) * study.per_response * study.seconds_each * (1 + study.repeat_share) / 3600

    def prospect(self, size: int) -> Prospect | None:
        """None for a study in the free form that cannot test a grader."""
        return self._prospects(size) if self._prospects else None

    @cached_property
    def _prospects(self) -> Prospects | None:
        proposal, plan = self.proposal, self.proposal.plan
        if plan.question == StudyQuestion.BETTER:
            return better.prospects(proposal)
        if plan.question == StudyQuestion.SCORE:
            return score.prospects(proposal)
        if not self.tested_on:
            return None
        by_responses = trust.prospects(proposal, self.tested_on)
        return lambda size: by_responses(self.responses(size))

    @cached_property
    def tested_on(self) -> Criteria | None:
        """The criteria by which the agreement report would judge a grader."""
        study, plan = self.proposal.study, self.proposal.plan
        if study.per_response < 2 or plan.picked is not None or plan.mode == Mode.ASSISTED:
            return None
        asked = fitting.asked(plan).filter(response__among=ids_of(self.proposal.pool))
        kinds = [Criteria(plan.criteria)] if plan.criteria in TRUSTED_ON else TRUSTED_ON
        return next((kind for kind in kinds if asked.filter(kind.of_items).exists()), None)


def report(project: Project, plan: StudyPlan) -> Document:
    """It refuses a plan that could not be opened."""
    conversations.detect_languages(project)
    if earlier := opening.already_open(project, plan):
        if earlier.selection == earlier.Selection.RANDOM:
            raise UserError(f"This very study is open already, as “{earlier}”.")
        text = f"This study is open already, as “{earlier}”. Opening it again adds the responses that it lacks, if any."
        return Document(plan.title, [Answer(text)])
    # With one seed, so that looking again gives the same figures.
    proposal = opening.propose(project, replace(plan, seed=plan.seed or 0), eligible.reader(project))
    forecast = _Forecast(proposal, cautions.out_of_reach(proposal))
    prospect = forecast.prospect(forecast.size)
    blocks: list[Block] = [_answer(forecast, prospect), *cautions.on_staffing(proposal, forecast.out_of_reach)]
    blocks += [*cautions.on_used_up(proposal), *cautions.on_ungraded(proposal)]
    if forecast.tested_on == Criteria.CONSENSUS and not plan.question:
        blocks += cautions.on_unused_labels(proposal)
    blocks += [*prospect.notes, *_by_truth(forecast, prospect)] if prospect else []
    return Document(plan.title, blocks)


def _answer(forecast: _Forecast, prospect: Prospect | None) -> Answer:
    proposal = forecast.proposal
    blocks: list[Block] = [_costs(forecast, prospect), Text(f"{_design(proposal)} {_pace(proposal)}", "hint")]
    if prospect is None:
        why = "It cannot test a grader: that takes two physicians a response, on a fair sample that they judge unaided."
        text = f"This study takes about {physician_time(forecast.hours(forecast.size))}."
        return Answer(text, blocks=[*blocks, Text(why, "hint")])
    chance = prospect.outlook.chance
    text = f"The chance that this study {_aim(forecast)} is {_in_words(chance)}.{_way_to_likely(forecast, prospect)}"
    return Answer(text, badge=_badge(chance), blocks=[*blocks, Text(prospect.basis, "hint")])


def _costs(forecast: _Forecast, prospect: Prospect | None) -> Tiles:
    most = forecast.size
    expected = prospect.outlook.size if prospect and forecast.proposal.plan.question else most

    def tile(name: str, cost: Callable[[float], float], style: str) -> Tile:
        line = f"on average, and at most {getattr(display, style)(cost(most))}" if expected < most else "in all"
        return Tile(name, Estimate(cost(expected)), style, line)

    responses, labels = tile("Responses", forecast.responses, "number"), tile("Labels", forecast.labels, "number")
    return Tiles([responses, labels, tile("Physician hours", forecast.hours, "decimal")])


def _aim(forecast: _Forecast) -> str:
    if not forecast.proposal.plan.question:
        return "shows whether a grader matches physicians"
    if forecast.size < forecast.available:
        return "settles its question within its budget"
    return f"settles its question with the {counted(forecast.responses(forecast.size), 'response')} that it can use"


def _badge(chance: float) -> Term:
    if chance >= LIKELY:
        return Term("likely", "Likely to settle", "good")
    if chance >= 0.05:
        return Term("unsure", "May not settle", "open")
    return Term("unlikely", "Most unlikely to settle", "bad")


def _in_words(chance: float) -> str:
    """It is itself good only to within some points."""
    return "under 5%" if chance < 0.05 else "over 95%" if chance > 0.95 else f"about {round(chance * 20) * 5}%"


def _way_to_likely(forecast: _Forecast, prospect: Prospect) -> str:
    if prospect.outlook.chance >= LIKELY or not forecast.proposal.plan.question:
        return ""
    unlimited = forecast.prospect(forecast.available) if forecast.size < forecast.available else None
    if unlimited and (size := unlimited.outlook.likely_size):
        return f" A budget of {math.ceil(forecast.hours(size)):,} hours would make that {percent(LIKELY)}."
    return f" It would take more responses than it can use to make that {percent(LIKELY)}."


def _design(proposal: Proposal) -> str:
    study = proposal.study
    labels = f"{proposal.labels_each:.1f}".removesuffix(".0")
    physicians = counted(study.per_response, "physician")
    each = f"Each response goes to {physicians}, in {study.mode} mode, with {labels} of its criteria on average."
    return _subject(proposal) + each


def _subject(proposal: Proposal) -> str:
    plan = proposal.plan
    if plan.question == StudyQuestion.BETTER:
        on = designs.checklist_criteria(proposal.study.project).get(plan.criterion or 0, "the score")
        return f"It compares {plan.run} with {plan.against} on {on}. "
    return f"It scores {plan.run}, to an interval {plan.width:g} wide. " if plan.question == StudyQuestion.SCORE else ""


def _pace(proposal: Proposal) -> str:
    own, each = pace.of(proposal.study.project), duration(proposal.study.seconds_each)
    if own.is_own:
        return f"That takes one physician {each}, at the pace of {counted(own.submissions, 'response')} graded here."
    usual = f"{pace.USUAL_READING_SECONDS} s to read and {pace.USUAL_LABEL_SECONDS} s a label"
    return f"That takes one physician {each}, supposing {usual}: the project has no pace of its own yet."


def _by_truth(forecast: _Forecast, prospect: Prospect) -> list[Block]:
    cases = prospect.cases() if forecast.proposal.plan.question else {}
    if not cases:
        return []
    rows: list[list[Cell]] = [
        [truth, _in_words(one.chance), forecast.responses(one.size), forecast.hours(one.size)]
        for truth, one in cases.items()
    ]
    heads = columns("If in truth", "Chance of settling", "Responses|number", "Hours|decimal")
    return [Table("by_truth", "It depends on the truth", heads, rows, note="Responses and hours are averages.")]
