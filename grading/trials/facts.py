"""Storing the entries of a chart, each once, and each version from when it can be shown to have been known."""

from collections import defaultdict
from typing import NamedTuple

from grading.trials.arrivals import FactNews
from grading.trials.knowledge import HOUR
from grading.trials.models import Fact, Trial
from reviews.core import bulk
from reviews.core.records import digest


class Row(NamedTuple):
    """The columns of a `Fact`."""

    subject: str
    digest: str
    known: float
    title: str
    text: str
    image: str
    source: str
    is_current: bool


class Stored(NamedTuple):
    # Those that have gained any.
    subjects: set[str]
    # How many said that something goes on, under the date of a stored copy that does not.
    outdated: int


class _Version(NamedTuple):
    subject: str
    source: str
    known: float


def row(fact: FactNews, subject: str, source: str) -> Row:
    """The same words at the same time are one fact, unless they start or end something that lasts."""
    lasting = [source] if fact.is_current or not fact.title else []
    identity = digest([fact.known, fact.title, fact.text, fact.image, *lasting])
    text = f"{fact.text} ({fact.remarks})" if fact.remarks else fact.text
    return Row(subject, identity, fact.known, fact.title, text, fact.image, source, fact.is_current)


def store(trial: Trial, rows: list[Row], now: float) -> Stored:
    stored: set[tuple[str, str]] = set()
    was_current: dict[_Version, bool] = defaultdict(bool)
    found = trial.facts.filter(subject__among={one.subject for one in rows})
    columns = "subject", "digest", "source", "known", "is_current"
    for subject, identity, source, known, is_current in found.values_list(*columns):
        stored.add((subject, identity))
        was_current[_Version(subject, source, known)] |= is_current
    new: list[Row] = []
    outdated = 0
    for version, parts in _by_version(rows).items():
        unseen = [one for one in parts if (one.subject, one.digest) not in stored]
        if not (unseen and version.source and version in was_current):
            new += unseen
        elif not was_current[version] and any(one.is_current for one in unseen):
            outdated += len(unseen)
        else:
            # It has changed under its old date, perhaps with hindsight. All that dates the change is its arrival.
            arrival = max(now, version.known)
            new += [_changed(one, arrival, was_current=was_current[version]) for one in unseen]
            new += _carried([one for one in parts if one not in unseen], arrival)
    bulk.insert(Fact, ["trial_id", *Row._fields], [(trial.pk, *one) for one in new])
    return Stored({one.subject for one in new}, outdated)


def _by_version(rows: list[Row]) -> dict[_Version, list[Row]]:
    versions = defaultdict(list)
    for one in {(one.subject, one.digest): one for one in rows}.values():
        versions[_Version(one.subject, one.source, one.known)].append(one)
    return versions


def _changed(one: Row, now: float, *, was_current: bool) -> Row:
    if one.title and one.is_current == was_current:
        return _redated(one, now)
    return one._replace(known=now, title="", text="", image="")  # it has ended, and its words would pass for a start


def _carried(unchanged: list[Row], now: float) -> list[Row]:
    """A version takes the place of all the parts of the last, such as a report's conclusion and its attachment."""
    parts = (one for one in unchanged if one.title and not one.is_current)
    return [_redated(one, now)._replace(digest=digest([one.digest, now])) for one in parts]


def _redated(one: Row, now: float) -> Row:
    hours = (now - one.known) / HOUR
    return one._replace(known=now, title=f"{one.title} (changed; first recorded {hours:,.1f} hours before this entry)")
