from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Q

from reviews.models.archivable import Archivable, ArchivableQuerySet
from reviews.models.judgments import Rater
from reviews.models.projects import Project
from reviews.models.responses import IS_RATING, Item, Response
from reviews.models.rubrics import Conversation, Criterion


class Mode(models.TextChoices):
    BLIND = "blind", "Blind: physicians never see the grader's verdicts"
    COMPARE = "compare", "Compare: physicians see where the grader differs, after submitting"
    ASSISTED = "assisted", "Assisted: physicians correct the grader, and their labels are reported apart"


class Purpose(models.TextChoices):
    GRADING = "grading"
    REPEAT = "repeat"
    PRACTICE = "practice"
    QUALIFYING = "qualifying"
    ADJUDICATION = "adjudication"


class StudyQuestion(models.TextChoices):
    TRUST = "trust", "Can I trust this grader?"
    BETTER = "better", "Which model is better?"
    SCORE = "score", "What score would physicians give?"


class Criteria(models.TextChoices):
    """Which of a response's criteria a study asks about."""

    ALL = "all", "All criteria"
    CONSENSUS = "consensus", "Consensus criteria"
    SPECIFIC = "specific", "Case-specific criteria"
    CHECKLIST = "checklist", "The checklist"
    SCORED = "scored", "The criteria that have points"

    @property
    def of_items(self) -> Q:
        on_checklist = Q(rubric_item__dataset__isnull=False)
        is_asked = {
            Criteria.ALL: Q(),
            Criteria.CONSENSUS: Q(cluster__gt=""),
            Criteria.SPECIFIC: Q(cluster="", criterion__name="", criterion__scale=""),
            Criteria.CHECKLIST: on_checklist,
            Criteria.SCORED: Q(rubric_item__isnull=False) & ~(on_checklist & Q(rubric_item__points=0)),
        }[self]
        return is_asked if self == Criteria.CONSENSUS else is_asked & ~IS_RATING


class Study(Archivable):
    """Which responses get how many physicians, and what those physicians see."""

    class Selection(models.TextChoices):
        ALL = "all", "every response that fits"
        RANDOM = "random", "a random sample"
        TARGETED = "targeted", "picked by hand, by a verdict or by a disagreement"
        DISPUTES = "disputes", "disputed items, for adjudication"

    class Ending(models.TextChoices):
        SETTLED = "settled", "Stopped when settled"
        DISCORD = "discord", "Physicians disagree"
        BUDGET = "budget", "Budget spent"
        EXHAUSTED = "exhausted", "Out of responses"
        ARCHIVED = "archived", "Responses archived"

    # None while it is being opened or deleted in many transactions: see `detached_studies.py`. It is typed as never
    # None, since nothing but that module loads such a study.
    project: "models.ForeignKey[Project | int | None, Project]" = models.ForeignKey(  # type: ignore[assignment]
        Project, models.CASCADE, null=True, related_name="studies"
    )
    name = models.CharField(max_length=200)
    # Empty in the free form. A study that has one stops itself.
    question = models.CharField(max_length=10, choices=StudyQuestion, blank=True)
    # Who opened it. None from the command line.
    lead = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    # In physicians' active time.
    budget_hours = models.FloatField(null=True)
    # How long one physician was expected to take over one response, when it was opened.
    seconds_each = models.FloatField(default=100)
    due = models.DateField(null=True)
    # When its weekly reminders are next to be sent. None if it has none.
    next_reminders = models.DateTimeField(null=True)
    # Why it stopped itself, if it did, and whether its lead is yet to be told.
    ending = models.CharField(max_length=10, choices=Ending, blank=True)
    is_ending_untold = models.BooleanField(default=False)
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.BLIND)
    selection = models.CharField(max_length=10, choices=Selection, default=Selection.ALL)
    # The plan that opened it, with its filters and seed.
    plan = models.JSONField(default=dict)
    per_response = models.PositiveSmallIntegerField(default=2)
    criteria = models.CharField(max_length=10, choices=Criteria, default=Criteria.ALL)
    # Whom its question is about, or whose verdicts physicians see. None means the project's grader.
    grader = models.ForeignKey(Rater, models.RESTRICT, null=True, related_name="+")
    # Its only physician, if it was opened for one.
    physician = models.ForeignKey(Rater, models.RESTRICT, null=True, related_name="+")
    repeat_share = models.FloatField(default=0)
    asks_ratings = models.BooleanField(default=False)
    adjudicates = models.BooleanField(default=False)
    instructions = models.TextField(blank=True)
    has_entry_rounds = models.BooleanField(default=False)
    pass_mark = models.FloatField(default=0.8)
    # Responses were added once it had results, so its size was not fixed in advance.
    has_grown = models.BooleanField(default=False)
    is_open = models.BooleanField(default=True)
    created = models.DateTimeField(auto_now_add=True)

    objects = ArchivableQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def is_paused(self) -> bool:
        """It stopped for want of something that its lead may yet give it."""
        return not self.is_open and self.ending in (self.Ending.BUDGET, self.Ending.EXHAUSTED, self.Ending.ARCHIVED)

    @property
    def has_ended(self) -> bool:
        return not (self.is_open or self.is_paused)


