"""What a run's responses took, and how they ended."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean, median

from grading.reports import caching
from reviews.display import counted
from reviews.models import Run

ENDINGS = ("empty", "refused", "cut off")


@dataclass(frozen=True)
class Usage:
    responses: int
    endings: dict[str, int]
    # For one response: means, but for the median time. None unless every response records it.
    cost: float | None
    output_tokens: float | None
    seconds: float | None

    def endings_in_words(self) -> str:
        listed = ", ".join(f"{self.endings[ending]:,} {ending}" for ending in ENDINGS)
        return f"Of {counted(self.responses, 'response')}: {listed}. These are graded as they are."


def of(run: Run) -> Usage:
    return caching.cached_for_run(run, "usage", lambda: _measure(run))


def cost_per_response(run: Run) -> float | None:
    return of(run).cost if run.price is None else run.price


def _measure(run: Run) -> Usage:
    endings: Counter[str] = Counter()
    numbers: dict[str, list[float]] = {"cost": [], "output_tokens": [], "seconds": []}
    for length, recorded in run.responses.values_list("length", "usage").iterator(5000):
        recorded = recorded or {}
        endings[recorded["ending"] if recorded.get("ending") in ENDINGS else "answered" if length else "empty"] += 1
        for name, values in numbers.items():
            if type(recorded.get(name)) in (int, float):
                values.append(recorded[name])
    size = endings.total()
    cost, tokens, seconds = (values if len(values) == size else [] for values in numbers.values())
    return Usage(
        size,
        {ending: endings[ending] for ending in ENDINGS},
        fmean(cost) if cost else None,
        fmean(tokens) if tokens else None,
        median(seconds) if seconds else None,
    )
