"""The paper's table by theme, and the reference's own output, for comparing with published figures."""

from typing import Any

import numpy as np

from grading.analysis import labelled
from grading.analysis.labelled import LabelArrays, LabelFilters
from grading.rendering.charts.strips import Dots, Strip
from grading.rendering.document import Block, Cell, Chart, Section, Table, Text, columns
from grading.reports.agreement.query import AgreementQuery
from grading.stats import bootstrap, pairs, paper
from grading.stats.arrays import MISSING, Floats, Ints, sum_by
from reviews.core import tags
from reviews.core.display import figure
from reviews.core.errors import UserError
from reviews.models import Project, Rater


def _by_cluster(
    items: LabelArrays, verdicts: Ints, item: Ints, physician: Ints, tables: Floats
) -> tuple[Floats, Ints, Floats]:
    """The grader's table for each cluster; the physicians' ids; and each one's table for each cluster."""
    clusters = items.facets["cluster"]
    size = len(clusters.names)
    ids, index = np.unique(physician, return_inverse=True)
    theirs = sum_by(index * size + clusters.codes[item], tables, len(ids) * size).reshape(len(ids), size, 4)
    return sum_by(clusters.codes, items.labels.grader_pairs(verdicts), size), ids, theirs


def section(query: AgreementQuery, items: LabelArrays, verdicts: Ints) -> tuple[list[Block], dict[str, Any]]:
    labels, clusters = items.labels, items.facets["cluster"]
    grader, _, physicians = _by_cluster(
        items, verdicts, labels.cells.item, labels.cells.physician, labels.pairs_by_cell
    )
    themes = np.array([tags.theme_of_cluster(name) for name in clusters.names])
    present = {tags.theme_of_cluster(name) for name in clusters.present()}
    found = {t: paper.theme_row(grader[themes == t], physicians[:, themes == t]) for t in tags.THEMES if t in present}
    data = {
        theme: {
            "grader": r.grader,
            "physicians": r.physicians,
            "percentile": r.percentile,
            "physicians_over_50": len(r.experienced),
        }
        for theme, r in found.items()
    }
    if not found:
        return [], data
    rows: list[list[Cell]] = [
        [tags.shown_as(t), r.physicians, r.grader, r.percentile, len(r.experienced)] for t, r in found.items()
    ]
    strips = [
        Strip(
            tags.shown_as(theme),
            "" if r.grader is None else f"grader {figure(r.grader)}",
            [r.experienced, r.occasional, [] if r.grader is None else [r.grader]],
            query.url("agreement-items", theme=theme),
        )
        for theme, r in found.items()
    ]
    dots = Dots(strips, ["Physician, over 50 pairs", "With fewer", "Grader"], "Macro F1, by the paper's method")
    heads = columns(
        "Theme",
        "Physicians|figure",
        "Grader|figure",
        "Grader's percentile|number",
        "Physicians with over 50 pairs|number",
    )
    text = (
        "The HealthBench paper averages macro F1 over each theme's consensus criteria, for each rater apart. That "
        "flatters a grader, whose cells are large while each physician's are tiny. Use it to compare with the "
        "paper, and draw no conclusion from it."
    )
    chart = Chart("paper", dots, "Each physician is a dot, and the grader is a ring.")
    blocks: list[Block] = [Text(text), chart, Table("paper", "The paper's table by theme", heads, rows)]
    return [Section("paper", "By the paper's method", blocks, "To compare with HealthBench's published table")], data


def simple_evals(project: Project, grader: Rater | None, filters: LabelFilters) -> dict[str, Any]:
    """With a grader, this covers only the items that it has verdicts on, as every run of the reference does."""
    items = labelled.load(project, filters)
    if items.has_scales:
        raise UserError("These labels are on scales, and simple-evals has only yes and no.", about="format")
    verdicts = items.verdicts(grader)
    if grader:
        items, verdicts = items.where(verdicts != MISSING), verdicts[verdicts != MISSING]
    labels = items.labels
    # Here alone, a physician's second label on an item counts as another physician's.
    own = labels.sides(labels.level)
    tables = pairs.table(own, np.column_stack([labels.met, labels.unmet])[labels.item] - own)
    model, ids, physicians = _by_cluster(items, verdicts, labels.item, labels.physician, tables)

    prefixes = [name and f"{name}: " for name in items.facets["cluster"].names]
    known = dict(project.raters.values_list("pk", "name"))
    by_physician: dict[str, dict[str, Any]] = {}
    for pk, own in zip(ids.tolist(), physicians, strict=True):
        for key, metric in _keyed("physician", prefixes, own).items():
            by_physician.setdefault(key, {})[known[pk]] = metric
    by_model = _keyed("model", prefixes, model)

    metrics: dict[str, Any] = {}
    sizes = labels.met + labels.unmet
    rows = {"num_physician_labels": sizes, "percent_physician_pos": labels.met / sizes}
    if grader:
        rows["model_predicted_positive"] = verdicts.astype(float)
    codes = items.facets["cluster"].codes
    rows |= {
        f"{prefixes[code]}{name}": values[codes == code]
        for code in np.unique(codes).tolist()
        if prefixes[code]
        for name, values in rows.items()
    }
    if grader:
        rows["score"] = verdicts.astype(float)
    for name, values in rows.items() if len(sizes) else ():
        metrics |= {} if name == "score" else {name: float(values.mean())}
        metrics |= {
            f"{name}:n_samples": len(values),
            f"{name}:bootstrap_std": bootstrap.spread_of_mean(values, clip=False),
        }
    metrics |= {key: metric["value"] for key, metric in by_model.items()}
    return {
        "score": metrics.get("pairwise_model_f1_balanced"),
        "metrics": metrics,
        "metadata": {"model_agreement_metrics": by_model, "physician_agreement_metric_lists": by_physician},
    }


def _keyed(rater: str, prefixes: list[str], tables: Floats) -> dict[str, dict[str, Any]]:
    named = [index for index, prefix in enumerate(prefixes) if prefix]
    values, sizes = paper.reference_metrics(np.vstack([tables.sum(axis=0), tables[named]]))
    starts = ["", *(prefixes[index] for index in named)]
    return {
        f"{starts[row]}pairwise_{rater}_{paper.METRICS[column]}": {
            "n": int(sizes[row, column]),
            "value": float(values[row, column]),
        }
        for row, column in np.argwhere(~np.isnan(values))
    }
