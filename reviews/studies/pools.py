"""The responses that a study is drawn from, and the fair ways to draw.

They are held as arrays, since a project may have half a million and a study takes a few thousand.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reviews.studies.candidates import Candidate, Subject, subjects

Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Pool:
    """A row for each response."""

    response_ids: Ints
    # The place of its conversation in `subjects`.
    subject: Ints
    subjects: list[Subject]

    @classmethod
    def of(cls, response_ids: Ints, conversation_ids: Ints) -> "Pool":
        """In the order of the responses' ids."""
        known = subjects(np.unique(conversation_ids).tolist())
        known_ids = [one.conversation_id for one in known]
        every = cls(response_ids, np.searchsorted(known_ids, conversation_ids), known)
        # A conversation may have been erased since its responses were read.
        present = every.at(np.isin(conversation_ids, known_ids))
        return present.at(np.argsort(present.response_ids))

    def __len__(self) -> int:
        return len(self.response_ids)

    def __iter__(self) -> Iterator[Candidate]:
        for response_id, subject in zip(self.response_ids.tolist(), self.subject.tolist(), strict=True):
            yield Candidate(response_id, *self.subjects[subject])

    def at(self, rows: Ints | NDArray[np.bool_] | slice) -> "Pool":
        return Pool(self.response_ids[rows], self.subject[rows], self.subjects)

    def only(self, response_ids: Iterable[int]) -> "Pool":
        return self.at(among(self.response_ids, response_ids))

    def without(self, response_ids: Iterable[int]) -> "Pool":
        return self.at(~among(self.response_ids, response_ids))

    def where(self, is_kept: Callable[[Subject], bool]) -> "Pool":
        """Those whose conversations pass this test."""
        return self.at(np.array([is_kept(one) for one in self.subjects], bool)[self.subject])

    def one_per_conversation(self) -> "Pool":
        _, firsts = np.unique(self.subject, return_index=True)
        return self.at(np.sort(firsts))


def among(values: Ints, ids: Iterable[int]) -> NDArray[np.bool_]:
    return np.isin(values, ids if isinstance(ids, np.ndarray) else np.fromiter(ids, np.int64))


def stratified_sample(pool: Pool, size: int, rng: random.Random) -> Pool:
    """Even steps through the pool, shuffled within each theme.

    Every response has the same chance, and each theme gets its share to within one, so nothing needs weights.
    """
    _, theme = np.unique([one.theme for one in pool.subjects], return_inverse=True)
    luck = np.array([rng.random() for _ in range(len(pool))])
    ordered = np.lexsort([luck, theme[pool.subject]])
    start = rng.randrange(len(pool))
    return pool.at(ordered[(start + np.arange(size) * len(pool)) // size])


def spread(pool: Pool, rng: random.Random) -> Pool:
    """An order of which any start is a fair sample, with the themes in proportion and as many conversations as can be.

    A theme's conversations are set at even steps between 0 and 1, and so are a conversation's responses. Each
    response's place is uniform, and yet no two of one conversation are close.
    """
    shuffled = pool.at(np.array(rng.sample(range(len(pool)), len(pool)), np.int64))
    turn = _turns(shuffled.subject)
    themes = defaultdict(list)
    for subject in shuffled.subject[turn == 0].tolist():
        themes[pool.subjects[subject].theme].append(subject)
    offset = np.zeros(len(pool.subjects))
    for own in themes.values():
        start = rng.random()
        offset[rng.sample(own, len(own))] = (start + np.arange(len(own))) / len(own)
    size = np.bincount(shuffled.subject)
    places = (offset[shuffled.subject] + turn) / size[shuffled.subject]
    return shuffled.at(np.argsort(places))


def _turns(groups: Ints) -> Ints:
    """For each row, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    turns = np.empty_like(groups)
    turns[order] = np.arange(len(groups)) - starts[groups[order]]
    return turns
