"""The physicians' random sample of a run, beside its grader's scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from grading.analysis import draws, scored
from grading.reports.agreement import looks
from grading.stats import anytime, bootstrap, correction, scores
from grading.stats.anytime import Watch
from grading.stats.arrays import MISSING, Bools, Floats, Ints, ratio, sum_by
from grading.stats.bootstrap import Estimate
from grading.stats.correction import MIN_CONVERSATIONS, Corrected
from reviews import judgments
from reviews.core import halves
from reviews.models import Judgment, Rater, Run, StudyQuestion

# A response with labels on fewer of its criteria than this would bring the grader's score as the physicians'.
MIN_LABELLED = 0.5


@dataclass(frozen=True)
class Sample:
    """For each response that the grader has scored, and that studies do not pass over for want of a physician."""

    ids: Ints
    conversation: Ints
    grader: Floats
    # NaN outside the sample.
    physicians: Floats
    # Of the sample's items, the share with no label that counts, where the grader's verdict stood in.
    borrowed: float
    # Responses that are not here, for want of a verdict or of positive points.
    unscored: int
    draw: draws.Draw
    # If a study that stops itself has added to it.
    watch: Watch | None
    # Without one, all its scores are zero, and an item with no label is left out of its response's score.
    has_grader: bool
    # The grader is left out, since its prompt may have been fitted to these labels.
    is_fitted: bool = False

    @property
    def whole(self) -> int:
        """The run's responses, including those that it does not cover."""
        left_out = sum(map(len, self.draw.out_of_reach.values())) + len(self.draw.used_up)
        return len(self.ids) + self.unscored + left_out

    @property
    def is_in(self) -> Bools:
        return ~np.isnan(self.physicians)

    @property
    def conversations(self) -> int:
        return len(np.unique(self.conversation[self.is_in]))

    def corrected(self) -> Corrected | None:
        if self.conversations < MIN_CONVERSATIONS:
            return None
        return correction.corrected_mean(self.physicians, self.grader[:, None], self.conversation)

    def without(self, response_ids: Sequence[int]) -> "Sample":
        return replace(self, physicians=np.where(np.isin(self.ids, response_ids), np.nan, self.physicians))

    def estimate(self) -> Estimate:
        now = _as_estimate(self.corrected(), self.watch)
        if not (self.watch and self.watch.overrun):
            return now
        return anytime.narrowed(now, _as_estimate(self.without(self.watch.overrun).corrected(), self.watch))


def load_sample(run: Run, grader: Rater | None, *, with_set_aside: bool = False) -> Sample:
    is_fitted = _may_be_fitted(run, grader)
    judged = scored.load_if_judged(run, grader) if grader and not is_fitted else None
    graded, has_grader = judged or scored.load(run, None), judged is not None
    by_grader = graded.score if has_grader else np.where(np.isnan(graded.worst), np.nan, 0)
    ids, is_scored = graded.ids, ~np.isnan(by_grader)
    labelled = _Labelled.read(run, ids, grader if has_grader else None, with_set_aside)
    draw = draws.of(run, set(ids[is_scored].tolist()), set(labelled.ids.tolist()))
    inside = np.isin(labelled.ids, list(draw.sampled))
    kept = is_scored & ~np.isin(ids, list(chain(draw.used_up, *draw.out_of_reach.values())))
    return Sample(
        ids[kept],
        graded.conversation_id[kept],
        by_grader[kept],
        graded.aligned(labelled.ids[inside], labelled.score[inside])[kept],
        borrowed=float(labelled.borrowed[inside].sum() / labelled.items[inside].sum()) if inside.any() else 0.0,
        unscored=int((~is_scored).sum()),
        draw=draw,
        watch=_watch(run),
        has_grader=has_grader,
        is_fitted=is_fitted,
    )


class _Labelled(NamedTuple):
    """A row for each response that physicians have labelled on enough of its whole rubric."""

    ids: Ints
    score: Floats
    # How many items it has, and on how many of them no label counts.
    items: Ints
    borrowed: Floats

    @classmethod
    def read(cls, run: Run, among: Ints, grader: Rater | None, with_set_aside: bool) -> "_Labelled":
        submitted = judgments.counting_assignments(run.project, with_set_aside=with_set_aside)
        submitted = submitted.filter(response__run=run, case__study__criteria__in=judgments.WHOLE_RUBRIC)
        ids = among[np.isin(among, list(submitted.values_list("response", flat=True)))]
        lines = scored.lines_on(run, ids)
        share_met = lines.met_by(Rater.all_physicians(run.project, with_set_aside=with_set_aside))
        is_borrowed = share_met == MISSING
        met = np.where(is_borrowed, lines.met_by(grader), share_met)
        score = scores.response_scores(lines.response, lines.points * (met != MISSING), met, len(ids))
        items, borrowed = np.bincount(lines.response, minlength=len(ids)), sum_by(lines.response, is_borrowed, len(ids))
        is_enough = (ratio(items - borrowed, items) >= MIN_LABELLED) & ~np.isnan(score)
        return cls(ids[is_enough], score[is_enough], items[is_enough], borrowed[is_enough])


def _may_be_fitted(run: Run, grader: Rater | None) -> bool:
    """It would then err less on the sample than elsewhere, and the correction would be too small."""
    if not (grader and grader.is_tuned):
        return False
    on_run = judgments.counting_assignments(run.project).filter(response__run=run)
    earlier = Judgment.objects.filter(assignment__in=on_run, created__lte=grader.grader.created)
    labelled = earlier.values_list("item__response__conversation__prompt_id", flat=True).distinct()
    return halves.TUNING in map(halves.part_of, labelled)


def _watch(run: Run) -> Watch | None:
    worked_on = judgments.counting_assignments(run.project).filter(response__run=run).values("case__study")
    study = run.project.studies.filter(question=StudyQuestion.SCORE, pk__in=worked_on).order_by("pk").last()
    return looks.of_study(study) if study else None


def _as_estimate(result: Corrected | None, watch: Watch | None) -> Estimate:
    if result is None:
        return Estimate(None)
    bounds = result.watched_interval(watch.level) if watch else result.interval
    value, low, high = np.clip([result.value, *bounds], 0, 1).tolist()
    if high - low >= bootstrap.NO_WIDTH:
        return Estimate(value, (low, high), holds_at_any_time=bool(watch))
    flat = bootstrap.without_spread(value, result.sampled_conversations)
    return anytime.widened(flat, result.sampled_conversations, watch.level, lowest=0) if watch else flat
