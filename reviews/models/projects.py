import secrets
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import models
from django.db.models import F

from reviews.core.errors import UserError
from reviews.models.archivable import Archivable, ArchivableQuerySet

if TYPE_CHECKING:
    from healthbench_web.accounts.models import User as User
else:
    User = get_user_model()

MAX_FULL_NAME = 150


class ProjectManager(models.Manager["Project"]):
    def get_queryset(self) -> ArchivableQuerySet["Project"]:
        return ArchivableQuerySet(self.model, using=self._db).filter(is_deleted=False)

    def listed(self) -> ArchivableQuerySet["Project"]:
        return self.get_queryset().listed()


class Project(Archivable):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=100)
    # How far below the physicians' macro F1 a grader may be and still be said to match them.
    margin = models.FloatField(default=0.05)
    is_demo = models.BooleanField(default=False)
    # The grader that every page means, unless its address names another.
    grader = models.ForeignKey("Rater", models.SET_NULL, null=True, related_name="+", db_index=False)
    # Grows with every write action; cached figures are keyed on it.
    revision = models.BigIntegerField(default=0)
    # Tells this project's cached figures from those of one with the same id in another database.
    token = models.CharField(max_length=64, default=secrets.token_hex)
    # Only its rows are left, and those are being deleted: see `deleted_projects.py`.
    is_deleted = models.BooleanField(default=False, db_default=False)

    objects = ProjectManager()

    def __str__(self) -> str:
        return self.name

    def bump_revision(self) -> None:
        """Every write action starts with this. It also holds the project's row, so that other writers wait."""
        Project.objects.filter(pk=self.pk).update(revision=F("revision") + 1)

    def stored_revision(self) -> int:
        revision = Project.objects.filter(pk=self.pk).values_list("revision", flat=True).first()
        if revision is None:
            raise UserError("This project has been deleted.")
        return revision

    def lock(self) -> None:
        """Other write actions wait. For a transaction that changes nothing that they show, so the revision stays."""
        list(Project._base_manager.select_for_update(no_key=True).filter(pk=self.pk).values_list("pk"))


class Role(models.TextChoices):
    PHYSICIAN = "physician"
    RESEARCHER = "researcher"
    ADMIN = "admin"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="memberships")
    # Everyone has a rater, so that what a researcher saw is on record if they later grade.
    rater = models.OneToOneField("Rater", models.CASCADE, related_name="member")
    role = models.CharField(max_length=10, choices=Role)
    # True for physicians, and for researchers and admins who are physicians too.
    grades = models.BooleanField(default=False)
    # Treats patients of a silent trial, so must never learn what the model recommends.
    is_treating = models.BooleanField(default=False)
    # Someone who leaves keeps their row, so that their labels keep their author.
    is_active = models.BooleanField(default=True)
    # Empty means any.
    specialties: "models.JSONField[Any, list[str]]" = models.JSONField(default=list, blank=True)
    languages: "models.JSONField[Any, list[str]]" = models.JSONField(default=list, blank=True)
    # Only they and admins see it.
    full_name = models.CharField(max_length=MAX_FULL_NAME, blank=True, db_default="", default="")
    # When they were last invited, and what that invitation said. What it left empty comes from the open studies.
    invited = models.DateTimeField(null=True)
    message = models.TextField(blank=True, db_default="", default="")
    purpose = models.TextField(blank=True, db_default="", default="")
    expected_hours = models.FloatField(null=True)
    due = models.DateField(null=True)
    # When they were last mailed a reminder, of any study.
    reminded = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_membership")]

    @property
    def name(self) -> str:
        """For admins. Someone who came in a project's file has no address here."""
        if not self.user.is_active:
            return f"{self.rater} (no address yet)"
        return f"{self.full_name} ({self.user.email})" if self.full_name else self.user.email

    def covers(self, language: str, specialty: str) -> bool:
        """Whether a conversation of this language and specialty, either of which may be unknown, is for them."""
        reads = not self.languages or language in ("", *self.languages)
        return reads and (not self.specialties or specialty in ("", *self.specialties))


class AuditEvent(models.Model):
    """An entry of the audit log. Reports also show those that their readers should know of, such as a new margin."""

    # None for the sign-in of someone who is in no project.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="audit_events")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    # "margin" for those that reports show, and "access" for those that change nothing.
    subject = models.CharField(max_length=20)
    description = models.TextField()
    # What it made or changed, if that can be undone: the name of a model, and an id.
    target_kind = models.CharField(max_length=30, default="", db_default="")
    target_id = models.BigIntegerField(null=True)
    created = models.DateTimeField(auto_now_add=True)


class Token(models.Model):
    """An API token. Only its hash is stored, and revoking it deletes the row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)
