from django.db import models

from reviews.core import tags
from reviews.models.archivable import Archivable, ArchivableQuerySet
from reviews.models.judgments import Rater
from reviews.models.projects import AuditEvent, Project
from reviews.models.rubrics import Conversation, Criterion, Dataset, Rubric
from reviews.models.undoing import Importable, SetAside


class Edit(models.Model):
    """One change to the rubric that a dataset gives a conversation."""

    # The version that the change went into.
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="edits")
    # None if the conversation joined the dataset with this change.
    before = models.ForeignKey(Rubric, models.RESTRICT, null=True, related_name="+")
    after = models.ForeignKey(Rubric, models.RESTRICT, related_name="edits")
    author = models.ForeignKey(Rater, models.RESTRICT, related_name="+")
    reason = models.TextField()
    # Edits that were made at one press share its entry in the audit log, and are undone together.
    event = models.ForeignKey(AuditEvent, models.SET_NULL, null=True, related_name="edits")
    created = models.DateTimeField(auto_now_add=True)


class Withdrawal(Importable):
    """A conversation was taken out of a dataset. Putting it back deletes this."""

    # The first version that lacks it.
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="withdrawals")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="withdrawals")
    rubric = models.ForeignKey(Rubric, models.RESTRICT, related_name="+")
    reason = models.TextField()
    # If it went because its import was set aside.
    set_aside = models.ForeignKey(SetAside, models.SET_NULL, null=True, related_name="withdrawals")
    created = models.DateTimeField(auto_now_add=True)


class Rewrite(models.Model):
    """One criterion's text took another's place. Labels stay with the old text."""

    old = models.ForeignKey(Criterion, models.CASCADE, related_name="+")
    new = models.ForeignKey(Criterion, models.CASCADE, related_name="rewrites")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["old", "new"], name="one_rewrite")]


class RubricIndex(models.Model):
    """What a search reads: one row for a rubric, not one for each criterion."""

    rubric = models.OneToOneField(Rubric, models.CASCADE, primary_key=True, related_name="index")
    # The conversation and every criterion, case-folded.
    text = models.TextField()


class ConsensusCriterion(Archivable):
    """In the project's library. It attaches to every conversation that physicians agree is of its category."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="library", db_index=False)
    theme = models.CharField(max_length=60)
    category = models.CharField(max_length=60)
    name = models.CharField(max_length=60)
    axis = models.CharField(max_length=200, blank=True)
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="+")

    objects = ArchivableQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "theme", "category", "name"], name="one_consensus")]

    def __str__(self) -> str:
        return tags.shown_as(self.tag)

    @property
    def tag(self) -> str:
        return f"cluster:{self.theme}_{self.category}_{self.name}"


class Scenario(models.Model):
    """A physician's template for conversations that a model is to draft."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="scenarios")
    author = models.ForeignKey(Rater, models.RESTRICT, related_name="+")
    theme = models.CharField(max_length=200)
    setting = models.CharField(max_length=300)
    speaker = models.CharField(max_length=300)
    specialty = models.CharField(max_length=100, blank=True)
    language = models.CharField(max_length=40)
    difficulty = models.TextField()
