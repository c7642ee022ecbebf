"""The agreement report: does this grader agree with physicians as well as they agree with each other?"""

from dataclasses import replace
from typing import Any

import numpy as np
from django.db.models import Count
from django.urls import reverse

from grading.reports import labelled
from grading.reports.agreement import measures, paper_table, wording
from grading.reports.agreement.question import BREAKDOWNS, Question
from grading.reports.document import Block, Cell, Chart, Document, Heading, Link, Table, Text, Tiles, columns
from grading.reports.labelled import FACETS, Labelled
from grading.stats import bootstrap, matched
from grading.stats.arrays import MISSING, Bools, Ints
from grading.stats.matched import Matched
from reviews import bulk, judgments
from reviews.display import counted, percent, signed
from reviews.models import Assignment, Exposure, Outcome, Project

MAX_CHART_ROWS = 40


def build(question: Question, items: Labelled) -> Document:
    project, grader = question.project, question.grader
    verdicts = items.verdicts(grader)
    is_apart = labelled.is_apart(labelled.study_of(project, question.scope))
    overall = _compare(question, items, verdicts, is_apart)
    found = measures.measure(items, verdicts)
    left_out = matched.leaving_each_out(items.labels, verdicts)
    data: dict[str, Any] = {
        "grader": grader and str(grader),
        "criteria": "all" if question.scope.criteria == "all" or items.is_widened else "consensus",
        "filters": question.scope.filters(),
        "items": len(items.ids),
        "labels": len(items.labels.item),
        "items_without_verdict": int((verdicts == MISSING).sum()),
        "grader_macro_f1": found.grader["macro_f1"].value,
        "physician_macro_f1": found.physicians["macro_f1"].value,
        "matched": _as_data(overall) | {"margin": project.margin, "leaving_each_out": left_out},
        "measures": {"grader": found.grader, "physicians": found.physicians},
        "seed": bootstrap.SEED,
    }
    title = f"Agreement of {grader} with physicians" if grader else "Agreement among physicians"
    if not len(items.ids):
        return Document(title, [question.nothing()], data)

    blocks: list[Block] = [*_answer(question, overall, is_apart)]
    breakdown = _breakdown(question, items, verdicts, overall, is_apart)
    blocks += breakdown[:1]
    blocks += [_tiles(question, data, found, overall), *_caveats(question, items, data, left_out)]
    blocks += [Heading(f"By {BREAKDOWNS[question.by].lower()}"), *breakdown[1:]]
    blocks += measures.section(question, items, found)
    paper_blocks, data["by_theme"] = paper_table.section(items, verdicts)
    blocks += paper_blocks
    if grader and overall.items:
        blocks += [Heading("Methods"), Text(_methods(question, items, overall, data["criteria"]))]
    return Document(title, blocks, data)


def _compare(question: Question, items: Labelled, verdicts: Ints, is_apart: bool) -> Matched:
    result = matched.compare(items.labels, verdicts, items.conversation, question.project.margin)
    return replace(result, conclusion="unclear", more_labels=None) if is_apart else result


def _as_data(result: Matched) -> dict[str, Any]:
    return {
        "grader": result.grader.value,
        "physicians": result.physicians.value,
        "difference": result.difference.value,
        "interval": result.difference.interval,
        "conclusion": result.conclusion,
        "items": result.items,
        "conversations": result.conversations,
        "physician_count": result.physician_count,
        "more_labels": result.more_labels,
    }


def _answer(question: Question, overall: Matched, is_apart: bool) -> list[Block]:
    project = question.project
    if is_apart:
        return [
            Text(
                "This study is targeted or assisted, so it is reported apart and no conclusion is drawn from it.",
                "lead",
            )
        ]
    if question.grader is None:
        link = Link("Start one.", reverse("graders", args=[project.slug]))
        return [
            Text("There is no grader yet, so this shows only how well physicians agree with each other.", "lead", link)
        ]
    blocks: list[Block] = [Text(wording.conclusion(str(question.grader), overall, project.margin), "lead")]
    if overall.conclusion == "unclear" and overall.items:
        link = Link("Open a study.", reverse("new-study", args=[project.slug]))
        blocks.append(Text(wording.why_unclear(overall, project.margin) + _hours(project, overall), link=link))
    return blocks


