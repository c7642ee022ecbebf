"""Consensus criteria, and how physicians' agreement on a category attaches them to a conversation."""

from collections import Counter
from itertools import islice

import orjson
from django.db import transaction
from django.db.models import QuerySet

from reviews.core import bulk, tags
from reviews.core.display import counted
from reviews.core.records import RubricLine
from reviews.curation import editing, mass_edits
from reviews.datasets import conversations, facets, rubrics, versions
from reviews.models import (
    ConsensusCriterion,
    Conversation,
    CurationTask,
    Dataset,
    Entry,
    Membership,
    Origin,
    Project,
    User,
)
from reviews.people import audit

KIND = "categorise"
POINTS, PHYSICIANS = 5.0, 3
CATEGORY_TAG = "physician_agreed_category"
NONE_FITS = "-"


@transaction.atomic
def fill_from_rubrics(project: Project, *, actor: User | None = None) -> int:
    """Add the consensus criteria that imported rubrics carry. A theme may have underscores; a category has none."""
    project.bump_revision()
    items = rubrics.items_tagged("cluster:").filter(rubric__conversation__project=project)
    themes = sorted({*tags.THEMES, *facets.of(project).themes}, key=len, reverse=True)
    added = 0
    # The newest wording comes first, and so is the one kept.
    for listed, criterion in items.values_list("listed", "criterion").distinct().order_by("-criterion"):
        found = orjson.loads(listed)
        rest = tags.first(found, "cluster")
        theme = next((t for t in themes if rest.startswith(f"{t}_")), rest.partition("_")[0])
        category, _sep, name = rest[len(theme) + 1 :].partition("_")
        if category and name and max(map(len, (theme, category, name))) <= 60:
            defaults = {"axis": tags.first(found, "axis"), "criterion_id": criterion}
            added += project.library.get_or_create(theme=theme, category=category, name=name, defaults=defaults)[1]
    audit.record(project, actor, f"Added {counted(added, 'criterion,criteria')} of the rubrics to the library")
    return added


@transaction.atomic
def define(
    author: Membership, *, theme: str, category: str, name: str, axis: str, text: str, dataset: str, reason: str
) -> int:
    """Add or rewrite a consensus criterion. If `dataset` is named, its rubrics follow; returns how many did."""
    project = author.project
    project.bump_revision()
    criterion = rubrics.add_criteria(project, [text], Origin.EDITOR, author=author.rater_id)[text]
    category = tags.as_known(category, _categories_in_use(project, theme))
    defined, _created = project.library.update_or_create(
        theme=theme,
        category=category,
        name=name,
        defaults={"axis": axis, "criterion_id": criterion, "is_archived": False},
    )
    proposals = [_following(defined, *rubric) for rubric in _rubrics_with(defined, dataset)]
    audit.record(project, author.user, f"Wrote the consensus criterion “{tags.shown_as(defined.tag)}”")
    event = mass_edits.save_together(author, dataset, proposals, reason=reason)
    return event.edits.count() if event else 0


def _categories_in_use(project: Project, theme: str) -> set[str]:
    start = f"cluster:{theme}_"
    lists = rubrics.items_tagged(start).filter(rubric__conversation__project=project).values_list("listed", flat=True)
    in_rubrics = {
        tags.cluster(orjson.loads(listed)).removeprefix(start).partition("_")[0] for listed in lists.distinct()
    }
    return in_rubrics | set(project.library.filter(theme=theme).values_list("category", flat=True))


def entries_with(defined: ConsensusCriterion) -> QuerySet[Entry]:
    using = rubrics.items_tagged(defined.tag).filter(listed__contains=bulk.as_json(defined.tag)).values("rubric")
    return Entry.objects.filter(dataset__project=defined.project_id, rubric__in=using)


def _rubrics_with(defined: ConsensusCriterion, dataset: str) -> list[tuple[int, int, list[RubricLine]]]:
    """In the dataset's newest version: each one's conversation, id and lines."""
    having = entries_with(defined).filter(dataset=versions.newest(defined.project, dataset))
    entries = having.exclude(conversation__in=conversations.withheld(defined.project_id)).values_list(
        "conversation", "rubric"
    )
    lines = rubrics.lines_by_rubric(rubric for _conversation, rubric in entries)
    return [(conversation, rubric, lines[rubric]) for conversation, rubric in entries]


