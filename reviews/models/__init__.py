from reviews.models import lookups
from reviews.models.archivable import Archivable, ArchivableQuerySet
from reviews.models.curation import ConsensusCriterion, Edit, Rewrite, RubricIndex, Scenario, Withdrawal
from reviews.models.hidden_lines import HiddenLine
from reviews.models.judgments import IS_DECIDED, PHYSICIANS, Exposure, Judgment, Outcome, Rater, Reason
from reviews.models.projects import MAX_FULL_NAME, AuditEvent, Membership, Project, Role, Token, User
from reviews.models.responses import IS_RATING, Item, Response, Run
from reviews.models.rubrics import (
    CANARY_START,
    IS_NAMED_OR_SCALED,
    LENGTH_PENALTIES,
    MAX_NAME,
    Benchmark,
    Conversation,
    Criterion,
    Dataset,
    Entry,
    IdealAnswer,
    Image,
    Origin,
    Rubric,
    RubricItem,
    Status,
)
from reviews.models.second_looks import SecondLook
from reviews.models.studies import (
    Assignment,
    Case,
    Criteria,
    Enrolment,
    Flag,
    Mode,
    Purpose,
    ReadingTime,
    Study,
    StudyQuestion,
)
from reviews.models.tasks import CurationTask, Variant
from reviews.models.undoing import Erasure, Import, Overwritten, SetAside
