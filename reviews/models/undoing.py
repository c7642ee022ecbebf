"""What it takes to mend a mistake: who brought each row, what was overwritten, and what no longer counts."""

from typing import Any, Self

from django.conf import settings
from django.db import models

from reviews.core.display import day
from reviews.models.projects import Project


class Import(models.Model):
    """Files that were imported together. The rows that they brought name it as their `source`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    # The files' names. They may name a physician, so they are in no report and do not move with the project.
    name = models.TextField(default="a file on another site")
    # What came of each file, in words.
    summary = models.TextField(default="")
    # How many of each kind of thing it added.
    added: "models.JSONField[Any, dict[str, int]]" = models.JSONField(default=dict)
    # The import whose labels it took the place of.
    replaces = models.ForeignKey("self", models.SET_NULL, null=True, related_name="replacements")
    # The ids of earlier imports, some of whose rows it has too and so did not add.
    repeats: "models.JSONField[Any, list[int]]" = models.JSONField(default=list)
    # The SHA-256 of a whole project's file. Empty for any other.
    project_digest = models.CharField(max_length=64, default="")
    # For that, the highest id that it gave in each table, by which later work is told from its own.
    last_ids: "models.JSONField[Any, dict[str, int]]" = models.JSONField(default=dict)
    # It was made on another site, and came here in a project's file.
    has_moved = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)
    undone = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    @property
    def replacement(self) -> "Import | None":
        return next((one for one in self.replacements.all() if one.undone is None), None)

    @property
    def is_set_aside(self) -> bool:
        return any(one.ended is None for one in self.set_asides.all())


class Importable(models.Model):
    source = models.ForeignKey(Import, models.RESTRICT, null=True, related_name="+", db_index=False)

    class Meta:
        abstract = True


class Overwritten(models.Model):
    """What a row held before an import changed it, or before its conversation was withheld."""

    # None for what is withheld.
    source = models.ForeignKey(Import, models.CASCADE, null=True, related_name="overwritten")
    # The one that the row belongs to, so that this is erased with it.
    conversation = models.ForeignKey("Conversation", models.CASCADE, null=True, related_name="overwritten")
    # The label of the row's model, and its id.
    table = models.CharField(max_length=40)
    row = models.BigIntegerField()
    # The fields that were changed or, if the row was deleted, all of them.
    before: "models.JSONField[Any, dict[str, Any]]" = models.JSONField()


class SetAsideQuerySet(models.QuerySet["SetAside"]):
    def in_force(self) -> Self:
        return self.filter(ended=None).order_by("pk")


class SetAside(models.Model):
    """The labels of one physician, one study or one import are kept, and do not count."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="set_asides")
    physician = models.ForeignKey("Rater", models.CASCADE, null=True, related_name="set_asides")
    study = models.ForeignKey("Study", models.CASCADE, null=True, related_name="set_asides")
    imported = models.ForeignKey(Import, models.CASCADE, null=True, related_name="set_asides")
    reason = models.TextField()
    # It covers later labels too, and its physician is given no more work.
    is_lasting = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)
    # The project's grader before, if this took all its verdicts.
    grader = models.ForeignKey("Rater", models.SET_NULL, null=True, related_name="+")
    # When it was taken back.
    ended = models.DateTimeField(null=True)

    objects = SetAsideQuerySet.as_manager()

    def __str__(self) -> str:
        if self.physician:
            return f"the labels of {self.physician}"
        if self.imported:
            return f"the import of {day(self.imported.created)}, {self.imported.created:%H:%M} UTC"
        return f"the labels of the study “{self.study}”"


class Separable(models.Model):
    """A run or a grader, of which an import may have brought all or only a part."""

    set_aside = models.ForeignKey(SetAside, models.SET_NULL, null=True, related_name="+", db_index=False)
    # If this holds only what was set aside of another, that other.
    split_from = models.ForeignKey("self", models.RESTRICT, null=True, related_name="+", db_index=False)

    class Meta:
        abstract = True


class Erasure(models.Model):
    """Keeps an erased conversation from being imported again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="erasures")
    salt = models.CharField(max_length=64)
    # Of its messages, with the salt.
    digest = models.CharField(max_length=32)