def rename(author: Membership, defined: ConsensusCriterion, name: str) -> None:
    """Inside a transaction. The name is part of its tag, so the rubrics that have it are edited too."""
    old = defined.tag
    having = {
        one: _rubrics_with(defined, one) for one in set(entries_with(defined).values_list("dataset__name", flat=True))
    }
    defined.name = name
    defined.save(update_fields=["name"])

    def retagged(line: RubricLine) -> RubricLine:
        return line._replace(tags=tuple(defined.tag if tag == old else tag for tag in line.tags))

    for dataset, found in having.items():
        proposals = [
            editing.Proposal(conversation, rubric, list(map(retagged, lines))) for conversation, rubric, lines in found
        ]
        editing.save(author, dataset, proposals, reason="Renamed in the library.")


def _following(defined: ConsensusCriterion, conversation: int, rubric: int, old: list[RubricLine]) -> editing.Proposal:
    text = defined.criterion.text
    new = [
        RubricLine(text, line.points, tags.with_axis(line.tags, defined.axis)) if defined.tag in line.tags else line
        for line in old
    ]
    reworded = [(line.criterion, text) for line in old if defined.tag in line.tags and line.criterion != text]
    return editing.Proposal(conversation, rubric, new, reworded)


def _for_theme_of(conversation: Conversation) -> QuerySet[ConsensusCriterion]:
    return conversation.project.library.listed().filter(theme=tags.first(conversation.tags, "theme"))


def ask(conversation: Conversation, dataset_name: str, physicians: int = PHYSICIANS) -> bool:
    """Have physicians categorise it, unless it has a category, has been asked about, or the library lacks its theme."""
    if tags.first(conversation.tags, CATEGORY_TAG) or conversation.tasks.filter(kind=KIND).exists():
        return False
    if not _for_theme_of(conversation).exists():
        return False
    for _n in range(physicians):
        conversations.add_task(KIND, conversation, dataset=dataset_name, asked=physicians)
    return True


@transaction.atomic
def ask_for_dataset(dataset: Dataset, physicians: int, limit: int, *, actor: User | None = None) -> int:
    dataset.project.bump_revision()
    entries = dataset.entries.exclude(rubric__in=rubrics.items_tagged("cluster:").values("rubric"))
    lacking = dataset.project.conversations.filter(pk__in=entries.values("conversation")).order_by("pk")
    asked = (conversation for conversation in lacking.iterator(500) if ask(conversation, dataset.name, physicians))
    count = len(list(islice(asked, limit)))
    audit.record(dataset.project, actor, f"Asked physicians to categorise {counted(count, 'conversation')}")
    return count


def waiting(dataset: Dataset) -> int:
    """How many of its conversations physicians have yet to categorise."""
    tasks = dataset.project.tasks.filter(kind=KIND, finished=None, params__dataset=dataset.name)
    return tasks.values("conversation").distinct().count()


def agreed(votes: list[str], asked: int) -> str | None:
    """The category that more than half of those asked, and at least two, have chosen."""
    category, count = next(iter(Counter(votes).most_common(1)), (NONE_FITS, 0))
    return category if category != NONE_FITS and count >= 2 and 2 * count > asked else None


def categories_for(conversation: Conversation) -> list[str]:
    """Each once, however many ways imported rubrics spell it."""
    spellings = sorted(set(_for_theme_of(conversation).values_list("category", flat=True)))
    return list({tags.spelling_free(category): category for category in spellings}.values())


def vote(task: CurationTask, voter: Membership, choice: str) -> None:
    conversation, asked = Conversation.objects.get(pk=task.conversation_id), task.params["asked"]
    others = conversation.tasks.filter(kind=KIND).exclude(pk=task.pk)
    offered = categories_for(conversation)
    earlier = [tags.as_known(other.result["category"], offered) for other in others.exclude(finished=None)]
    votes = [*earlier, choice]
    if not agreed(earlier, asked) and (category := agreed(votes, asked)):
        others.filter(holder=None).delete()  # their answers could change nothing
        reason = f"{votes.count(category)} of {asked} physicians agreed on the category “{category}”."
        _attach(voter, task.params["dataset"], conversation, category, reason)


def _attach(member: Membership, dataset: str, conversation: Conversation, category: str, reason: str) -> None:
    # Every version shares the conversation's tags. Without this one, the criteria's own still name the category.
    if not versions.is_frozen(conversation):
        conversation.tags.append(f"{CATEGORY_TAG}:{category}")
        conversation.save(update_fields=["tags"])
    if entry := editing.current(member.project, dataset, conversation):
        lines = rubrics.lines_of(entry.rubric_id)
        present = {tags.cluster(line.tags) for line in lines}
        lines += [
            RubricLine(one.criterion.text, POINTS, tags.with_axis(("level:cluster", one.tag), one.axis))
            for one in _for_theme_of(conversation).order_by("name")
            if tags.spelling_free(one.category) == tags.spelling_free(category) and one.tag not in present
        ]
        editing.save(member, dataset, [editing.Proposal(conversation.pk, entry.rubric_id, lines)], reason=reason)
