"""Replacing a grader: which candidates match physicians, at what cost, and what they do to old scores."""

from dataclasses import replace

from django.db.models import QuerySet

from grading.analysis import costs, scored
from grading.analysis.labelled import LabelArrays
from grading.models import Job
from grading.rendering.document import Answer, Block, Cell, Document, Link, Section, Table, Text, columns
from grading.reports.agreement import answer, on_reference, on_scores, shifts, side_by_side
from grading.reports.agreement.query import AgreementQuery
from reviews.core.display import listed, money
from reviews.models import Project, Rater

TITLE = "Replace a grader"
MAX_CANDIDATES = 11


def _tests(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind="settle", grader__is_archived=False).defer("exchanges").order_by("-pk")


def tried_for(project: Project, old: Rater | None) -> list[Rater]:
    """The latest that were tried in its place, but for those that were cancelled with nothing to show."""
    tests = [job for job in _tests(project).select_related("grader") if job.params["replaces"] == (old and old.pk)]
    kept = [job.grader for job in tests if job.grader and (job.done or job.state != Job.State.CANCELLED)]
    return sorted(list(dict.fromkeys(kept))[:MAX_CANDIDATES], key=lambda grader: grader.pk)


def was_tried(grader: Rater) -> bool:
    return _tests(grader.project).filter(grader=grader).exists()


def predecessor(project: Project) -> Rater | None:
    """The grader in whose place the project's was tried."""
    test = _tests(project).filter(grader=project.grader_id).exclude(params__replaces=None).first()
    return project.raters.filter(pk=test.params["replaces"]).first() if test else None


def build(
    query: AgreementQuery, items: LabelArrays, old: Rater | None, candidates: list[Rater], with_scores: bool = True
) -> Document:
    """`query` names no grader, so that `items` are all that have labels.

    A page does without the agreement on scores until that fold is opened.
    """
    graders = [*filter(None, [old]), *candidates]
    compared = [block for block in side_by_side.blocks(query, items, graders) if not isinstance(block, Answer)]
    folded = [block for block in compared if isinstance(block, Section)]
    shown = [block for block in compared if not isinstance(block, Section)]
    lead = _on_reference(query.project, candidates) or _lead(query.project, candidates)
    scores = [_scores_fold(_on_scores(query, items, graders) if with_scores else [])] if shown else []
    return Document(TITLE, [lead, *shown, *_shifts(old, candidates), *scores, *folded])


def _on_reference(project: Project, candidates: list[Rater]) -> Answer | None:
    """The answer where every candidate that has a figure has it only against reference labels."""
    found = {grader: answer.alone(project, grader).data for grader in candidates}
    if any(data["standing"] != "untested" and not data["reference"] for data in found.values()):
        return None
    references = {grader: data["reference"] for grader, data in found.items() if data["reference"]}
    if not references:
        return None
    said = [f"{grader} {on_reference.in_brief(reference)}" for grader, reference in references.items()]
    return Answer(" ".join([*said, "Too few items have two physicians' labels to show that a grader matches them."]))


def _lead(project: Project, candidates: list[Rater]) -> Answer:
    standings = {grader: answer.conclusion_on(project, grader) for grader in candidates}
    matching, short = ([grader for grader in candidates if standings[grader] == kind] for kind in ("matches", "below"))
    sentences = [_who_matches(matching) if matching else "No candidate has yet been shown to match the physicians."]
    sentences += [_falls_short(project, grader) for grader in short]
    if (matching or short) and (unsettled := [one for one in candidates if one not in matching + short]):
        sentences.append(f"It is not settled for {_names(unsettled)}.")
    return Answer(" ".join(sentences))


def _falls_short(project: Project, grader: Rater) -> str:
    """The table has its conclusion on the whole, which a failing part can hide behind."""
    found = answer.alone(project, grader).data
    if found["standing"] == "below":
        return f"{grader} falls short."
    return f"{grader} falls short on {listed(found['falls_short_on'] or ['criteria on scales'])}."


def _who_matches(matching: list[Rater]) -> str:
    prices = {grader: price for grader in matching if (price := costs.per_thousand_verdicts(grader)) is not None}
    said = f"{_names(matching)} {'matches' if len(matching) == 1 else 'match'} the physicians"
    if len(prices) < len(matching):
        return f"{said}."
    cheapest = min(prices, key=prices.__getitem__)
    cost = f"{money(prices[cheapest])} for 1,000 verdicts"
    return f"{said}, at {cost}." if len(matching) == 1 else f"{said}. {cheapest} costs least: {cost}."


def _names(graders: list[Rater]) -> str:
    return listed([str(grader) for grader in graders])


def _on_scores(query: AgreementQuery, items: LabelArrays, graders: list[Rater]) -> list[Block]:
    rows: list[list[Cell]] = []
    for grader in graders:
        own = replace(query, grader=grader)
        if found := on_scores.measure(own, items, own.judged_verdicts(items)):
            link = Link(str(grader), own.url("agreement", section="scores"))
            rows.append([link, found.responses, found.bias, found.mean_absolute_error, found.correlation])
    if not rows:
        return [Text("No response has a score to compare.")]
    heads = columns("Grader", "Responses|number", "Bias|signed", "Mean absolute error|figure", "Correlation|figure")
    note = f"Each on the responses that it has graded, over their labelled criteria. {on_scores.MEANINGS}"
    return [Table("scores", "Each grader's scores against the physicians'", heads, rows, note=note)]


def _scores_fold(blocks: list[Block]) -> Section:
    summary = "Bias, error and correlation for each response"
    return Section(on_scores.FOLD, "Agreement on scores", blocks, summary, is_deferred=True)


def _shifts(old: Rater | None, candidates: list[Rater]) -> list[Block]:
    if not (before := shifts.earlier(old)):
        return [Text("No run has been graded, so there are no old scores to carry over.", "hint")] if old else []
    begun = scored.graders_on(shifts.runs_of(before))
    return [block for new in candidates if new in begun and new != before for block in shifts.blocks(before, new)]