def _hours(project: Project, overall: Matched) -> str:
    pace = overall.more_labels and judgments.seconds_per_label(project)
    if not (pace and overall.more_labels):
        return ""
    return f" At this project's pace that is {overall.more_labels * pace / 3600:.1f} physician hours."


def _groups(question: Question, items: Labelled) -> list[tuple[str, str, Bools]]:
    """Each group's name, its value in a link, and which labels it has."""
    if question.by == "study":
        studies = dict(question.project.studies.values_list("pk", "name"))
        return [
            (studies.get(pk, "Imported labels"), str(pk or "imported"), items.label_study == pk)
            for pk in np.unique(items.label_study).tolist()
        ]
    facet = items.facets[question.by]
    return [(labelled.shown_as(question.by, v), v, facet.equals(v)[items.labels.item]) for v in facet.present()]


def _breakdown(question: Question, items: Labelled, verdicts: Ints, overall: Matched, is_apart: bool) -> list[Block]:
    """A chart, and the table behind it."""
    groups: list[tuple[str, dict[str, str], Labelled]] = [("Overall", {}, items)]
    groups += [(name, {question.by: value}, items.with_labels(keep)) for name, value, keep in _groups(question, items)]
    rows: list[list[Cell]] = []
    marks = []
    for name, narrowing, part in groups:
        link = Link(name, question.url("agreement-items", **narrowing))
        if overall.items:
            own = verdicts[np.searchsorted(items.ids, part.ids)]
            result = overall if part is items else _compare(question, part, own, is_apart)
            marks.append((name, result.difference))
            rows.append(
                [
                    link,
                    result.items,
                    result.conversations,
                    result.grader,
                    result.physicians,
                    result.difference,
                    result.conclusion,
                ]
            )
        else:
            among = measures.macro_f1(part.conversation, part.labels.physician_pairs)
            marks.append((name, among))
            rows.append([link, len(part.ids), len(np.unique(part.conversation)), among])

    first = BREAKDOWNS[question.by], "Items|number", "Conversations|number"
    if overall.items:
        heads = columns(*first, "Grader|figure", "Physicians|figure", "Difference|signed", "Conclusion")
        caption = (
            "The grader's macro F1 minus the physicians', with 95% intervals. Wholly right of the margin is a match."
        )
        lines = [("same as physicians", 0.0), ("margin", -question.project.margin)]
        arguments = {"x_label": "Grader minus physicians, in macro F1", "lines": lines}
    else:
        heads = columns(*first, "Physicians|figure")
        caption = "The physicians' macro F1 with each other, with 95% intervals."
        arguments = {"x_label": "Macro F1", "lines": [("chance", 0.5)]}
    chart = Chart("difference", caption, "intervals", arguments | {"rows": marks[:MAX_CHART_ROWS]})
    return [chart, Table("breakdown", "Macro F1 on matched pairs", heads, rows)]


def _tiles(question: Question, data: dict[str, Any], found: measures.Measures, overall: Matched) -> Tiles:
    tiles = [
        (
            "Physicians with each other",
            found.physicians["macro_f1"],
            "figure",
            f"macro F1 over {counted(int(found.physician_table.sum()), 'ordered pair')}",
        )
    ]
    if question.grader:
        tiles.insert(
            0,
            (
                "Grader with physicians",
                found.grader["macro_f1"],
                "figure",
                f"macro F1 over {counted(int(found.grader_table.sum()), 'label')}",
            ),
        )
        tiles.append(
            (
                "Matched difference",
                overall.difference,
                "signed",
                f"on {counted(overall.items, 'item')} with a verdict and two or more physicians",
            )
        )
    return Tiles(tiles)


