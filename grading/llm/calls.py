"""What the caller needs to know about a job's work, whether that is grading or answering."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from grading.llm.config import ModelConfig
from grading.llm.outcomes import CallFailed
from grading.llm.replies import Reply
from reviews.core.images import Spool

# The fewest tokens that providers cache.
CACHE_MINIMUM = 1024


@dataclass(slots=True)
class Call:
    config: ModelConfig
    request: dict[str, Any]
    # What the work needs in order to store the answer; one unit of progress for each of `units`.
    subject: Any
    units: int = 1
    task: int = 0
    # Calls that share this one's prefix, and so wait until it has warmed the provider's cache.
    followers: list["Call"] = field(default_factory=list)
    # Where the starts that it shares with other calls end, in characters of `text`, in order.
    breakpoints: tuple[int, ...] = ()
    # Those that its messages refer to, once it is about to be made.
    images: Spool | None = None
    # Its failed tries so far, of each kind.
    transient: int = 0
    unreadable: int = 0

    @property
    def chars(self) -> int:
        return sum(len(message["content"]) for message in self.request["messages"])

    @property
    def text(self) -> str:
        return "".join(message["content"] for message in self.request["messages"])


def may_be_cached(text: str) -> bool:
    """Whether it may be long enough. Few texts have under three bytes to a token."""
    return len(text.encode()) >= 3 * CACHE_MINIMUM


def breakpoints(text: str, *, shared_by_job: int, shared_by_task: int) -> tuple[int, ...]:
    """For a prompt of which so many characters start all of a job's calls, and other calls of its task."""
    ends = {shared_by_job if may_be_cached(text[:shared_by_job]) else 0, shared_by_task}
    return tuple(sorted(ends - {0}))


@dataclass(slots=True)
class Result:
    call: Call
    value: Any = None
    failure: CallFailed | None = None
    reply: Reply | None = None
    # The request as it went to the server, and the reply's JSON.
    sent: dict[str, Any] | None = None
    body: Any = None
    # The status and the start of a reply that is an error, or no completion.
    received: str = ""
    seconds: float = 0


@dataclass
class Spending:
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    # Beyond that cost, what we reckon for calls whose replies we did not get.
    unconfirmed_cost: float = 0
    models: set[str] = field(default_factory=set)

    def add(self, config: ModelConfig, reply: Reply) -> None:
        self.calls += 1
        self.input_tokens += reply.input_tokens
        self.cached_tokens += reply.cached_tokens
        self.written_tokens += reply.written_tokens or 0
        self.output_tokens += reply.output_tokens
        self.cost += config.cost(*reply.tokens)
        self.models.add(reply.model)


class Work(Protocol):
    def configs(self) -> list[ModelConfig]:
        """The models that it calls. Refuses if one of their servers may not be called."""

    def plan(self) -> tuple[list[int], int]:
        """The keys of the tasks that are left, and their units of progress."""

    def calls(self, keys: list[int]) -> list[Call]:
        """The calls that these tasks still need: those that go first, with their followers."""

    def read(self, call: Call, reply: Reply) -> Any:
        """The answer in a reply, or a `CallFailed`."""
