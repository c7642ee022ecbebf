"""A trial's sheets: a row says anything that is known about one encounter."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import IO
from zoneinfo import ZoneInfo

from grading.trials import arrivals
from grading.trials.arrivals import EncounterNews, FactNews, News
from grading.trials.protocols import FIXED_COLUMNS, Plan
from reviews.files import fields, grids
from reviews.files.records import Place

TIMES = ("time", "note_time", "outcome_time")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d{2,4}\b")


def read(stream: IO[bytes], name: str, plan: Plan) -> Iterator[News]:
    outcomes = [outcome.name for outcome in plan.outcomes if not outcome.is_adjudicated]
    known = {grids.key(column): column for column in [*FIXED_COLUMNS, *outcomes, *plan.variables]}
    grid = grids.read(stream, name, lambda title: known.get(grids.key(title), ""))
    needed = ["encounter_id"] if plan.model else [*FIXED_COLUMNS[:5], *outcomes, *plan.variables]
    if missing := [column for column in needed if column not in grid.columns]:
        raise grid.header.refuse(f"the sheet needs the column {' and '.join(missing)}.")
    if plan.model and "model_decision" in grid.columns:
        raise grid.header.refuse("model_decision has no place here: this trial asks its own model.")
    rows = [
        (place, {column: fields.storable(cell.strip()) for column, cell in row.items()})
        for place, row in grid.records()
    ]
    clock = _Clock(ZoneInfo(plan.time_zone), [row[column] for _, row in rows for column in TIMES if column in row])
    variables = plan.variables
    for place, row in rows:
        if absent := [column for column in needed[:3] if column not in row]:
            raise place.refuse(f"{absent[0]}: is missing.")
        news = EncounterNews(place, row["encounter_id"], row.get("patient_id", ""), clock.read(row, "time", place))
        news.is_correction = bool(_flag(row, "correction", place))
        news.clinician_decision, news.model_decision = (
            arrivals.option(plan, row[c], place) if c in row else "" for c in ("clinician_decision", "model_decision")
        )
        news.covariates = {
            column: value for column in variables if column in row and (value := arrivals.covariate(row[column]))
        }
        as_of = clock.read(row, "outcome_time", place)
        news.outcomes = {
            column: (event, as_of) for column in outcomes if (event := _flag(row, column, place)) is not None
        }
        yield news
        if "note" in row and plan.model:
            yield FactNews(news.patient_id, news.encounter_id, _when_known(row, news, clock), "Note", row["note"])


def _flag(row: dict[str, str], column: str, place: Place) -> bool | None:
    try:
        return None if row.get(column, "").casefold() in arrivals.MISSING_WORDS else fields.label(row[column])
    except ValueError as error:
        raise place.refuse(f"{column}: {error}.") from None


def _when_known(row: dict[str, str], news: EncounterNews, clock: "_Clock") -> float:
    """A note with no time of its own is the state of knowledge just before its row's decision."""
    if (known := clock.read(row, "note_time", news.place, latest=True)) is not None:
        return known
    if news.time is None:
        raise news.place.refuse("a note needs note_time, or the decision's time.")
    return news.time - 0.001


class _Clock:
    """Reads a sheet's dates. Whether the day or the month comes first is settled by the sheet as a whole."""

    def __init__(self, zone: ZoneInfo, cells: list[str]) -> None:
        self.zone = zone
        starts = [match for cell in cells if (match := _DAY_AND_MONTH.match(cell))]
        self.day_first = any(int(m[1]) > 12 or m[2] == "." for m in starts)
        self.is_ambiguous = self.day_first == any(int(m[3]) > 12 for m in starts)

    def read(self, row: dict[str, str], column: str, place: Place, *, latest: bool = False) -> float | None:
        """A date with no time of day is its start or, if `latest`, its end."""
        if column not in row:
            return None
        try:
            moment = self._parse(row[column])
            if latest and moment.time() == time():  # midnight is how spreadsheets write "no time"
                moment += timedelta(days=1)
            return moment.replace(tzinfo=moment.tzinfo or self.zone).timestamp()
        except (ValueError, OverflowError):
            cause = (
                "could be day/month or month/day"
                if _DAY_AND_MONTH.match(row[column]) and self.is_ambiguous
                else "is not a whole date"
            )
            raise place.refuse(f"{column}: “{row[column][:40]}” {cause}. Write it as 2027-01-31 14:30.") from None

    def _parse(self, text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            from dateutil import parser

        start = _DAY_AND_MONTH.match(text)
        if start and self.is_ambiguous and int(start[1]) != int(start[3]):
            raise ValueError(text)
        # A part that the text lacks would come from the default, and so differ between these two.
        first, second = (
            parser.parse(text, default=datetime(n, n - 2000, n - 2000), dayfirst=bool(start and self.day_first))
            for n in (2001, 2003)
        )
        if first != second:
            raise ValueError(text)
        return first
