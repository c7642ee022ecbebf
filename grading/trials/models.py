import secrets
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from grading.models import Job
from reviews.core.errors import UserError
from reviews.core.records import digest
from reviews.models import Archivable, ArchivableQuerySet, CurationTask, Project, User
from reviews.people import audit


class Trial(Archivable):
    project = models.ForeignKey(Project, models.CASCADE, related_name="trials", db_index=False)
    name = models.CharField(max_length=100)
    # It ran elsewhere, so nothing here shows that its analysis was fixed in advance.
    is_retrospective = models.BooleanField(default=False)
    # With the site's secret key, which is not in the database, this keys the trial's pseudonyms.
    salt = models.CharField(max_length=64, default=secrets.token_hex)
    # Of the token that the record system sends; empty until one is made.
    token_digest = models.CharField(max_length=64, blank=True)
    # The one job that asks the model, queued again whenever encounters are due.
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    # Grows with every change to its data; its report is cached on it.
    revision = models.BigIntegerField(default=0)
    # It came in a project's file, without its notes or the key of its pseudonyms, so it can only be read.
    is_copy = models.BooleanField(default=False, db_default=False)

    objects = ArchivableQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_trial")]

    def __str__(self) -> str:
        return self.name

    def bump_revision(self) -> None:
        """Inside a transaction, this also makes the trial's other writers wait."""
        Trial.objects.filter(pk=self.pk).update(revision=models.F("revision") + 1)

    @property
    def first_page(self) -> str:
        """One that ran elsewhere has nothing to prepare."""
        return "trial-report" if self.is_retrospective or self.is_copy else "trial"

    def check_is_live(self) -> None:
        if self.is_copy:
            raise UserError(f"“{self}” came in a project's file, without its notes, so it can only be read.")
        if self.is_archived:
            raise UserError(f"The trial “{self}” is archived. An admin can restore it under Settings, Archive.")

    def log_change(self, actor: User | None, action: str) -> None:
        """In the trial's own log, and in the project's."""
        self.accesses.create(user=actor, action=action)
        audit.record(self.project, actor, f"{action}, in the trial “{self}”")


class Protocol(models.Model):
    """One version of a trial's plan. It never changes once it is locked."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="protocols", db_index=False)
    version = models.PositiveIntegerField()
    # As JSON, in the very bytes that are hashed.
    text = models.TextField()
    # Why it amends the version before.
    reason = models.TextField(blank=True)
    locked = models.DateTimeField(null=True)
    digest = models.CharField(max_length=64, blank=True)
    encounters_when_locked = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "version"], name="one_protocol")]

    @property
    def fingerprint(self) -> str:
        return digest([self.text, self.reason])


class Patient(models.Model):
    """All that is kept of a FHIR Patient."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="patients", db_index=False)
    key = models.CharField(max_length=32)
    birth_year = models.PositiveSmallIntegerField(null=True)
    sex = models.CharField(max_length=20, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "key"], name="one_patient")]


class Encounter(models.Model):
    """What has arrived about one encounter, in whatever order. Its keys are pseudonyms."""

    class State(models.TextChoices):
        WAITING = "waiting"
        # Ineligible, or with nothing known before the decision. More data sets it waiting again.
        PARKED = "parked"
        ANSWERED = "answered"
        FAILED = "failed"

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="encounters", db_index=False)
    key = models.CharField(max_length=32)
    patient = models.CharField(max_length=32, blank=True)
    # Of the clinician's decision, in Unix seconds, as are all of a trial's times.
    time = models.FloatField(null=True)
    clinician_decision = models.CharField(max_length=200, blank=True)
    covariates: "models.JSONField[Any, dict[str, str]]" = models.JSONField(default=dict)
    # For each outcome: whether it happened, and as of when that was said.
    outcomes: "models.JSONField[Any, dict[str, list[Any]]]" = models.JSONField(default=dict)
    # The fields that a correction has set, which a late copy of the original must not set back.
    corrected: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)
    # The dated reports of each outcome and readings of each covariate: when, whether a correction, and the value.
    statements: "models.JSONField[Any, dict[str, list[list[Any]]]]" = models.JSONField(default=dict)
    # The outcomes of which an undated "no" has arrived.
    undated: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)
    updated = models.FloatField()
    # How often the model's server has rejected it, and when it may be asked again.
    rejections = models.PositiveIntegerField(db_default=0)
    not_before = models.FloatField(db_default=0)

    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    model_decision = models.CharField(max_length=200, blank=True)
    explanation = models.TextField(db_default="")
    # Why it is parked, or why the model failed.
    reason = models.CharField(max_length=100, db_default="")
    seconds = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "key"], name="one_encounter")]
        indexes = [
            models.Index(fields=["trial", "patient"], name="encounters_of_patient"),
            models.Index(fields=["trial", "state", "updated"], name="encounters_due"),
        ]


class Fact(models.Model):
    """A note, a result or an image, with the latest moment by which it may have become known.

    One with no title is never shown. It only takes the place of the earlier versions of its resource.
    """

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="facts", db_index=False)
    # The key of its patient or, if it named none, of its encounter.
    subject = models.CharField(max_length=32)
    digest = models.CharField(max_length=32)
    # The pseudonym of the FHIR resource that it came from, by which it can be withdrawn.
    source = models.CharField(max_length=32, db_default="")
    known = models.FloatField()
    title = models.TextField()
    text = models.TextField()
    image = models.TextField()
    # An allergy, a problem or a medication that was said to go on, which may be shown however old it is.
    is_current = models.BooleanField(db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "subject", "digest"], name="one_fact")]


class Erased(models.Model):
    """The pseudonym of an erased patient, encounter or resource, so that a late copy of their data is dropped too."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="erased", db_index=False)
    key = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "key"], name="one_erasure")]


class Adjudication(models.Model):
    encounter = models.OneToOneField(Encounter, models.CASCADE, related_name="adjudication")
    task = models.OneToOneField(CurationTask, models.CASCADE, related_name="adjudication")
    # The options that the physician found appropriate; null until they have answered.
    appropriate: "models.JSONField[Any, list[str] | None]" = models.JSONField(null=True)
    reason = models.TextField(blank=True)


class Access(models.Model):
    """Who touched a trial's data. No user means the operator's command, the record system, or the model's job."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="accesses")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=300)
    created = models.DateTimeField(db_default=Now())
