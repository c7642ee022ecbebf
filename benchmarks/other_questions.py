"""For `studies`: which model is better, and what score physicians would give, each looked at after every fifth."""

from dataclasses import replace

import numpy as np

from benchmarks.coverage import PHYSICIAN_NOISE, World
from grading.stats import anytime, correction, scores, settling
from grading.stats.arrays import Floats
from grading.stats.settling import MIN_TO_SETTLE, Belief, ExpectedScore

LOOK_EVERY, MARGIN, BUDGET, TOTAL, WIDTH = 5, 0.05, 200, 1000, 0.1
SCORE_BUDGETS = (100, 120, 150)


def _scores(met_share: float, rng: np.random.Generator, size: int) -> Floats:
    return World(met_share).scores(rng, size, [PHYSICIAN_NOISE])[0]


def _compared(first: Floats, second: Floats) -> tuple[float, float] | None:
    """The interval that settles it, if one does."""
    for size in range(MIN_TO_SETTLE, len(first) + 1, LOOK_EVERY):
        difference = scores.run_scores(np.column_stack([first, second])[:size], np.ones((size, 2)), [(0, 1)])[-1]
        bounds = anytime.widened(difference, size, anytime.TWO_SIDED).interval
        if bounds and settling.is_difference_settled(*bounds, MARGIN):
            return bounds
    return None


def which_is_better(count: int) -> str:
    rng, lines = np.random.default_rng(8), []
    for difference in (0, 0.05, 0.1):
        shares = 0.6 + difference, 0.6
        deviation = float(np.subtract(*(_scores(share, rng, 100_000) for share in shares)).std())
        stated = settling.of_difference(Belief(difference), deviation, MARGIN, BUDGET).chance
        ended = [_compared(*(_scores(share, rng, BUDGET) for share in shares)) for _ in range(count)]
        wrong = np.mean([bounds is not None and not bounds[0] <= difference <= bounds[1] for bounds in ended])
        settled = np.mean([bounds is not None for bounds in ended])
        lines.append(f"Models {difference} apart: chance {stated:.0%} / {settled:.0%}, interval missed {wrong:.1%}")
    return "\n".join(lines)


def what_score(count: int) -> str:
    rng, world, conversation = np.random.default_rng(9), World(0.7), np.arange(TOTAL)
    sizes, covered = [], 0
    for _ in range(count):
        physician, graders = world.scores(rng, TOTAL, [PHYSICIAN_NOISE])
        for size in range(MIN_TO_SETTLE, TOTAL, LOOK_EVERY):
            result = correction.corrected_mean(np.where(conversation < size, physician, np.nan), graders, conversation)
            low, high = result.watched_interval(anytime.TWO_SIDED)
            if high - low <= WIDTH:
                break
        sizes.append(size)
        covered += low <= world.met_share <= high
    unknown = ExpectedScore.of(float(graders.var()), float(graders.var()) / TOTAL, 0, TOTAL, None)
    known = replace(unknown, residual=_residual(world, rng), doubt=0)
    lines = [f"A score to within {WIDTH}: {np.mean(sizes):.0f} responses, covered {covered / count:.1%}"]
    for budget in SCORE_BUDGETS:
        blind, told = (settling.of_score(expected, WIDTH, budget).chance for expected in (unknown, known))
        found = np.mean(np.array(sizes) <= budget)
        lines.append(f"  by {budget}: chance {blind:.0%}, or {told:.0%} knowing the grader's error / {found:.0%}")
    return "\n".join(lines)


def _residual(world: World, rng: np.random.Generator, total: int = 100_000) -> float:
    physician, graders = world.scores(rng, total, [PHYSICIAN_NOISE])
    physician[total // 10 :] = np.nan
    return correction.corrected_mean(physician, graders, np.arange(total)).residual_variance
