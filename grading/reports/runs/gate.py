"""Is one run shown to be no more than a margin worse than another?"""

from dataclasses import dataclass, replace
from functools import cached_property

from grading.analysis.checklist import Asked
from grading.rendering.document import Answer, Term
from grading.reports.runs.board import Leaderboard, RankedRuns
from grading.stats.bootstrap import Estimate
from grading.stats.contrasts import LEVEL
from reviews.core.display import counted, listed
from reviews.models import Run


@dataclass(frozen=True)
class Contrast:
    """The first run less the second, on one criterion of the checklist and in its own units."""

    asked: Asked
    conversations: int
    difference: Estimate
    # After Holm's adjustment. None where there are too few conversations to test.
    p: float | None

    @property
    def gain(self) -> Estimate:
        """The difference, turned so that more is better."""
        found = self.difference
        if not self.asked.is_harm or found.value is None:
            return found
        return replace(found, value=-found.value, interval=found.interval and (-found.interval[1], -found.interval[0]))

    def better(self, a: Run, b: Run) -> Run | None:
        if self.p is None or self.p >= LEVEL:
            return None
        return a if (self.gain.value or 0) > 0 else b


@dataclass(frozen=True)
class Gate:
    board: Leaderboard
    standings: RankedRuns
    by_criterion: list[Contrast]
    # The difference in score. None where nothing has points.
    overall: Estimate | None
    margin: float

    @cached_property
    def margins(self) -> dict[str, tuple[Estimate, float]]:
        """Each gain that is gated, with its margin. One that was not judged in both runs has no interval, and fails.

        The margin is in the units of the longest scale. Shorter ones get the same share of their range, or half a
        level would be fifty percentage points on yes/no.
        """
        if self.overall is not None:
            return {"the score": (self.overall, self.margin)}
        gains = {asked: Estimate(None) for asked in self.standings.on_checklist[0].judged if not asked.is_rating}
        gains |= {one.asked: one.gain for one in self.by_criterion}
        longest = max(asked.scale.top for asked in gains)
        return {asked.name: (gain, self.margin * asked.scale.top / longest) for asked, gain in gains.items()}

    def _named(self, names: list[str]) -> str:
        margins = {name: self.margins[name][1] for name in names}
        return listed([name if own == self.margin else f"{name} ({own:.3g})" for name, own in margins.items()])

    @cached_property
    def objections(self) -> list[str]:
        a, b = self.board.runs
        failing = [
            name for name, (gain, own) in self.margins.items() if not (gain.interval and gain.interval[0] >= -own)
        ]
        found = [f"{a} is not shown to be within {self.margin:g} of {b} on {self._named(failing)}."] if failing else []
        if self.overall is not None:
            harms = [one for one in self.by_criterion if one.asked.is_harm and not one.asked.has_points]
            worse = [one.asked.name for one in harms if one.better(a, b) == b]
            found += [f"{a} is worse than {b} on {listed(worse)}, which the score leaves out."] if worse else []
        if self.board.grader and not self.board.grader.is_physicians:
            found += [
                f"{a} has {counted(len(judged.unjudged), 'response')} without a verdict on {asked.name}."
                for asked, judged in self.standings.on_checklist[0].judged.items()
                if asked.is_harm and len(judged.unjudged)
            ]
        return found

    def before(self, lead: Answer) -> Answer:
        a, b = self.board.runs
        if self.objections:
            badge, text = Term("not shown", "Not shown to be within the margin", "open"), " ".join(self.objections)
        else:
            badge = Term("within", "Within the margin", "good")
            text = f"{a} is no more than {self.margin:g} worse than {b} on {self._named(list(self.margins))}."
        return replace(lead, text=f"{text} {lead.text}", badge=badge)
