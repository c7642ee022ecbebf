from reviews.models.judgments import Exposure, Judgment, Outcome, Rater, Reason
from reviews.models.projects import Change, Membership, Project, Role
from reviews.models.responses import Item, Response, Run
from reviews.models.rubrics import Conversation, Criterion, Dataset, Entry, IdealAnswer, Message, Rubric, RubricItem
from reviews.models.studies import Assignment, Case, Enrolment, Flag, Mode, Purpose, Study

__all__ = [
    "Assignment",
    "Case",
    "Change",
    "Conversation",
    "Criterion",
    "Dataset",
    "Enrolment",
    "Entry",
    "Exposure",
    "Flag",
    "IdealAnswer",
    "Item",
    "Judgment",
    "Membership",
    "Message",
    "Mode",
    "Outcome",
    "Project",
    "Purpose",
    "Rater",
    "Reason",
    "Response",
    "Role",
    "Rubric",
    "RubricItem",
    "Run",
    "Study",
]
