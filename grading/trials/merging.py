"""Folding news into what is stored of an encounter, so that neither a second copy nor the order matters."""

from dataclasses import dataclass, field
from typing import Any

from grading.trials.arrivals import EncounterNews
from grading.trials.models import Encounter
from reviews.errors import Refusal

# The years 1900 and 2200.
EARLIEST, LATEST = -2_208_988_800, 7_258_118_400


@dataclass(slots=True)
class Merged:
    """The fields of an `Encounter` that arrivals set."""

    patient: str = ""
    time: float | None = None
    clinician_decision: str = ""
    model_decision: str = ""
    state: str = Encounter.State.WAITING.value
    covariates: dict[str, str] = field(default_factory=dict)
    outcomes: dict[str, list[Any]] = field(default_factory=dict)
    corrected: list[str] = field(default_factory=list)
    statements: dict[str, list[list[Any]]] = field(default_factory=dict)

    def add(self, patient: str, news: EncounterNews, windows: dict[str, float], now: float) -> None:
        """`windows` has each outcome's, in seconds."""
        if news.time is not None and not EARLIEST < news.time < LATEST:
            raise news.place.refuse("the decision's time is not between the years 1900 and 2200.")
        self.patient = self._settled("patient_id", self.patient, patient, news)
        for name in ("time", "clinician_decision", "model_decision"):
            setattr(self, name, self._settled(name, getattr(self, name), getattr(news, name), news))
        if news.model_decision:
            self.state = Encounter.State.ANSWERED.value
        for name, value in news.covariates.items():
            old = None if name in self.statements else self.covariates.get(name)
            self.covariates[name] = self._settled(name, old, value, news)
            self.statements.pop(name, None)
        for name, (value, taken) in news.readings.items():
            self._add_reading(name, [taken, news.is_correction, value])
        for name, (event, as_of) in news.outcomes.items():
            if as_of is not None or news.is_correction or not self._is_final(name, event, windows[name]):
                self._add_report(name, [now if as_of is None else min(as_of, now), news.is_correction, event])
        for name in self.statements:
            if name in windows:
                self._conclude_outcome(name, windows[name], news)
            elif name not in self.outcomes:
                self._conclude_covariate(name)

    def _settled(self, name: str, old: Any, new: Any, news: EncounterNews) -> Any:
        if new in ("", None) or (name in self.corrected and not news.is_correction):
            return old
        if news.is_correction:
            self.corrected = sorted({*self.corrected, name})
        elif old not in ("", None, new):
            raise _conflict(news, name)
        return new

    def _add_reading(self, name: str, reading: list[Any]) -> None:
        """A value that was given for the encounter as a whole outranks every reading."""
        if name in self.statements or name not in self.covariates:
            self.statements[name] = sorted([*(r for r in self.statements.get(name, []) if r != reading), reading])

    def _conclude_covariate(self, name: str) -> None:
        """The last reading up to the decision. A later one may be its consequence, which must not be adjusted for."""
        before = [value for taken, _, value in self.statements[name] if self.time is not None and taken <= self.time]
        self.covariates.pop(name, None)
        if before:
            self.covariates[name] = before[-1]

    def _is_final(self, name: str, event: bool | None, window: float) -> bool:
        """Then an undated copy adds nothing, and a sheet that is sent again rewrites no row."""
        held, as_of = self.outcomes.get(name, (None, EARLIEST))
        return held is not None and held == event and (held or as_of >= self._end(window))

    def _end(self, window: float) -> float:
        return float("inf") if self.time is None else self.time + window

    def _add_report(self, name: str, report: list[Any]) -> None:
        """Of reports that say the same, the latest is enough."""
        reports = sorted([*self.statements.get(name, []), report], key=_in_order)
        self.statements[name] = sorted({(r[1], r[2]): r for r in reports}.values(), key=_in_order)

    def _conclude_outcome(self, name: str, window: float, news: EncounterNews) -> None:
        """An event overrides “none so far”, but contradicts “none” for the whole window."""
        end, standing = self._end(window), self.statements[name]
        if corrections := [report for report in standing if report[1]]:
            corrected_on, _, event = corrections[-1]
            is_final = event or (event is not None and corrected_on >= end)
            standing = [corrections[-1], *(r for r in standing if not is_final and r[0] > corrected_on)]
        as_of = {event: moment for moment, _, event in standing}
        if True in as_of and as_of.get(False, EARLIEST) >= end:
            raise _conflict(news, name)
        self.outcomes[name] = next(([event, as_of[event]] for event in (True, False) if event in as_of), [None, None])


def _in_order(report: list[Any]) -> tuple[Any, ...]:
    as_of, is_correction, event = report
    return as_of, is_correction, event is not None, bool(event)


def _conflict(news: EncounterNews, name: str) -> Refusal:
    return news.place.refuse(
        f"this encounter already has another {name}. If this one is right, send it as a correction."
    )
