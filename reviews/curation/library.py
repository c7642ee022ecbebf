"""Consensus criteria, and how physicians' agreement on a category attaches them to a conversation."""

from collections import Counter
from typing import Any

import orjson
from django import forms
from django.db import transaction
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from django.utils.translation import gettext_lazy as _

from reviews import tags
from reviews.curation import editing, rubrics, versions
from reviews.files.records import RubricLine
from reviews.models import ConsensusCriterion, Conversation, Dataset, Membership, Origin, Project, RubricItem
from reviews.tasks import queue
from reviews.tasks.base import TaskForm

KIND = "categorise"
POINTS, PHYSICIANS = 5.0, 3
CATEGORY_TAG = "physician_agreed_category"
NONE_FITS = "-"


@transaction.atomic
def fill_from_rubrics(project: Project) -> int:
    """Add the consensus criteria that imported rubrics carry. A theme may have underscores; a category has none."""
    items = RubricItem.objects.filter(rubric__conversation__project=project).annotate(listed=Cast("tags", TextField()))
    themes = sorted({*tags.THEMES, *project.library.values_list("theme", flat=True)}, key=len, reverse=True)
    added = 0
    for listed, criterion in (
        items.filter(listed__contains='"cluster:').values_list("listed", "criterion").distinct().order_by("-criterion")
    ):
        found = orjson.loads(listed)
        rest = tags.first(found, "cluster")
        theme = next((t for t in themes if rest.startswith(f"{t}_")), rest.partition("_")[0])
        category, _sep, name = rest[len(theme) + 1 :].partition("_")
        if category and name and max(map(len, (theme, category, name))) <= 60:
            defaults = {"axis": tags.first(found, "axis"), "criterion_id": criterion}
            added += project.library.get_or_create(theme=theme, category=category, name=name, defaults=defaults)[1]
    return added


@transaction.atomic
def define(
    author: Membership, *, theme: str, category: str, name: str, axis: str, text: str, dataset: str, reason: str
) -> int:
    """Add or rewrite a consensus criterion. If `dataset` is named, its rubrics follow; returns how many did."""
    project = author.project
    project.lock()
    criterion = rubrics.add_criteria(project, [text], Origin.EDITOR, author=author.rater_id)[text]
    defined, _created = project.library.update_or_create(
        theme=theme, category=category, name=name, defaults={"axis": axis, "criterion_id": criterion}
    )
    newest = versions.newest(project, dataset)
    items = RubricItem.objects.annotate(listed=Cast("tags", TextField())).filter(listed__contains=f'"{defined.tag}"')
    count = 0
    for entry in (
        newest.entries.filter(rubric__in=items.values("rubric")).select_related("conversation") if newest else ()
    ):
        old = rubrics.lines_of(entry.rubric_id)
        new = [
            RubricLine(text, line.points, tags.with_axis(line.tags, axis)) if defined.tag in line.tags else line
            for line in old
        ]
        reworded = [(a.criterion, b.criterion) for a, b in zip(old, new, strict=True) if a.criterion != b.criterion]
        count += bool(
            editing.save(
                author, dataset, entry.conversation, new, base_id=entry.rubric_id, reason=reason, reworded=reworded
            )
        )
    return count


def ask(conversation: Conversation, dataset_name: str, physicians: int = PHYSICIANS) -> bool:
    """Have physicians categorise it, unless it has a category, has been asked about, or the library lacks its theme."""
    in_library = conversation.project.library.filter(theme=tags.first(conversation.tags, "theme")).exists()
    if not in_library or tags.first(conversation.tags, CATEGORY_TAG) or conversation.tasks.filter(kind=KIND).exists():
        return False
    for _n in range(physicians):
        queue.add(KIND, conversation, dataset=dataset_name, asked=physicians)
    return True


@transaction.atomic
def ask_for_dataset(dataset: Dataset, physicians: int, limit: int) -> int:
    dataset.project.lock()
    asked = 0
    for conversation in (
        Conversation.objects.filter(entries__dataset=dataset).select_related("project").order_by("pk").iterator(500)
    ):
        if not tags.first(conversation.tags, CATEGORY_TAG):
            asked += ask(conversation, dataset.name, physicians)
        if asked == limit:
            break
    return asked


def agreed(votes: list[str], asked: int) -> str | None:
    """The category that more than half of those asked, and at least two, have chosen."""
    category, count = next(iter(Counter(votes).most_common(1)), (NONE_FITS, 0))
    return category if category != NONE_FITS and count >= 2 and 2 * count > asked else None


class CategoryForm(TaskForm):
    """Nobody is shown how the others chose."""

    title = _("Which kind of conversation is this?")
    guidance = _("Other physicians choose too. If most agree, that category's consensus criteria join the rubric.")

    def prepare(self) -> None:
        categories = self._criteria().values_list("category", flat=True).distinct().order_by("category")
        options = [(category, category.replace("-", " ").capitalize()) for category in categories]
        self.fields["category"] = forms.ChoiceField(
            label=_("Category"), widget=forms.RadioSelect, choices=[*options, (NONE_FITS, _("None of these"))]
        )

    def _criteria(self) -> "QuerySet[ConsensusCriterion]":
        return self.task.project.library.filter(theme=tags.first(self.task.conversation.tags, "theme"))

    def finish(self, member: Membership) -> dict[str, Any]:
        conversation, params = Conversation.objects.get(pk=self.task.conversation_id), self.task.params
        others = conversation.tasks.filter(kind=KIND).exclude(pk=self.task.pk)
        votes = [self.cleaned_data["category"], *(task.result["category"] for task in others.exclude(finished=None))]
        category = agreed(votes, params["asked"])
        if category and not tags.first(conversation.tags, CATEGORY_TAG):
            Conversation.objects.filter(pk=conversation.pk).update(
                tags=[*conversation.tags, f"{CATEGORY_TAG}:{category}"]
            )
            others.filter(holder=None).delete()  # their answers could change nothing
            if entry := editing.current(member.project, params["dataset"], conversation):
                lines = rubrics.lines_of(entry.rubric_id)
                present = {tags.cluster(line.tags) for line in lines}
                lines += [
                    RubricLine(one.criterion.text, POINTS, tags.with_axis(("level:cluster", one.tag), one.axis))
                    for one in self._criteria().filter(category=category).select_related("criterion").order_by("name")
                    if one.tag not in present
                ]
                reason = f"{votes.count(category)} of {params['asked']} physicians agreed on the category “{category}”."
                editing.save(member, params["dataset"], conversation, lines, base_id=entry.rubric_id, reason=reason)
        return {"category": self.cleaned_data["category"]}
