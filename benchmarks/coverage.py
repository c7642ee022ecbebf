"""Do the intervals cover the truth as often as they say? A seeded simulation, with simulated raters.

python -m benchmarks.coverage [--trials 2000]

Each item has a hidden quality, part of it shared by its conversation. A rater says "met" if the quality
plus their own noise passes a threshold. The truth is taken from one very large sample.
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from scipy.optimize import brentq

from benchmarks import coverage_on_scales
from grading.stats import anytime, correction, matched
from grading.stats.arrays import Bools, Floats
from grading.stats.pairs import Labels

MARGIN = 0.05
PHYSICIAN_NOISE = 0.75  # gives physicians a macro F1 near 0.7 with each other, as in the published data
GUESSING_NOISE = 1e6
SHARED = 0.3  # the share of the quality's variance that belongs to the conversation
META_ITEMS, RUBRIC_ITEMS = 8, 11  # per conversation, as published
TRUTH_CONVERSATIONS = 500_000
# A study on the site: one response a conversation, with its consensus criteria.
STUDY_ITEMS, LOOK_EVERY, MOST_RESPONSES = 2, 10, 2000


@dataclass(frozen=True)
class World:
    met_share: float
    grader_noise: float = PHYSICIAN_NOISE
    physician_noise: float = PHYSICIAN_NOISE

    def qualities(self, rng: np.random.Generator, conversations: int, items: int) -> Floats:
        shared, own = rng.standard_normal((conversations, 1)), rng.standard_normal((conversations, items))
        return np.asarray(SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * own)

    def judge(self, rng: np.random.Generator, qualities: Floats, noise: float, lenience: float = 0) -> Bools:
        seen = (qualities + noise * rng.standard_normal(qualities.shape)) / (1 + noise**2) ** 0.5
        return np.asarray(seen + lenience > NormalDist().inv_cdf(1 - self.met_share))

    def meta_evaluation(
        self, rng: np.random.Generator, conversations: int, items: int = META_ITEMS
    ) -> tuple[Labels, np.ndarray]:
        qualities = self.qualities(rng, conversations, items).ravel()
        is_met = np.concatenate([self.judge(rng, qualities, self.physician_noise) for _ in range(2)])
        size = len(qualities)
        labels = Labels(np.tile(np.arange(size), 2), np.repeat([0, 1], size), is_met.astype(np.int64), size)
        return labels, self.judge(rng, qualities, self.grader_noise).astype(np.int64)

    def truth(self) -> Floats:
        counts = matched.matched_counts(*self.meta_evaluation(np.random.default_rng(0), TRUTH_CONVERSATIONS))
        return matched.figures(counts.sum(axis=0))

    def true_difference(self) -> float:
        return float(self.truth()[2])

    def scores(self, rng: np.random.Generator, conversations: int, noises: Sequence[float]) -> tuple[Floats, Floats]:
        """One physician's score for each response, and those of graders that are all too lenient."""
        qualities, points = self.qualities(rng, conversations, RUBRIC_ITEMS), np.arange(RUBRIC_ITEMS) % 10 + 1
        judged = [self.judge(rng, qualities, PHYSICIAN_NOISE), *(self.judge(rng, qualities, n, 0.2) for n in noises)]
        physician, *graders = (met @ points / points.sum() for met in judged)
        return physician, np.column_stack(graders)


def at_the_margin(met_share: float, physician_noise: float = PHYSICIAN_NOISE) -> World:
    """The world whose grader is exactly the margin below the physicians."""
    world = World(met_share, physician_noise=physician_noise)
    noise = brentq(lambda noise: replace(world, grader_noise=noise).true_difference() + MARGIN, 0.9, 2.5, xtol=1e-3)
    return replace(world, grader_noise=noise)


def lead_concludes(world: World, rng: np.random.Generator, planned: int, margin: float) -> str:
    """The lead opens a study, reads the report at every tenth response, and stops at its first conclusion.

    While it is unclear they extend the study, even where the report says that no practical number would settle it.
    """
    labels, verdicts = world.meta_evaluation(rng, MOST_RESPONSES, STUDY_ITEMS)
    conversation = np.arange(len(verdicts)) // STUDY_ITEMS
    so_far = matched.matched_counts(labels, verdicts).cumsum(axis=0)
    spreads = np.zeros(2)
    for size in range(matched.MIN_CONVERSATIONS, MOST_RESPONSES + 1, LOOK_EVERY):
        items = size * STUDY_ITEMS
        difference, over_guessing = matched.figures(so_far[items - 1])[2:]
        # The bootstrap is what takes the time, so a look is skipped if its figures are nowhere near a conclusion.
        near = 0.7 * anytime.multiplier(size) * spreads / size**0.5
        is_near = difference + margin < -near[0] or (difference + margin > near[0] and over_guessing > near[1])
        if spreads.any() and not is_near and size != planned:
            continue
        seen = labels.item < items
        part = Labels(labels.item[seen], labels.physician[seen], labels.level[seen], items)
        watch = None if size == planned else anytime.Watch("the lead is watching")
        result = matched.compare(part, verdicts[:items], conversation[:items], margin, watch)
        if result.conclusion != "unclear":
            return result.conclusion
        spreads = np.array([result.difference.error or 0, result.over_guessing.error or 0]) * size**0.5
    return "unclear"


