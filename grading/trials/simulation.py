"""Simulated trials with a known truth, for the demo project, the tests and the benchmarks."""

import time
from dataclasses import dataclass

import numpy as np

from grading.stats.arrays import Bools, Floats, Ints
from grading.trials import intake, knowledge, protocols
from grading.trials.arrivals import EncounterNews, News
from grading.trials.models import Trial
from reviews.files.records import Place
from reviews.models import Project

OPTIONS = ["home", "ward", "intensive care"]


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


def add_to_demo(project: Project, size: int = 2500) -> Trial:
    """Discordance is planted to raise the odds of readmission by 1.8, and to have no bearing on adverse events."""
    rng = np.random.default_rng(11)
    simulated = simulate(rng, size, [1.8, 1.0])
    settings = {
        "decision": "Where should this patient go next?",
        "options": OPTIONS,
        "is_ordered": True,
        "outcomes": [{"name": "readmission", "window_days": 30}, {"name": "adverse event", "window_days": 7}],
        "covariates": ["severity", "age"],
        "subgroups": ["site"],
    }
    protocol = protocols.lock(
        protocols.create(project, "Simulated emergency department", settings, is_retrospective=True)
    )
    clinician = np.digitize(simulated.severity + rng.standard_normal(size), [0.3, 2])
    model = np.where(simulated.discordant, np.choose(clinician, [1, 2 * (rng.random(size) < 0.6), 1]), clinician)
    times, news = time.time() - rng.uniform(0, 300, size) * knowledge.DAY, list[News]()
    for n in range(size):
        covariates = {
            "severity": f"{simulated.severity[n]:g}",
            "age": f"{simulated.age[n]:g}",
            "site": ("north", "south")[simulated.patient[n] % 2],
        }
        reported = zip(("readmission", "adverse event"), simulated.events[n].tolist(), strict=True)
        outcomes: dict[str, tuple[bool, float | None]] = {
            name: (event, None) for name, event in reported if rng.random() > 0.02
        }
        decisions = OPTIONS[clinician[n]], OPTIONS[model[n]]
        news.append(
            EncounterNews(
                Place("demo", "row", n),
                f"e{n}",
                f"p{simulated.patient[n]}",
                float(times[n]),
                *decisions,
                covariates,
                outcomes,
            )
        )
    intake.store(protocol.trial, protocols.plan_of(protocol), news, route="simulation")
    return protocol.trial
