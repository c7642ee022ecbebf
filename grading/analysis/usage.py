"""What a run's responses took, and how they ended."""

from dataclasses import dataclass

import numpy as np
import orjson
from django.db.models import BooleanField, ExpressionWrapper, Q

from grading.analysis import caching, loading
from grading.stats.arrays import Floats, Ints, defined
from reviews.core.display import counted
from reviews.models import Run

ENDINGS = ("empty", "refused", "cut off")
ANSWERED = len(ENDINGS)
NUMBERS = ("cost", "output_tokens", "seconds")


@dataclass(frozen=True)
class Usage:
    """A row for each response. A figure for one response is None unless every response records it."""

    conversation_id: Ints
    # An index into `ENDINGS`, or `ANSWERED`.
    ending: Ints
    # A column for each of `NUMBERS`, with NaN where it was not recorded.
    numbers: Floats

    def to(self, conversation_ids: Ints) -> "Usage":
        """Only the responses to these conversations."""
        rows = np.isin(self.conversation_id, conversation_ids)
        return Usage(self.conversation_id[rows], self.ending[rows], self.numbers[rows])

    @property
    def endings(self) -> dict[str, int]:
        return {name: int((self.ending == code).sum()) for code, name in enumerate(ENDINGS)}

    @property
    def cost(self) -> float | None:
        return defined(self.numbers[:, 0].mean()) if len(self.ending) else None

    @property
    def output_tokens(self) -> float | None:
        return defined(self.numbers[:, 1].mean()) if len(self.ending) else None

    @property
    def seconds(self) -> float | None:
        return defined(np.median(self.numbers[:, 2])) if len(self.ending) else None

    def endings_in_words(self) -> str:
        listed = ", ".join(f"{count:,} {ending}" for ending, count in self.endings.items())
        return f"Of {counted(len(self.ending), 'response')}: {listed}. These are graded as they are."


def cost_per_response(run: Run, used: Usage) -> float | None:
    return used.cost if run.price is None else run.price


@caching.cached(caching.of_run)
def of(run: Run) -> Usage:
    is_empty = ExpressionWrapper(Q(length=0, text__isnull=False), BooleanField())
    rows = run.responses.values_list("conversation", is_empty, loading.json_as_text("usage"))
    conversation, are_empty, texts = loading.transposed(rows, 3)
    records = [orjson.loads(text or "null") or {} for text in texts]
    endings = map(_ending, (record.get("ending") for record in records), are_empty)
    numbers = [[_number(record.get(name)) for record in records] for name in NUMBERS]
    return Usage(loading.integers(conversation), loading.integers(endings), np.array(numbers, float).T)


def _ending(recorded: object, is_empty: bool) -> int:
    """An imported response seldom says how it ended, but an empty one shows it."""
    if recorded in ENDINGS:
        return ENDINGS.index(recorded)
    return ENDINGS.index("empty") if is_empty else ANSWERED


def _number(recorded: object) -> object:
    return recorded if type(recorded) in (int, float) else np.nan
