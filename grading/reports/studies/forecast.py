"""What a study would cost, and what it would be likely to settle, before it is opened."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from grading.rendering import links
from grading.rendering.document import Answer, Block, Cell, Document, Link, Table, Term, Text, Tile, Tiles, columns
from grading.reports.studies import better, score, trust
from grading.reports.studies.inquiry import Prospect
from grading.stats.bootstrap import Estimate
from grading.stats.settling import LIKELY
from reviews.core import languages
from reviews.core.display import counted, duration, listed, percent, physician_time
from reviews.core.errors import UserError
from reviews.datasets import conversations
from reviews.judgments import graders
from reviews.models import Criteria, Mode, Project, StudyQuestion
from reviews.people.staffing import Cause, lacking
from reviews.studies import designs, drawing, opening, pace, progress, stalls
from reviews.studies.candidates import Candidate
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
        return len(self._ids(self.proposal.pool) - self._ids(self.proposal.used_up)) / len(self._units)

    @staticmethod
    def _ids(pool: list[Candidate]) -> set[int]:
        return {candidate.response_id for candidate in pool}

    @cached_property
    def available(self) -> int:
        lost = self._ids(self.out_of_reach)
        return sum(lost.isdisjoint(self._ids(unit)) for unit in self._units)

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
        proposal, plan = self.proposal, self.proposal.plan
        if plan.question == StudyQuestion.BETTER:
            return better.prospect(proposal, size)
        if plan.question == StudyQuestion.SCORE:
            return score.prospect(proposal, size)
        return trust.prospect(proposal, self.tested_on, self.responses(size)) if self.tested_on else None

    @cached_property
    def tested_on(self) -> Criteria | None:
        """The criteria by which the agreement report would judge a grader."""
        study, plan = self.proposal.study, self.proposal.plan
        if study.per_response < 2 or plan.picked is not None or plan.mode == Mode.ASSISTED:
            return None
        asked = drawing.asked(plan).filter(response__among=[one.response_id for one in self.proposal.pool])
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
    proposal = opening.propose(project, replace(plan, seed=plan.seed or 0))
    staffing, out_of_reach = _staffing(proposal)
    forecast = _Forecast(proposal, out_of_reach)
    size = forecast.size
    prospect = forecast.prospect(size)
    blocks: list[Block] = [
        _answer(forecast, prospect),
        *staffing,
        *_used_up(proposal),
        *_ungraded(forecast),
        *_unused(forecast),
    ]
    blocks += [*prospect.notes, *_by_truth(forecast, prospect)] if prospect else []
    data: dict[str, float | None] = {
        "responses": forecast.responses(size),
        "labels": forecast.labels(size),
        "hours": forecast.hours(size),
    }
    data |= {"chance": prospect.outlook.chance if prospect else None, "out_of_reach": len(out_of_reach)}
    data |= {"expected_hours": forecast.hours(_expected_size(forecast, prospect))}
    return Document(plan.title, blocks, data)


def _expected_size(forecast: _Forecast, prospect: Prospect | None) -> float:
    return prospect.outlook.size if prospect and forecast.proposal.plan.question else forecast.size


def _answer(forecast: _Forecast, prospect: Prospect | None) -> Answer:
    proposal, size = forecast.proposal, forecast.size
    stops_itself = bool(proposal.plan.question)
    expected = _expected_size(forecast, prospect)

    def tile(name: str, mean: float, most: float, style: str, write: str) -> Tile:
        line = f"on average, and at most {most:{write}}" if stops_itself and expected < size else "in all"
        return Tile(name, Estimate(mean), style, line)

    tiles = [
        tile("Responses", forecast.responses(expected), forecast.responses(size), "number", ","),
        tile("Labels", forecast.labels(expected), forecast.labels(size), "number", ","),
        tile("Physician hours", forecast.hours(expected), forecast.hours(size), "decimal", ",.1f"),
    ]
    blocks: list[Block] = [Tiles(tiles), Text(f"{_design(proposal)} {_pace(proposal)}", "hint")]
    if prospect is None:
        text = (
            "It cannot test a grader: that takes two physicians a response, on a fair sample that they judge unaided."
        )
        return Answer(
            f"This study takes about {physician_time(forecast.hours(size))}.", blocks=[*blocks, Text(text, "hint")]
        )
    chance = prospect.outlook.chance
    if stops_itself:
        limit = (
            "its budget"
            if size < forecast.available
            else f"the {counted(forecast.responses(size), 'response')} that it can use"
        )
        text = f"The chance that this study settles its question within {limit} is {_in_words(chance)}."
    else:
        text = f"The chance that this study shows whether a grader matches physicians is {_in_words(chance)}."
    return Answer(
        text + _way_to_likely(forecast, prospect), badge=_badge(chance), blocks=[*blocks, Text(prospect.basis, "hint")]
    )


def _badge(chance: float) -> Term:
    if chance >= LIKELY:
        return Term("likely", "Likely to settle", "good")
    return (
        Term("unsure", "May not settle", "open")
        if chance >= 0.05
        else Term("unlikely", "Most unlikely to settle", "bad")
    )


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
    """What its name leaves out, since physicians read that."""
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
    if not (prospect.cases and forecast.proposal.plan.question):
        return []
    rows: list[list[Cell]] = [
        [truth, _in_words(one.chance), forecast.responses(one.size), forecast.hours(one.size)]
        for truth, one in prospect.cases.items()
    ]
    heads = columns("If in truth", "Chance of settling", "Responses|number", "Hours|decimal")
    return [Table("by_truth", "It depends on the truth", heads, rows, note="Responses and hours are averages.")]


def _staffing(proposal: Proposal) -> tuple[list[Block], list[Candidate]]:
    """A warning of the responses that too few physicians can be given, and those responses."""
    study, project = proposal.study, proposal.study.project
    physicians = list(stalls.able(project))
    if study.physician:
        return [], []
    if len(physicians) < study.per_response:
        text = (
            f"It needs {counted(study.per_response, 'physician')} a response, and the project has {len(physicians)}. "
            "It cannot finish until an admin has invited more. These figures suppose that they can take any response."
        )
        return [Text(text, "notice warning")], []
    takers, labelled = stalls.takers(project, proposal.pool), {one.response_id for one in proposal.used_up}
    short = [
        one for one in proposal.pool if takers[one.response_id] < study.per_response and one.response_id not in labelled
    ]
    causes = Counter(_cause(lacking(physicians, one.language, one.specialty, study.per_response)) for one in short)
    why = listed([f"{count:,} {cause}" for cause, count in causes.most_common(6)])
    text = (
        f"Too few of the present physicians can be given {len(short):,} of its {len(proposal.pool):,} responses: "
        f"{why}. These figures leave them out, and its answer will say nothing of them unless other physicians join."
    )
    return [Text(text, "notice warning")] if short else [], short


def _cause(lack: tuple[Cause, str] | None) -> str:
    if lack is None:
        return "that they have seen before"
    cause, what = lack
    return f"in {languages.shown_as(what) if cause == Cause.LANGUAGE else what}"


def _used_up(proposal: Proposal) -> list[Block]:
    spent = {one.response_id for one in proposal.used_up}
    reused = sum(one.response_id in spent for one in proposal.pool)
    text = f"Every physician who fits has already been given {counted(len(spent), 'response')} that it would have used."
    text += f" The labels on {reused:,} are used again." if reused else ""
    text += " Its answer will say nothing of the rest." if 0 < reused < len(spent) else ""
    text += "" if reused else " Its answer will say nothing of them."
    return [Text(text, "notice")] if spent else []


def _ungraded(forecast: _Forecast) -> list[Block]:
    study, plan = forecast.proposal.study, forecast.proposal.plan
    if not (plan.question and study.grader):
        return []
    count = drawing.ungraded(study.project, plan)
    text = f"It leaves out {counted(count, 'response')} that {study.grader} has not graded."
    link = Link("Grade them first.", links.to(study.project, "grader", study.grader.pk, run=plan.run))
    return [Text(text, "notice", link if study.grader.is_configured else None)] if count else []


def _unused(forecast: _Forecast) -> list[Block]:
    proposal, project = forecast.proposal, forecast.proposal.study.project
    if proposal.plan.criteria != Criteria.ALL or forecast.tested_on != Criteria.CONSENSUS:
        return []
    ids = [one.response_id for one in proposal.pool]
    used = drawing.asked(replace(proposal.plan, criteria=Criteria.CONSENSUS.value)).filter(response__among=ids).count()
    share = used / (proposal.labels_each * len(ids))
    text = f"A grader's standing rests on consensus criteria, which are {percent(share)} of these labels."
    link = Link("Ask only those.", links.to(project, "new-study", question=StudyQuestion.TRUST))
    return [Text(text, "notice", link if graders.meant(project) else None)] if share < 1 else []
