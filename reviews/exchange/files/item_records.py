"""A file's items and judgments. As objects they take 500 bytes each, so those of a long file are kept packed."""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import chain, starmap
from operator import attrgetter

from reviews.core.records import ItemRecord, Place

# Up to this many are held as objects.
MAX_UNPACKED = 100_000
# Packed ones are grouped by so many responses, and come back in parts of about so many records.
GROUP_RESPONSES, PART_RECORDS = 200, 20_000

_FIELDS = attrgetter(*(one.name for one in fields(ItemRecord)))


@dataclass
class ItemRecords:
    """Those that share a `completion_id` always keep their order. In a short file, all do."""

    _count: int = 0
    _last_group: int = 0
    _unpacked: list[ItemRecord] = field(default_factory=list)
    # The texts of those, each held once.
    _texts: dict[str, str] = field(default_factory=dict)
    # By `completion_id`, the number of its group; and by that, the blocks that hold its packed records.
    _group_of: dict[str, int] = field(default_factory=dict)
    _groups: dict[int, list[bytes]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[ItemRecord]:
        """To be read only: see `to_change`."""
        return chain.from_iterable(self.parts())

    @property
    def is_packed(self) -> bool:
        return bool(self._groups)

    def append(self, record: ItemRecord) -> None:
        record.criterion = self._texts.setdefault(record.criterion, record.criterion)
        if record.response_text:
            record.response_text = self._texts.setdefault(record.response_text, record.response_text)
        self._unpacked.append(record)
        self._count += 1
        if len(self._unpacked) > MAX_UNPACKED:
            self._pack()

    def parts(self) -> Iterator[list[ItemRecord]]:
        """All records that share a `completion_id` are in one part."""
        if self.is_packed:
            self._pack()
            yield from _in_parts(self._groups)
        elif self._unpacked:
            yield self._unpacked

    def to_change(self) -> Iterator[ItemRecord]:
        """Each record, which is kept as the caller leaves it. It must be run to its end."""
        if not self.is_packed:
            yield from self._unpacked
            return
        self._pack()
        earlier = self._groups
        self._count, self._group_of, self._groups = 0, {}, {}
        for record in chain.from_iterable(_in_parts(earlier)):
            yield record
            self.append(record)

    def _pack(self) -> None:
        by_group = defaultdict(list)
        for record in self._unpacked:
            by_group[self._group(record.completion_id)].append(record)
        for group, records in by_group.items():
            self._groups.setdefault(group, []).append(_packed(records))
        self._unpacked, self._texts = [], {}

    def _group(self, completion_id: str) -> int:
        if completion_id not in self._group_of:
            if len(self._group_of) % GROUP_RESPONSES == 0:
                self._last_group += 1
            self._group_of[completion_id] = self._last_group
        return self._group_of[completion_id]


def _in_parts(groups: dict[int, list[bytes]]) -> Iterator[list[ItemRecord]]:
    part: list[ItemRecord] = []
    for blocks in groups.values():
        part += chain.from_iterable(map(_unpacked, blocks))
        if len(part) >= PART_RECORDS:
            yield part
            part = []
    if part:
        yield part


def _packed(records: list[ItemRecord]) -> bytes:
    """Column by column, as plain tuples, which pickle far more quickly than instances."""
    places, *columns = zip(*map(_FIELDS, records), strict=True)
    return zlib.compress(pickle.dumps([list(map(tuple, places)), *columns]), level=1)


def _unpacked(block: bytes) -> Iterator[ItemRecord]:
    places, *columns = pickle.loads(zlib.decompress(block))
    return map(ItemRecord, starmap(Place, places), *columns)
