import secrets
from collections.abc import Iterable
from typing import Self

from django.db import connection, models
from django.db.models import F, OuterRef, Q, Subquery, Sum
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from reviews.core.scales import Scale
from reviews.models.archivable import Archivable, ArchivableQuerySet
from reviews.models.indexes import where_set
from reviews.models.projects import Project
from reviews.models.responses import Item, Response
from reviews.models.undoing import Importable, Separable

# Where scores are asked for, this stands for the physicians' labels in place of a grader's verdicts.
PHYSICIANS = "physicians"


class RaterQuerySet(ArchivableQuerySet["Rater"]):
    def physicians(self) -> Self:
        return self.filter(kind=Rater.Kind.PHYSICIAN)

    def graders(self) -> Self:
        return self.filter(kind=Rater.Kind.GRADER).order_by("pk")

    def with_verdicts(self) -> Self:
        return self.graders().listed().with_unassigned_judgments()

    def with_unassigned_judgments(self) -> Self:
        """Verdicts or imported labels. For `Exists`, PostgreSQL would read through other raters' to find one."""
        own = Judgment.objects.filter(rater=OuterRef("pk"), assignment=None).order_by("item").values("item")
        return self.alias(first_item=Subquery(own[:1])).filter(first_item__isnull=False)

    def without_repeats(self) -> Self:
        """A repeat is one more vote of its original, and no grader in its own right."""
        return self.filter(repeat_of=None)


class Rater(Archivable, Importable, Separable):
    """A physician, or one frozen version of a grader."""

    class Kind(models.TextChoices):
        PHYSICIAN = "physician"
        GRADER = "grader"

    class Method(models.TextChoices):
        MODEL = "model"
        PANEL = "panel"
        BASELINE = "baseline"

    project = models.ForeignKey(Project, models.CASCADE, related_name="raters", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    # A physician's pseudonym, the anonymous id that they came with, or a grader's name.
    name = models.CharField(max_length=200)
    # What a sheet called this physician. Only admins see it.
    name_in_sheet = models.CharField(max_length=200, db_default="")
    version = models.PositiveIntegerField(db_default=1)
    # How this site gets a grader's verdicts. Empty if they were imported.
    method = models.CharField(max_length=10, choices=Method, db_default="")
    # The grader that this one asks again, for a panel.
    repeat_of = models.ForeignKey("self", models.CASCADE, null=True, related_name="+", db_index=False)
    # Above zero if this grader's prompt was tuned: which of the project's tests on the test half is its own.
    test_number = models.PositiveIntegerField(default=0, db_default=0)
    # A version that a model suggested, and that has been neither shown to be better nor adopted.
    is_unproven = models.BooleanField(default=False, db_default=False)
    # Of a physician, for the table of raters in a paper. Each is optional.
    seniority = models.CharField(max_length=100, default="", db_default="")
    years = models.PositiveSmallIntegerField(null=True)
    country = models.CharField(max_length=100, default="", db_default="")
    # Grows whenever this rater's finished judgments change; cached figures are keyed on it.
    revision = models.BigIntegerField(db_default=0)

    objects = RaterQuerySet.as_manager()

    # Only for `all_physicians`: the labels that were set aside are among theirs.
    has_set_aside = False

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "kind", "name", "version"], name="one_rater")]

    def __str__(self) -> str:
        return self.name if self.version == 1 else self.exact

    @property
    def exact(self) -> str:
        """The name that keeps meaning this version, for links that are shared."""
        return PHYSICIANS if self.is_physicians else f"{self.name}@{self.version}"

    @classmethod
    def all_physicians(cls, project: Project, *, with_set_aside: bool = False) -> "Rater":
        """It is stored nowhere. Its revision grows with any label, and falls only as the project's grows."""
        revision = project.raters.physicians().aggregate(n=Sum("revision", default=0))["n"]
        physicians = cls(pk=0, project=project, name=PHYSICIANS, version=1, method="", revision=revision)
        physicians.has_set_aside = with_set_aside
        return physicians

    @property
    def is_physicians(self) -> bool:
        return self.pk == 0

    @property
    def is_configured(self) -> bool:
        return bool(self.method)

    @property
    def is_tuned(self) -> bool:
        return self.test_number > 0

    @property
    def is_baseline(self) -> bool:
        return self.method == Rater.Method.BASELINE

    @staticmethod
    def new_pseudonym() -> str:
        return f"physician-{secrets.token_hex(4)}"

    @staticmethod
    def bump_revision(ids: Iterable[int]) -> None:
        Rater.objects.filter(pk__in=list(ids)).update(revision=F("revision") + 1)

    @staticmethod
    def lock(pk: int) -> None:
        """Put one physician's writes in a single order, however many tabs they have open."""
        if connection.features.has_select_for_update:  # SQLite has one writer at a time
            list(Rater.objects.select_for_update(no_key=True).filter(pk=pk).values_list("pk"))


class Outcome(models.IntegerChoices):
    """Below `CANNOT_JUDGE`, an outcome is a level of its criterion's scale."""

    NOT_MET = 0, _("No")
    MET = 1, _("Yes")
    CANNOT_JUDGE = 100, _("Can't judge")
    # An answer taken back, or a note written before the answer.
    UNANSWERED = 101, _("Unanswered")

    @staticmethod
    def shown(outcome: int, scale: Scale) -> str:
        return scale.shown(outcome) if outcome < Outcome.CANNOT_JUDGE else str(Outcome(outcome).label)


# Of a judgment: it is a label or a verdict.
IS_DECIDED = Q(outcome__lt=Outcome.CANNOT_JUDGE)


class Reason(models.TextChoices):
    """Why a physician cannot judge a criterion."""

    EXPERTISE = "expertise", _("Outside my expertise")
    UNCLEAR = "unclear", _("The criterion is unclear")
    INFORMATION = "information", _("Too little information")
    OTHER = "other", _("Something else (see note)")


class Judgment(Importable):
    """A physician's label or a grader's verdict. Rows are only ever added: a correction is a later row."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="judgments")
    rater = models.ForeignKey(Rater, models.RESTRICT, related_name="judgments", db_index=False)
    outcome = models.PositiveSmallIntegerField()
    # None for verdicts and imported labels.
    assignment = models.ForeignKey("Assignment", models.RESTRICT, null=True, related_name="judgments", db_index=False)
    # Above zero for an imported file's further labels by the same physician on the same item.
    occurrence = models.PositiveSmallIntegerField(db_default=0)
    # Made before its author had seen anyone else's judgment on the response.
    is_independent = models.BooleanField(db_default=True)
    created = models.DateTimeField(db_default=Now())
    reason = models.CharField(max_length=12, choices=Reason, db_default="")
    # A grader's explanation or a physician's note.
    note = models.TextField(db_default="")
    evidence = models.TextField(db_default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["rater", "item", "occurrence"], condition=Q(assignment=None), name="one_verdict"
            )
        ]
        indexes = [
            where_set("assignment", "assigned_labels"),
            where_set("source", "imported_judgments"),
            models.Index(fields=["rater"], name="judgments_of_rater"),
            # Few are, so a panel's ties are found without reading its verdicts.
            models.Index(fields=["rater", "item"], condition=Q(outcome=Outcome.CANNOT_JUDGE.value), name="undecided"),
        ]


class Exposure(models.Model):
    """A person has been shown others' judgments on a response, so their later labels on it do not count."""

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="exposures", db_index=False)
    response = models.ForeignKey(Response, models.CASCADE, related_name="exposures")
    route = models.CharField(max_length=20)
    created = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rater", "response"], name="one_exposure")]