def watching_trials(world: World, planned: int, trials: int) -> str:
    rng = np.random.default_rng([4, planned])
    grader, physicians, difference, _ = world.truth()
    margin = MARGIN if world.grader_noise == GUESSING_NOISE else -difference
    matches = sum(lead_concludes(world, rng, planned, margin) == "matches" for _ in range(trials))
    return f"concluded “matches” {matches / trials:.1%} (physicians {physicians:.3f}, grader {grader:.3f})"


def difference_trials(world: World, conversations: int, trials: int) -> str:
    truth, rng = world.true_difference(), np.random.default_rng([1, conversations])
    conversation = np.repeat(np.arange(conversations), META_ITEMS)
    covered = matches = 0
    for _ in range(trials):
        result = matched.compare(*world.meta_evaluation(rng, conversations), conversation, -truth)
        assert result.difference.interval
        covered += result.difference.interval[0] <= truth <= result.difference.interval[1]
        matches += result.conclusion == "matches"
    return f"covered {covered / trials:.1%}, concluded “matches” {matches / trials:.1%} (true difference {truth:.4f})"


def _corrected(
    world: World, rng: np.random.Generator, total: int, sample: int, noises: Sequence[float]
) -> tuple[correction.Corrected, Floats]:
    physician, graders = world.scores(rng, total, noises)
    physician[sample:] = np.nan
    return correction.corrected_mean(physician, graders, np.arange(total)), physician[:sample]


def correction_trials(world: World, conversations: int, trials: int) -> str:
    rng, sample = np.random.default_rng([2, conversations]), max(correction.MIN_CONVERSATIONS, conversations // 10)
    intervals = [_corrected(world, rng, conversations, sample, [PHYSICIAN_NOISE])[0].interval for _ in range(trials)]
    return f"covered {np.mean([low <= world.met_share <= high for low, high in intervals]):.1%} ({sample} sampled)"


def saving(noises: Sequence[float], trials: int) -> float:
    """The share of labels saved: physicians alone need more, by the ratio of the variances, for the same width."""
    rng = np.random.default_rng(3)
    results = [_corrected(World(0.7), rng, 3000, 300, noises) for _ in range(trials)]
    alone = np.mean([sample.var() / len(sample) for _, sample in results])
    return float(1 - np.mean([result.standard_error**2 for result, _ in results]) / alone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    with ProcessPoolExecutor() as pool:
        worlds = list(pool.map(at_the_margin, [0.7, 0.9]))
        cells = [
            (f"{name}, {world.met_share:.0%} met, {size:,} conversations", pool.submit(trial, world, size, trials))
            for name, trial in (("Difference", difference_trials), ("Corrected score", correction_trials))
            for world in worlds
            for size in (100, 3000)
        ]
        cells += [
            (
                f"On a scale, {shape}, {size:,} conversations",
                pool.submit(coverage_on_scales.trials, shape, size, trials),
            )
            for shape in coverage_on_scales.SHAPES
            for size in (100, 1000)
        ]
        guessing = [World(0.77, GUESSING_NOISE, noise) for noise in (GUESSING_NOISE, 2.1, 1.38)]
        watched = [(world, size) for world in [at_the_margin(0.77, 1.0), *worlds] for size in (100, 500)]
        cells += [
            (f"Watched, {world.met_share:.0%} met, {size} planned", pool.submit(watching_trials, world, size, trials))
            for world, size in [*watched, *((world, 200) for world in guessing)]
        ]
        for name, result in cells:
            print(f"{name}: {result.result()}", flush=True)
    for quality, noise in (("poor", 2.0), ("like a physician", PHYSICIAN_NOISE), ("better than a physician", 0.3)):
        one, three = (saving([noise] * count, trials // 10) for count in (1, 3))
        print(f"Labels saved, grader {quality}: {one:.0%} with one, {three:.0%} with three that err independently")


if __name__ == "__main__":
    main()
