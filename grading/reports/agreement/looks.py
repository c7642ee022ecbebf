"""Was a sample's size fixed in advance, or may its results have decided it?"""

import numpy as np

from grading.analysis import loading
from grading.analysis.labelled import LabelArrays
from grading.models import Failure
from grading.stats.arrays import MISSING, Bools, Ints
from reviews import judgments
from reviews.models import Item, Project, Rater, Study
from reviews.studies import progress


def matched_part(items: LabelArrays, verdicts: Ints) -> LabelArrays:
    """The items and labels that the matched difference rests on."""
    return items.where(_is_paired(items) & (verdicts != MISSING))


def why_watched(project: Project, grader: Rater | None, items: LabelArrays, verdicts: Ints) -> str:
    """Why the conclusion needs an interval that holds at any time; empty if the ordinary one will do."""
    is_matched = _is_paired(items) & (verdicts != MISSING)
    sources = np.unique(items.label_study[is_matched[items.labels.item]]).tolist()
    if len(sources) > 1:
        return "labels were added to earlier ones"
    study = project.studies.filter(pk__in=sources).first()
    if study and (cause := why_open_ended(study, with_set_aside=items.with_set_aside)):
        return cause
    if sources and grader and _is_unfinished(project, grader, items.ids[_is_paired(items) & ~is_matched]):
        return "the grader has not been through all the labelled items"
    return ""


def why_open_ended(study: Study, *, with_set_aside: bool) -> str:
    """Empty if its size was fixed in advance and then reached."""
    if study.has_grown:
        return "the study was extended"
    if not progress.is_complete(study, with_set_aside=with_set_aside):
        return "labels are still being added" if study.is_open else "the study was closed before its end"
    return ""


def _is_paired(items: LabelArrays) -> Bools:
    return np.asarray(items.labels.physician_pairs.any(axis=1))


def _is_unfinished(project: Project, grader: Rater, ungraded: Ints) -> bool:
    """Whether any of these items could be put to the grader, and has not been."""
    if not (grader.is_configured and len(ungraded)):
        return False
    failed = Failure.objects.filter(job__grader=grader).exclude(item=None)
    (asked,) = loading.integer_columns([failed, judgments.ties(project).filter(rater=grader)], "item")
    never_asked = np.setdiff1d(ungraded, asked).tolist()
    return Item.objects.filter(pk__among=never_asked, response__text__isnull=False).exists()
