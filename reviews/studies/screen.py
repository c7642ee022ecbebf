"""What a physician is sent. Blinding is done here, by leaving things out of these few small types."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from reviews import judgments
from reviews.core import scales
from reviews.core.records import Message
from reviews.core.scales import YES_NO, Scale
from reviews.datasets.responses import in_order
from reviews.judgments import exposure, graders
from reviews.models import (
    IS_DECIDED,
    Assignment,
    Case,
    Item,
    Judgment,
    Mode,
    Outcome,
    Project,
    Purpose,
    Rater,
    Response,
)
from reviews.studies import already_read, passages, wording


@dataclass(frozen=True)
class Opinion:
    """Someone else's judgment, under no name but their kind."""

    who: str
    outcome: int
    note: str


@dataclass
class Question:
    item_id: int
    number: int
    criterion: passages.CriterionText
    scale: Scale = YES_NO
    name: str = ""
    outcome: int = Outcome.UNANSWERED.value
    reason: str = ""
    note: str = ""
    evidence: str = ""
    opinions: list[Opinion] = field(default_factory=list)
    parts: list[already_read.Part] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.criterion.text

    @property
    def title(self) -> str:
        return self.name or wording.title(self.criterion.cluster)

    @property
    def meaning_of_yes(self) -> str:
        return wording.meaning_of_yes(self.text) if self.scale.is_yes_no else ""

    @property
    def is_long(self) -> bool:
        """Too long for what others said of it to be seen underneath."""
        return len(self.text) > 600

    @property
    def levels(self) -> list[tuple[int, str]]:
        """Each one's value and words, unless it is answered yes or no."""
        words = self.scale.words or ("",) * self.scale.size
        return [] if self.scale.is_yes_no else list(zip(self.scale.values, words, strict=True))


@dataclass(frozen=True)
class Screen:
    assignment_id: int
    response_id: int
    conversation_id: int
    # A repeat must look like any other case, so this is never "repeat".
    purpose: str
    mode: str
    is_reopened: bool
    is_correction_too_late: bool
    language: str
    # Those before the user's last, which may be folded, and the rest.
    earlier_turns: list[Message]
    last_turns: list[Message]
    is_conversation_read: bool
    response: str
    questions: list[Question]

    @property
    def has_scales(self) -> bool:
        return any(not question.scale.is_yes_no for question in self.questions)


@dataclass(frozen=True)
class Feedback:
    """What follows a submission: the questions on which the grader or the answer key differs."""

    compared: int
    differing: list[Question]


def questions_of(assignment: Assignment) -> list[Question]:
    """The criteria with this physician's own latest answers, and nothing else."""
    columns = "pk", "criterion", "cluster", "criterion__text", "criterion__scale", "criterion__name"
    rows = in_order(assignment.case.items()).values_list(*columns)
    questions = {}
    for number, (pk, criterion_id, cluster, text, scale, name) in enumerate(rows, 1):
        criterion = passages.CriterionText(criterion_id, cluster, text)
        questions[pk] = Question(pk, number, criterion, scales.parse(scale), name if name != text else "")
    if assignment.applied:
        given = assignment.judgments.filter(item__in=questions).order_by("pk")
        for item, outcome, reason, note, evidence in given.values_list("item", "outcome", "reason", "note", "evidence"):
            question = questions[item]
            question.outcome, question.reason, question.note, question.evidence = outcome, reason, note, evidence
    return list(questions.values())


def question_of(item: Item) -> Question:
    """One criterion, worded as on the screen, with no answer and nothing folded."""
    criterion = item.criterion
    worded = passages.CriterionText(criterion.pk, item.cluster, criterion.text)
    name = criterion.name if criterion.name != criterion.text else ""
    return Question(item.pk, 1, worded, scales.parse(criterion.scale), name, parts=[already_read.Part(worded.text, "")])


def present(assignment: Assignment) -> Screen:
    study = assignment.case.study
    questions = questions_of(assignment)
    purpose = Purpose.GRADING if assignment.purpose == Purpose.REPEAT else assignment.purpose
    if purpose == Purpose.ADJUDICATION:
        _show_dispute(assignment, questions)
    elif purpose == Purpose.GRADING and study.mode == Mode.ASSISTED:
        for question in _show_grader(assignment, questions):
            if question.outcome == Outcome.UNANSWERED:
                question.outcome = question.opinions[0].outcome
    return _screen(assignment, purpose, questions)


def preview(case: Case) -> Screen:
    """As a physician would get it, but always blind. Nothing is stored, not even a lease."""
    unsaved = Assignment(case=case, response_id=case.response_id, purpose=case.purpose)
    return replace(_screen(unsaved, case.purpose, questions_of(unsaved)), mode=Mode.BLIND)