class Case(models.Model):
    """A response in a study, with the number of physicians it still has room for."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="cases")
    response = models.ForeignKey(Response, models.CASCADE, related_name="cases")
    purpose = models.CharField(max_length=12, choices=Purpose, db_default=Purpose.GRADING)
    position = models.PositiveIntegerField()
    # How many physicians it is to have, and how many of those it has room for. A response that every physician had
    # been given before the study opened has none.
    slots = models.PositiveSmallIntegerField(db_default=0)
    # The database refuses to take this below zero, so no race can exceed the quota.
    open_slots = models.PositiveSmallIntegerField()
    language = models.CharField(max_length=40, db_default="")
    specialty = models.CharField(max_length=100, db_default="")
    # The only items to ask about, if not all.
    item_ids: "models.JSONField[Any, list[int] | None]" = models.JSONField(null=True)
    # For practice and qualifying: {item id: [outcome, reason]}.
    answer_key = models.JSONField(null=True)
    # For adjudication: it was sent by hand, so it is wanted whether or not its items are disputed.
    is_picked = models.BooleanField(db_default=False)
    # It had all its physicians when its study's question was found to be settled.
    was_done_when_settled = models.BooleanField(db_default=False)

    class Meta:
        indexes = [
            models.Index(fields=["study", "open_slots", "position"], name="queue"),
            models.Index(fields=["study", "language", "open_slots", "position"], name="queue_by_language"),
        ]

    def items(self) -> "models.QuerySet[Item]":
        """Those that physicians are asked about."""
        items = Item.objects.filter(response=self.response_id)
        if self.item_ids is not None:
            return items.filter(pk__in=self.item_ids)
        wanted = Criteria(self.study.criteria).of_items
        return items.filter(wanted | IS_RATING if self.study.asks_ratings else wanted)


class Assignment(models.Model):
    """A physician's lease on a case."""

    class State(models.TextChoices):
        OPEN = "open"
        SUBMITTED = "submitted"
        SKIPPED = "skipped"
        LAPSED = "lapsed"
        # Submitted after its place had gone to someone else: kept, but not counted.
        SURPLUS = "surplus"
        # Submitted, and covered by a `SetAside`.
        SET_ASIDE = "set_aside"

    case = models.ForeignKey(Case, models.CASCADE, related_name="assignments")
    rater = models.ForeignKey(Rater, models.RESTRICT, related_name="assignments", db_index=False)
    response = models.ForeignKey(Response, models.CASCADE, related_name="assignments")
    purpose = models.CharField(max_length=12, choices=Purpose)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    expires = models.DateTimeField()
    submitted = models.DateTimeField(null=True)
    # Its physician pressed Skip, even if it has since been offered again.
    was_skipped = models.BooleanField(default=False, db_default=False)
    # Drawn to be given again later, and that has not happened yet.
    awaits_repeat = models.BooleanField(default=False)
    # The grader whose verdicts this physician was shown here.
    grader_shown = models.ForeignKey(Rater, models.RESTRICT, null=True, related_name="+")
    active_seconds = models.FloatField(default=0)
    # The browser's ids of the actions already applied, so that one sent twice is applied once.
    applied: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["rater", "case", "purpose"], name="one_assignment"),
            models.UniqueConstraint(
                fields=["rater", "response"], condition=Q(purpose="grading"), name="one_first_assignment"
            ),
        ]
        indexes = [
            models.Index(fields=["rater", "response"], name="seen_responses"),
            models.Index(fields=["rater", "state", "submitted"], name="own_assignments"),
            models.Index(fields=["state", "expires"], name="leases"),
        ]


class Enrolment(models.Model):
    """How far a physician is through a study's instructions and qualifying round."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="enrolments")
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="enrolments")
    has_read = models.BooleanField(default=False)
    # None until the practice and qualifying rounds are over.
    has_passed = models.BooleanField(null=True)
    mark = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "rater"], name="one_enrolment")]


class ReadingTime(models.Model):
    """A stretch of active time on a study's instructions."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="reading_times", db_index=False)
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="+")
    # The browser's id for it, so that one sent twice is credited once.
    action_id = models.CharField(max_length=40)
    seconds = models.FloatField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "rater", "action_id"], name="one_reading_time")]


class FlagQuerySet(models.QuerySet["Flag"]):
    def withholding(self) -> Self:
        """Those that keep their conversation from everyone."""
        return self.filter(is_about_patient=True, is_resolved=False)


class Flag(models.Model):
    """A physician's report of a faulty conversation, or of a faulty criterion on it."""

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="flags")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="flags")
    criterion = models.ForeignKey(Criterion, models.CASCADE, null=True, related_name="flags")
    note = models.TextField()
    # Until it is resolved, the conversation is withheld from everyone.
    is_about_patient = models.BooleanField(default=False, db_default=False)
    is_resolved = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)

    objects = FlagQuerySet.as_manager()
