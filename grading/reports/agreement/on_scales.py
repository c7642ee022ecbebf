"""Beside the headline, for criteria on scales: weighted kappa, alpha, the ICC, and how often raters are close."""

from typing import Any

from grading.analysis.labelled import LabelArrays
from grading.rendering.document import Block, Cell, Link, Section, Table, Text, columns
from grading.reports.agreement import physicians
from grading.reports.agreement.query import AgreementQuery
from grading.stats import ordinal
from grading.stats.arrays import Ints
from grading.stats.ordinal import ScaleAgreement
from reviews.people import access

MEANINGS = (
    "Weighted kappa is Scott's pi with quadratic weights, over all pairs. Alpha is Krippendorff's, for ordered levels. "
    "The ICC is the share of the labels' variance that lies between responses: ICC(2,1) where every physician rated "
    "everything, and otherwise ICC(1,1). Each is 1 for perfect agreement and 0 for none beyond chance."
)


def build(query: AgreementQuery, items: LabelArrays, verdicts: Ints) -> tuple[list[Block], dict[str, Any]]:
    overall = ordinal.measure(items.labels, verdicts, items.conversation)
    names = items.facets["criterion"]
    each = {}
    for name in names.present():
        keep = names.equals(name)
        part = items.where(keep)
        each[name] = overall if keep.all() else ordinal.measure(part.labels, verdicts[keep], part.conversation)
    rows = [(Link(name, query.url("agreement", criterion=name)), found) for name, found in each.items()]
    if not any(found is overall for found in each.values()):
        rows.insert(0, (Link("Overall", query.url("agreement-items")), overall))
    blocks: list[Block] = [_among_physicians(rows), *([_with_grader(query, rows)] if query.grader else [])]
    blocks += [physicians.every_pair(items, access.physician_names(None, query.project))]
    section = Section("measures", "Other measures", [Text(MEANINGS), *blocks], "Weighted kappa, alpha, ICC")
    return [section], _as_data(overall) | {"by_criterion": {name: _as_data(found) for name, found in each.items()}}


def _as_data(found: ScaleAgreement) -> dict[str, Any]:
    among = {
        "weighted_kappa": found.physicians.weighted_kappa.value,
        "alpha": found.alpha.value,
        "icc": found.icc.value,
        "icc_form": None if found.icc.value is None else found.icc_form,
        "exact": found.physicians.exact.value,
        "within_one": found.physicians.within_one.value,
    }
    return {"physicians": among, "grader_weighted_kappa": found.grader.weighted_kappa.value}


def _among_physicians(results: list[tuple[Link, ScaleAgreement]]) -> Table:
    rows: list[list[Cell]] = []
    for link, found in results:
        is_pooled = found.alpha.value is None and found.physicians.weighted_kappa.value is not None
        of_one_scale: list[Cell] = ["", "", ""] if is_pooled else [found.alpha, found.icc, found.icc_form]
        close = found.physicians
        rows.append([link, close.weighted_kappa, close.exact, close.within_one, *of_one_scale])
    heads = columns("Criterion", "Weighted kappa|figure", "Same level|percent", "Within one level|percent")
    heads += columns("Alpha|figure", "ICC|figure", "Form of the ICC")
    return Table("measures", "Physicians with each other", heads, rows, has_overall=len(rows) > 1)


def _with_grader(query: AgreementQuery, results: list[tuple[Link, ScaleAgreement]]) -> Table:
    rows: list[list[Cell]] = [
        [link, found.grader.weighted_kappa, found.grader.exact, found.grader.within_one] for link, found in results
    ]
    heads = columns("Criterion", "Weighted kappa|figure", "Same level|percent", "Within one level|percent")
    note = "Each verdict against every label on its item."
    return Table(
        "grader_measures", f"{query.grader} with physicians", heads, rows, has_overall=len(rows) > 1, note=note
    )
