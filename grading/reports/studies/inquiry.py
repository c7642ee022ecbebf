"""What each kind of question must be able to say: before its study opens, and of that study's labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from grading.rendering.charts.forest import Axis
from grading.rendering.charts.funnel import Band
from grading.rendering.document import Block, Link, Term
from grading.stats.bootstrap import Estimate
from grading.stats.settling import Outlook
from reviews.core.display import listed
from reviews.models import Study
from reviews.people import staffing
from reviews.studies import stalls
from reviews.studies.plans import StudyPlan

SETTLED = Term("settled", "Settled", "good")
UNSETTLED = Term("unclear", "Not settled", "open")


@dataclass(frozen=True)
class Finding:
    text: str
    estimate: Estimate
    # Set if these labels end the study.
    ending: Study.Ending | None
    badge: Term | None = None
    # The figures behind it.
    blocks: Sequence[Block] = ()
    # For physicians, who may yet grade these runs again, and so are never told their names.
    in_plain_words: str = ""


def settled_if(is_so: bool) -> Study.Ending | None:
    return Study.Ending.SETTLED if is_so else None


@dataclass(frozen=True)
class Prospect:
    """What is expected of a study, in the units that it draws."""

    outlook: Outlook
    # What that rests on, in words.
    basis: str
    # By the truth that they suppose, in words. Each is a simulation, so they are worked out only to be shown.
    cases: Callable[[], dict[str, Outlook]] = dict
    notes: Sequence[Block] = ()


# From a study's size to its prospect. All that it needs of the database has been read.
Prospects = Callable[[int], Prospect]


class Inquiry(ABC):
    # The display filter for its estimate.
    style = "signed"
    # What settles it, as a sentence.
    rule: str
    axis: Axis
    report: Link

    def __init__(self, study: Study) -> None:
        self.study, self.project, self.plan = study, study.project, StudyPlan(**study.plan)

    def bounds(self, last: Estimate) -> Band | None:
        """What its interval has to fit within, if anything."""
        return None

    def coverage(self, *parts: str) -> str:
        """A sentence on what its answer covers, if that is not everything."""
        scope = ", ".join(filter(None, [*parts, self.plan.scope]))
        text = f" This covers {scope}." if scope else ""
        lacking = [staffing.in_words(lack) for lack in stalls.unreached(self.study)]
        return text + (
            f" It says nothing of responses in {listed(lacking)}, for want of physicians." if lacking else ""
        )

    @abstractmethod
    def finding(self, responses: Sequence[int] | None = None) -> Finding:
        """By all the study's labels, or else by those on the responses with these ids."""