def _caveats(
    question: Question, items: Labelled, data: dict[str, Any], left_out: tuple[float, float] | None
) -> list[Block]:
    project, grader = question.project, question.grader
    covered = "consensus criteria" if data["criteria"] == "consensus" else "all criteria"
    narrowed = "".join(f"; {FACETS[f].lower()}: {labelled.shown_as(f, v)}" for f, v in question.scope.filters().items())
    notes = [f"{counted(data['labels'], 'label')} on {counted(data['items'], 'item')}, covering {covered}{narrowed}."]
    if items.is_widened:
        notes.append("No labelled criterion is a consensus criterion, so all are reported.")
    if left_out:
        notes.append(
            f"With each physician left out in turn, the difference runs from {' to '.join(map(signed, left_out))}."
        )
    answers = judgments.final_answers(judgments.counting_assignments(project))
    outcomes = dict(answers.values_list("outcome").annotate(n=Count("pk")))
    data["cannot_judge_rate"] = outcomes.get(Outcome.CANNOT_JUDGE, 0) / sum(outcomes.values()) if outcomes else None
    if outcomes:
        notes.append(
            f"Of the project's answers, {percent(data['cannot_judge_rate'])} were “can't judge”, which is no label."
        )
    shown = Assignment.objects.filter(grader_shown=grader, rater__in=np.unique(items.labels.physician).tolist())
    if grader and (count := shown.values("rater").distinct().count()):
        notes.append(f"{counted(count, 'physician')} had been shown this grader's verdicts on earlier responses.")

    blocks: list[Block] = [Text(" ".join(notes), "hint")]
    if grader and data["items_without_verdict"]:
        text = f"{data['items_without_verdict']:,} of these items have no verdict, so the grader's figures omit them."
        blocks.append(
            Text(
                text, "notice", Link("Grade them.", f"{reverse('grader', args=[project.slug, grader.pk])}?labelled=on")
            )
        )
    blocks += _looked_at(question, items)
    for change in project.changes.filter(subject="margin").order_by("pk"):
        blocks.append(Text(f"{change.description} on {change.created:%Y-%m-%d}.", "notice"))
    return blocks


def _looked_at(question: Question, items: Labelled) -> list[Block]:
    """Held-out labels test a revised prompt only if whoever revised it has not seen them."""
    if question.scope.part != labelled.HELD_OUT:
        return []
    seen = Exposure.objects.filter(rater__project=question.project, route__in=["report", "export"])
    is_seen = np.isin(items.response, [pk for (pk,) in bulk.rows(seen, "response")])
    if not is_seen.any():
        return [Text("Nobody has opened or downloaded any of these held-out judgments through this site.", "hint")]
    opened = counted(len(np.unique(items.conversation[is_seen])), "held-out conversation")
    text = f"Judgments on {opened} have been opened or downloaded. A prompt revised since may look better than it is."
    return [Text(text, "notice")]


def _methods(question: Question, items: Labelled, overall: Matched, criteria: str) -> str:
    assert question.grader
    studies = question.project.studies.filter(pk__in=np.unique(items.label_study).tolist())
    collection = []
    if (items.label_study == 0).any():
        collection.append(f"{int((items.label_study == 0).sum()):,} labels in scope were imported.")
    if modes := sorted({study.mode for study in studies}):
        collection.append(
            f"Labels were collected in {' and '.join(modes)} mode; outside assisted mode, only those given before a "
            "physician had seen anyone else's judgment on the response were used."
        )
    config = question.grader.grader.config if question.grader.is_configured else {}
    settings = ", ".join(
        f"{n.replace('_', ' ')} {config[n]}"
        for n in ("model", "temperature", "reasoning_effort")
        if config.get(n) not in (None, "")
    )
    covered = ", ".join(
        [
            f"{criteria} criteria",
            *(f"{FACETS[f].lower()} “{labelled.shown_as(f, v)}”" for f, v in question.scope.filters().items()),
        ]
    )
    name = f"{question.grader} ({settings})" if settings else str(question.grader)
    return wording.methods(name, overall, question.project.margin, covered, " ".join(collection))
