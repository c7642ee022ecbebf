"""Conversations, rubrics and criteria are shared, so they go only with the last thing that uses them."""

from dataclasses import dataclass, field

from reviews.core import bulk, deleting
from reviews.datasets import images
from reviews.models import (
    Conversation,
    Criterion,
    Flag,
    IdealAnswer,
    Image,
    Item,
    Overwritten,
    Rubric,
    RubricIndex,
    RubricItem,
)


@dataclass
class Used:
    """The ids of those that rows which are about to be deleted refer to."""

    conversations: set[int] = field(default_factory=set)
    rubrics: set[int] = field(default_factory=set)
    criteria: set[int] = field(default_factory=set)

    def sweep(self) -> None:
        """Once those rows are deleted, delete what only they used."""
        rubrics = deleting.unused(Rubric, self.rubrics, parts=[RubricItem, RubricIndex])
        answered = Item.objects.filter(rubric_item__rubric__in=rubrics).values("rubric_item__rubric")
        rubrics = rubrics.exclude(pk__in=answered)
        self.criteria |= bulk.ids_of(RubricItem.objects.filter(rubric__in=rubrics), "criterion")
        deleting.purge(rubrics)
        deleting.purge(deleting.unused(Criterion, self.criteria, parts=[Flag]))
        # One that is withheld stays until it is erased or released.
        conversations = self.conversations - bulk.ids_of(Flag.objects.withholding(), "conversation")
        deleting.purge(deleting.unused(Conversation, conversations, parts=[IdealAnswer, Image, Flag, Overwritten]))
        images.drop_unused(self.conversations)