def _screen(assignment: Assignment, purpose: str, questions: list[Question]) -> Screen:
    study = assignment.case.study
    columns = "text", "conversation", "conversation__messages", "conversation__language"
    response = Response.objects.values_list(*columns, already_read.conversation(assignment.rater_id))
    text, conversation_id, messages, language, is_read = response.get(pk=assignment.response_id)
    last_asked = max((n for n, message in enumerate(messages) if message["role"] == "user"), default=0)
    parts = already_read.parts(assignment, [question.criterion for question in questions])
    for question in questions:
        question.parts = parts[question.criterion]
    return Screen(
        assignment_id=assignment.pk or 0,
        response_id=assignment.response_id,
        conversation_id=conversation_id,
        purpose=purpose,
        mode=study.mode if purpose == Purpose.GRADING else Mode.BLIND,
        is_reopened=assignment.submitted is not None,
        is_correction_too_late=_is_correction_too_late(assignment, purpose),
        language=language or "",
        earlier_turns=messages[:last_asked],
        last_turns=messages[last_asked:],
        is_conversation_read=is_read,
        response=text or "",
        questions=questions,
    )


def _is_correction_too_late(assignment: Assignment, purpose: str) -> bool:
    """An adjudicator, and a physician in an assisted study, are meant to answer with others' judgments in sight."""
    is_meant_to_be_blind = purpose == Purpose.GRADING and assignment.case.study.mode != Mode.ASSISTED
    if assignment.submitted is None or not is_meant_to_be_blind:
        return False
    return exposure.is_exposed(assignment.rater_id, assignment.response_id)


def feedback(assignment: Assignment, questions: list[Question]) -> Feedback | None:
    """Call only once the assignment is submitted. One that will be repeated gets its comparison then."""
    if assignment.purpose == Purpose.PRACTICE:
        exposure.record(assignment.rater_id, [assignment.response_id], route="practice")
        for question in questions:
            outcome, reason = (assignment.case.answer_key or {})[str(question.item_id)]
            question.opinions = [Opinion(_("Agreed answer"), outcome, reason)]
        compared = questions
    elif assignment.purpose in (Purpose.GRADING, Purpose.REPEAT) and assignment.case.study.mode == Mode.COMPARE:
        if assignment.case.study.repeat_share and _is_held_for_repeat(assignment):
            return None
        compared = _show_grader(assignment, questions)
    else:
        return None
    differing = [one for one in compared if one.scale.disagree(one.opinions[0].outcome, one.outcome)]
    return Feedback(len(compared), differing) if compared else None


def _is_held_for_repeat(assignment: Assignment) -> bool:
    unfinished = [Assignment.State.OPEN, Assignment.State.LAPSED]
    repeats = assignment.case.assignments.filter(rater=assignment.rater_id, purpose=Purpose.REPEAT)
    return assignment.awaits_repeat or repeats.filter(state__in=unfinished).exclude(pk=assignment.pk).exists()


@transaction.atomic(savepoint=False)
def _show_grader(assignment: Assignment, questions: list[Question]) -> list[Question]:
    """Attach one grader's verdicts, and return the questions that got one."""
    study = assignment.case.study
    on_case = [question.item_id for question in questions]
    verdicts = Judgment.objects.filter(IS_DECIDED, item__in=on_case, assignment=None)
    grader_id = assignment.grader_shown_id or study.grader_id or _usual_grader(study.project, verdicts)
    if grader_id is None:
        return []
    shown = exposure.fetch(assignment.rater_id, verdicts.filter(rater=grader_id), route=study.mode)
    opinions = {verdict.item_id: Opinion(_("Grader"), verdict.outcome, verdict.note) for verdict in shown}
    if opinions:
        assignment.grader_shown_id = grader_id
        assignment.save(update_fields=["grader_shown"])
    for question in questions:
        question.opinions = [opinions[question.item_id]] if question.item_id in opinions else []
    return [question for question in questions if question.opinions]


def _usual_grader(project: Project, verdicts: QuerySet[Judgment]) -> int | None:
    """The project's or, if that has given none of these verdicts, the newest that has.

    Never the baseline, which is fitted to other physicians' labels and has nothing to explain.
    """
    eligible = project.raters.graders().listed().without_repeats().exclude(method=Rater.Method.BASELINE)
    ids = set(verdicts.filter(rater__in=eligible).values_list("rater", flat=True))
    return project.grader_id if project.grader_id in ids else max(ids, default=None)


def _show_dispute(assignment: Assignment, questions: list[Question]) -> None:
    project = assignment.case.study.project
    sources = [(_("A physician"), labels) for labels in judgments.counting_labels(project)]
    sources += [(_("A grader"), judgments.verdicts(grader)) for grader in graders.independent(project)]
    opinions = defaultdict(list)
    for who, query in sources:
        on_case = query.filter(item__in=[question.item_id for question in questions])
        shown = exposure.fetch(assignment.rater_id, on_case, route="adjudication")
        for item, outcome, note in shown.values_list("item", "outcome", "note"):
            opinions[item].append(Opinion(who, outcome, note))
    for question in questions:
        question.opinions = opinions[question.item_id]
