"""How much physician time does a conclusion take? Whole studies, with simulated raters.

python -m benchmarks.studies [--trials 1000]

The raters are those of `coverage`. A study is looked at after every response, by the functions that stop a real one,
and is planned by those behind the review step.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks import other_questions
from benchmarks.coverage import MARGIN, World
from grading.stats import anytime, matched, settling
from grading.stats.arrays import Floats, Ints, sum_by_present
from grading.stats.bootstrap import Estimate
from grading.stats.matched import Matched
from grading.stats.pairs import Labels
from grading.stats.settling import Belief, ExpectedAgreement

READING_SECONDS, LABEL_SECONDS = 60, 15
# As published: 57,237 criteria on 5,000 conversations, of which 3,671 have consensus criteria, about two each.
CRITERIA_EACH, WITH_CONSENSUS, CONSENSUS_EACH = 57_237 / 5000, 3671 / 5000, 2
MOST_RESPONSES, PILOT = 3671, 60
BUDGETS = (5, 10, 20, 40)
# Physicians who agree at 0.65, with 77% of labels met.
PHYSICIANS = World(0.77, physician_noise=1.0)
WATCH = anytime.Watch("it stops itself", anytime.ONE_SIDED)


class Sample(NamedTuple):
    labels: Labels
    verdicts: Ints
    # For each item, in order. Each conversation has one response.
    conversation: Ints

    @classmethod
    def of(cls, world: World, rng: np.random.Generator, size: int) -> "Sample":
        return cls(*world.meta_evaluation(rng, size, CONSENSUS_EACH), np.arange(size).repeat(CONSENSUS_EACH))

    def look(self, size: int, watch: anytime.Watch | None) -> Matched:
        rows = self.conversation < size
        labels = self.labels.only(rows[self.labels.item])[1]
        return matched.compare(labels, self.verdicts[rows], self.conversation[rows], MARGIN, watch)


@cache
def _differences() -> tuple[Floats, Floats]:
    noises = np.geomspace(30, 0.1, 20)
    return np.array([replace(PHYSICIANS, grader_noise=noise).true_difference() for noise in noises]), noises


@cache
def world_at(difference: float) -> World:
    """By interpolation, corrected once against the truth that it gives."""
    first = replace(PHYSICIANS, grader_noise=float(np.interp(difference, *_differences())))
    return replace(PHYSICIANS, grader_noise=float(np.interp(2 * difference - first.true_difference(), *_differences())))


def run_until_settled(sample: Sample) -> tuple[str, int]:
    """The conclusion, and the number of responses that it took."""
    for size in _worth_a_look(sample):
        if (conclusion := sample.look(size, WATCH).conclusion) != "unclear":
            return conclusion, size
    return "unclear", int(sample.conversation[-1]) + 1


def _worth_a_look(sample: Sample) -> list[int]:
    """The bootstrap is what takes the time, so a size is skipped if the delta method puts it short of a conclusion."""
    counts = sum_by_present(sample.conversation, matched.matched_counts(sample.labels, sample.verdicts))
    sums, sizes, step = counts.cumsum(axis=0), np.arange(len(counts)) + 1, 1e-4
    figures = matched.figures(sums)[:, 2:]
    slopes = (matched.figures(sums[:, None] + step * np.eye(8))[..., 2:] - figures[:, None]) / step
    products = (counts[:, :, None] * counts[:, None]).cumsum(axis=0)
    errors = np.sqrt(np.maximum(((products @ slopes) * slopes).sum(axis=1), 0))
    near = 0.92 * np.array([anytime.multiplier(size, WATCH.level) for size in sizes.tolist()])[:, None] * errors
    from_margin, over_guessing = figures[:, 0] + MARGIN, figures[:, 1]
    is_near = (from_margin < -near[:, 0]) | ((from_margin > near[:, 0]) & (over_guessing > near[:, 1]))
    return [int(size) for size in sizes[is_near & (sizes >= matched.MIN_CONVERSATIONS)]]


def hours(responses: float, labels_each: float) -> float:
    return 2 * responses * (READING_SECONDS + LABEL_SECONDS * labels_each) / 3600


def affordable(budget: float) -> int:
    return int(budget / hours(1, CONSENSUS_EACH))


def planned(expected: ExpectedAgreement, budget: float) -> float:
    return settling.of_trust(expected, MARGIN, CONSENSUS_EACH, affordable(budget), stops_itself=True).chance


class Trials(NamedTuple):
    conclusions: list[str]
    sizes: Ints

    def settled_within(self, budget: float) -> float:
        is_settled = np.array(self.conclusions) != "unclear"
        return float((is_settled & (self.sizes <= affordable(budget))).mean())


def trials_at(world: World, count: int, seed: int) -> Trials:
    rng = np.random.default_rng([5, seed])
    ended = [run_until_settled(Sample.of(world, rng, MOST_RESPONSES)) for _ in range(count)]
    return Trials([conclusion for conclusion, _ in ended], np.array([size for _, size in ended]))


def fixed_design(world: World, count: int) -> tuple[int, float]:
    """The responses with consensus criteria that give 80% power for a grader level with physicians, and its power."""
    expected = ExpectedAgreement(Belief(0), Belief(0.65), world.met_share)
    sizes = range(300, 800, 5)
    size = next(
        n for n in sizes if settling.of_trust(expected, MARGIN, CONSENSUS_EACH, n, stops_itself=False).chance >= 0.8
    )
    rng = np.random.default_rng(6)
    results = [Sample.of(world, rng, size).look(size, None) for _ in range(count)]
    return size, float(np.mean([result.conclusion == "matches" for result in results]))


def after_pilots(count: int, budget: float) -> list[tuple[float, bool]]:
    """For graders of every kind: the chance that is stated after a pilot, and whether the study then settled."""
    rng, found = np.random.default_rng(7), []
    for difference in rng.normal(*settling.USUAL_DIFFERENCE, count):
        world = replace(PHYSICIANS, grader_noise=float(np.interp(difference, *_differences())))
        pilot = Sample.of(world, rng, PILOT).look(PILOT, None)
        conclusion, _ = run_until_settled(Sample.of(world, rng, affordable(budget)))
        found.append((planned(ExpectedAgreement.of(pilot, pilot.physicians), budget), conclusion != "unclear"))
    return found


def _print_time(by_truth: dict[float, Trials], size: int, power: float) -> None:
    before = hours(size / WITH_CONSENSUS, CRITERIA_EACH)
    print(f"Every criterion, fixed size: {size / WITH_CONSENSUS:.0f} responses, {before:.1f} h, power {power:.0%}")
    for difference, trials in by_truth.items():
        mean, matches = trials.sizes.mean(), trials.conclusions.count("matches") / len(trials.sizes)
        cost = f"{mean:.0f} responses, {hours(mean, CONSENSUS_EACH):.1f} h"
        print(f"Grader at {difference:+.2f}: {cost}, {matches:.1%} “matches”")
    after = np.mean([hours(by_truth[difference].sizes.mean(), CONSENSUS_EACH) for difference in (0, 0.03, 0.07)])
    print(f"Over graders at 0, +0.03 and +0.07: {after:.1f} h, which is {after / before:.1%} of the time")


def _print_chances(by_truth: dict[float, Trials], piloted: list[tuple[float, bool]]) -> None:
    unknown = ExpectedAgreement.of(None, Estimate(None))
    for difference, trials in by_truth.items():
        print(f"Grader at {difference:+.2f}: chance stated, or knowing how well physicians agree / simulated")
        supposed = replace(unknown, difference=Belief(difference))
        for budget in BUDGETS:
            blind, told = (planned(one, budget) for one in (supposed, replace(supposed, physicians=Belief(0.65))))
            print(f"  {budget} h: {blind:.0%}, or {told:.0%} / {trials.settled_within(budget):.0%}")
    stated, settled = np.array(sorted(piloted)).T
    print(f"Graders of every kind, with no pilot: {planned(unknown, BUDGETS[1]):.0%} / {settled.mean():.0%}")
    thirds = zip(np.array_split(stated, 3), np.array_split(settled, 3), strict=True)
    print(
        "After a pilot, by thirds of the stated chance:",
        ", ".join(f"{a.mean():.0%} / {b.mean():.0%}" for a, b in thirds),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    count = parser.parse_args().trials
    worlds = {difference: world_at(difference) for difference in (-MARGIN, -0.12, 0, 0.03, 0.07)}
    with ProcessPoolExecutor() as pool:
        running = {
            # A rate near 5% takes more trials to tell from 5%.
            difference: pool.submit(trials_at, world, count * (3 if difference == -MARGIN else 1), seed)
            for seed, (difference, world) in enumerate(worlds.items())
        }
        fixed = pool.submit(fixed_design, worlds[0], count)
        piloted = pool.submit(after_pilots, count, BUDGETS[1])
        others = [pool.submit(trial, count) for trial in (other_questions.which_is_better, other_questions.what_score)]
        by_truth = {difference: future.result() for difference, future in running.items()}
        _print_time(by_truth, *fixed.result())
        _print_chances(by_truth, piloted.result())
        for future in others:
            print(future.result())


if __name__ == "__main__":
    main()
