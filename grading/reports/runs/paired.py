"""The first of two runs less the second, with an interval that fits how their labels were gathered."""

from dataclasses import replace

import numpy as np

from grading.analysis.alike import CommonConversations
from grading.analysis.checklist import Asked, Results
from grading.reports.agreement import looks
from grading.reports.runs.board import Leaderboard
from grading.reports.runs.gate import Contrast
from grading.stats import anytime, contrasts
from grading.stats.anytime import Watch
from grading.stats.bootstrap import Estimate
from grading.stats.settling import MIN_TO_SETTLE
from reviews import judgments


def watch_of(board: Leaderboard) -> Watch | None:
    """None unless the physicians' sample may have been decided by its results."""
    if not (board.grader and board.grader.is_physicians):
        return None
    if board.study:
        return looks.of_study(board.study)
    given = judgments.counting_assignments(board.project, with_set_aside=board.grader.has_set_aside)
    studies = list(
        board.project.studies.filter(pk__in=given.filter(response__run__in=board.runs).values("case__study"))
    )
    if len(studies) > 1:
        return Watch(looks.ADDED_TO)
    watch = looks.of_study(studies[0], with_set_aside=board.grader.has_set_aside) if studies else None
    # Either run may turn out to be the better one, whatever the study was for.
    return watch and replace(watch, level=min(watch.level, anytime.TWO_SIDED))


def by_score(alike: CommonConversations, watch: Watch | None) -> list[Estimate]:
    """Each run's score, and then the difference."""
    first, second, difference = alike.scores([(0, 1)])
    if not watch:
        return [first, second, difference]
    difference = anytime.widened(difference, alike.size, watch.level)
    earlier = replace(alike, shared=alike.shared.copy())
    for run, ranks in zip(alike.runs, alike.ranks, strict=True):
        earlier.shared[ranks[np.isin(run.ids, watch.overrun)]] = False
    if MIN_TO_SETTLE <= earlier.size < alike.size:
        difference = anytime.narrowed(difference, by_score(earlier, watch)[-1])
    return [first, second, difference]


def by_criterion(results: Results, watch: Watch | None) -> list[Contrast]:
    found = _uncorrected(results, watch)
    if watch and watch.overrun:
        judged = [one for each in results.judged.values() for one in each]
        later = [pk for one in judged for pk in one.conversation_id[np.isin(one.response_id, watch.overrun)]]
        for asked, then in _uncorrected(results.to(np.setdiff1d(results.conversation_ids, later)), watch).items():
            found[asked] = _narrowed(found[asked], then)
    p_values = {asked: one.p for asked, one in found.items() if one.p is not None}
    adjusted = dict(zip(p_values, contrasts.holm(list(p_values.values())), strict=True))
    return [replace(one, p=adjusted.get(asked)) for asked, one in found.items()]


def _uncorrected(results: Results, watch: Watch | None) -> dict[Asked, Contrast]:
    found = {}
    for asked, share in results.differences().items():
        size = len(np.unique(results.judged[asked][0].conversation_id))
        p = contrasts.p_value(share, size, is_watched=bool(watch)) if share.interval else None
        difference = anytime.widened(share, size, watch.level) if watch else share
        found[asked] = Contrast(asked, size, asked.in_values(difference, is_difference=True), p)
    return found


def _narrowed(now: Contrast, then: Contrast) -> Contrast:
    difference = anytime.narrowed(now.difference, then.difference)
    if then.conversations < MIN_TO_SETTLE or difference == now.difference or now.p is None or then.p is None:
        return now
    return replace(now, difference=difference, p=min(now.p, then.p))
