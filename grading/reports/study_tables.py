"""The tables of a study's page."""

from grading.analysis import labelled
from grading.analysis.labelled import LabelFilters
from grading.rendering import links
from grading.rendering.document import Cell, Column, Link, Table, columns
from grading.reports.agreement import physicians, wording
from reviews.judgments import graders
from reviews.models import Study
from reviews.studies import progress

WORK_HEADS = columns(
    *("Physician", "Worth a look", "Responses|number", "Labels|number", "Active time|duration"),
    *("Seconds a criterion|decimal", "Said yes|percent", "Can't judge|percent", "Skipped|number"),
    "Too late to count|number",
)


def each_physician(study: Study, names: dict[int, str]) -> Table:
    grader, agreement, measure = study.grader or graders.meant(study.project), {}, wording.MACRO_F1
    if study.selection != Study.Selection.DISPUTES:
        items = labelled.load(study.project, LabelFilters("all", study=str(study.pk)))
        agreement, measure = physicians.macro_f1_of_each(items, grader), wording.measure(items)
    sides = [Column("Agreement with peers", "figure"), *([Column(f"With {grader}", "figure")] if grader else [])]
    rows: list[list[Cell]] = []
    for work in progress.by_physician(study):
        amounts = work.responses, work.labels, work.active_seconds, work.seconds_per_criterion
        habits = work.met_share, work.cannot_judge_share, work.skipped, work.late
        agrees = agreement.get(work.rater_id, (None, None))[: len(sides)]
        aside = f" ({work.set_aside:,} set aside)" if work.set_aside else ""
        rows.append([names[work.rater_id] + aside, _worth_a_look(study, work), *amounts, *habits, *agrees])
    note = "Active time leaves out a hidden tab, and anything past three minutes without a key, a tap or a scroll."
    heads = [*WORK_HEADS, *sides]
    return Table("physicians", "Physicians", heads, rows, note=f"{note} {measure}", shown=len(rows))


def _worth_a_look(study: Study, work: progress.PhysicianWork) -> Cell:
    if work.signs:
        url = links.to(study.project, "set-aside", whose=f"physician-{work.rater_id}")
        return Link(f"{'; '.join(work.signs)}: set aside?", url)
    return ""
