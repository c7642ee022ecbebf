"""JSON records with keys of their own, as a sheet with a column for each key."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from reviews.core.errors import UserError
from reviews.core.records import Place, storable
from reviews.exchange.files.grids import MAX_COLUMNS, MAX_ROWS, Grid, Namer

# Objects within objects become columns such as `meta.model`, down to this depth.
MAX_DEPTH = 3

Records = Callable[[], Iterator[tuple[Place, Any]]]


def of(records: Records, namer: Namer) -> Grid:
    """It reads them once to learn their keys, since any record may bring a new one."""
    titles: dict[str, None] = {}
    first = None
    for count, (place, record) in enumerate(records()):
        first = first or place
        titles |= dict.fromkeys(_cells(record, place, namer))
        if len(titles) > MAX_COLUMNS:
            raise place.refuse(f"the records have more than the limit of {MAX_COLUMNS:,} different keys.")
        if count == MAX_ROWS:
            raise UserError(f"{place.file} has more than the limit of {MAX_ROWS:,} records. Split it.")
    assert first

    def rows() -> Iterator[tuple[Place, list[str]]]:
        for place, record in records():
            cells = _cells(record, place, namer)
            yield place, [_text(cells.get(title)) for title in titles]

    return Grid(first, list(titles), [namer(title) for title in titles], rows)


def _cells(record: Any, place: Place, namer: Namer) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise place.refuse("a record must be a JSON object.")
    return dict(_flattened(record, namer, "", 1))


def _flattened(record: dict[str, Any], namer: Namer, start: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        title = storable(f"{start}{key}")
        if isinstance(value, dict) and depth < MAX_DEPTH and namer(title) != "usage":
            yield from _flattened(value, namer, f"{title}.", depth + 1)
        else:
            yield title, value


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
