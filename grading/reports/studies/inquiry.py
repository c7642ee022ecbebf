"""What each kind of question must be able to say: before its study opens, and of that study's labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from grading.rendering.charts.forest import Axis
from grading.rendering.document import Block, Link, Term
from grading.stats.bootstrap import Estimate
from grading.stats.settling import Outlook
from reviews.models import Study

SETTLED = Term("settled", "Settled", "good")
UNSETTLED = Term("unclear", "Not settled", "open")


@dataclass(frozen=True)
class Finding:
    text: str
    estimate: Estimate
    is_settled: bool
    badge: Term | None = None
    # The figures behind it.
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Prospect:
    """What is expected of a study, in the units that it draws."""

    outlook: Outlook
    # What that rests on, in words.
    basis: str
    # By the truth that they suppose, in words.
    cases: dict[str, Outlook] = field(default_factory=dict)
    notes: Sequence[Block] = ()


class Inquiry(ABC):
    # The display filter for its estimate.
    style = "signed"
    # What settles it, as a sentence.
    rule: str
    axis: Axis
    report: Link

    def __init__(self, study: Study) -> None:
        self.study, self.project = study, study.project

    @abstractmethod
    def finding(self, responses: Sequence[int] | None = None) -> Finding:
        """By all the study's labels, or else by those on the responses with these ids."""
