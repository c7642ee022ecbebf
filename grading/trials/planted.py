"""Simulated trials with a known truth, for the demo project, the tests and the benchmarks."""

from dataclasses import dataclass

import numpy as np

from grading.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Simulated:
    patient: Ints
    severity: Floats
    age: Floats
    discordant: Bools
    # A column for each outcome.
    events: Bools


def simulate(rng: np.random.Generator, size: int, odds_ratios: list[float], dependence: float = 0.5) -> Simulated:
    """Sicker patients are discordant more often and fare worse, which confounds the crude estimate.

    A patient's encounters share their luck through a Gaussian copula. That makes them dependent, yet leaves
    each one's risk exactly logistic, so that the planted odds ratio is the one that the model should recover.
    """
    from scipy.special import expit, ndtr

    patients = max(size * 2 // 3, 1)
    patient = rng.integers(patients, size=size)

    def luck(columns: int) -> Floats:
        shared, own = rng.standard_normal((patients, columns))[patient], rng.standard_normal((size, columns))
        return np.asarray(ndtr(dependence**0.5 * shared + (1 - dependence) ** 0.5 * own))

    severity, age = rng.standard_normal(size).round(2), rng.uniform(18, 95, patients).round()[patient]
    discordant = luck(1)[:, 0] < expit(-1.4 + 0.9 * severity)
    log_odds = (-2.2 + 0.9 * severity + 0.015 * (age - 55))[:, None] + discordant[:, None] * np.log(odds_ratios)
    return Simulated(patient, severity, age, discordant, luck(len(odds_ratios)) < expit(log_odds))
