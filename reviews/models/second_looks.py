from django.db import models
from django.utils.translation import gettext_lazy as _

from reviews.models.responses import Item
from reviews.models.studies import Assignment


class SecondLook(models.Model):
    """A physician's view, once a blind study has ended, of an item on which the grader differed. It is no label."""

    class Choice(models.TextChoices):
        PHYSICIAN = "physician", _("The physician was right")
        GRADER = "grader", _("The grader was right")
        EITHER = "either", _("Either answer can be defended")

    # Its `grader_shown` is the grader.
    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="second_looks", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="second_looks")
    # The two outcomes that the physician was shown.
    label = models.PositiveSmallIntegerField()
    verdict = models.PositiveSmallIntegerField()
    who_was_right = models.CharField(max_length=10, choices=Choice)
    reason = models.TextField(blank=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["assignment", "item"], name="one_second_look")]

    @property
    def rater_id(self) -> int:
        return self.assignment.rater_id
