"""A line of a checklist has an item on every response, which are too many to add or delete in one transaction.

So that is done in many, while the line is on no checklist and `Item.objects` leaves its items out. It joins or leaves
its checklist in one short transaction. Nobody can judge a hidden item, so deleting one loses nothing.
"""

from collections.abc import Collection, Iterable
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from reviews.core import bulk, deleting, disk
from reviews.core.errors import UserError
from reviews.core.turns import in_turns
from reviews.datasets import orphans, responses
from reviews.datasets.ledger import Ledger
from reviews.models import (
    Case,
    ConsensusCriterion,
    Dataset,
    Flag,
    HiddenLine,
    Item,
    Judgment,
    Project,
    Response,
    RubricItem,
    Run,
)

ITEMS_A_TURN, CASES_A_TURN = 1500, 40
INTERRUPTED = "Another change came between, so the checklist was not saved. Try again."


def _lines() -> QuerySet[RubricItem]:
    """With a join, SQLite would look at every line of the site to find these few."""
    return RubricItem.objects.filter(pk__in=HiddenLine.objects.values("line"))


def of(project: Project) -> QuerySet[HiddenLine]:
    is_its = Exists(project.criteria.filter(pk=OuterRef("criterion")))
    return HiddenLine.objects.filter(line__in=_lines().filter(is_its))


def criteria() -> QuerySet[RubricItem, Any]:
    """The ids of those that only hidden lines have, as a subquery."""
    found = _lines().exclude(criterion__in=Item._base_manager.filter(rubric_item=None).values("criterion"))
    for rows in RubricItem.objects.filter(hidden=None), Flag.objects.all(), ConsensusCriterion.objects.all():
        found = found.exclude(Exists(rows.filter(criterion=OuterRef("criterion"))))
    return found.values("criterion")


def hide(lines: QuerySet[RubricItem]) -> None:
    """They leave their checklist at once. Hold every rater's row first, so that none is judged meanwhile."""
    ids = bulk.ids_of(lines)
    HiddenLine.objects.bulk_create(HiddenLine(line_id=pk, is_discarded=True) for pk in ids)
    RubricItem.objects.filter(pk__in=ids).update(dataset=None)


def clear_away(project: Project) -> None:
    """Delete those that are discarded. Any number of processes may be at this."""
    for line in list(of(project).filter(is_discarded=True).values_list("line", flat=True)):
        items = Item._base_manager.filter(rubric_item=line)
        for ids in in_turns(sorted(bulk.ids_of(items)), ITEMS_A_TURN):
            with transaction.atomic():
                project.lock()
                of(project).update(revision=F("revision") + 1)  # also of one that waits to be filled after this
                # A rubric or a rating may have taken one over.
                found = Item._base_manager.filter(pk__among=ids).values_list("pk", "rubric_item")
                deleting.purge(Item._base_manager.filter(pk__among=[pk for pk, own in found if own == line]))
        with transaction.atomic():
            project.lock()
            delete_at_once(HiddenLine.objects.filter(line=line))


def delete_at_once(hidden: QuerySet[HiddenLine]) -> None:
    """Inside a transaction that holds their project's row."""
    if criterion_of := dict(RubricItem.objects.filter(pk__in=hidden.values("line")).values_list("pk", "criterion")):
        deleting.purge(Item._base_manager.filter(rubric_item__in=criterion_of))
        deleting.purge(RubricItem.objects.filter(pk__in=criterion_of))
        orphans.Used(criteria=set(criterion_of.values())).sweep()


class Addition:
    """Criteria that are on their way to a dataset's checklist."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.project = dataset, dataset.project
        self.lines: list[responses.Line] = []
        # By run: its revision when it was last surveyed, and the ids of the responses that lacked an item then.
        self.revisions: dict[int, int] = {}
        self.lacking: dict[int, set[int]] = {}

    def begin(self, criterion_ids: Collection[int]) -> None:
        """Inside a transaction that holds the project's row. An earlier attempt at the same criteria gives way."""
        of(self.project).filter(line__criterion__in=criterion_ids).update(is_discarded=True)
        for pk in criterion_ids:
            line = RubricItem.objects.create(criterion_id=pk, position=0, points=0)
            HiddenLine.objects.create(line=line)
            self.lines.append(responses.Line(line.pk, pk))

    def fill(self) -> None:
        """Nearly all the work, in turns. None of it is relied on: `finish` does whatever is still missing."""
        if not self.lines:
            return
        clear_away(self.project)
        is_judged = Exists(Judgment.objects.filter(assignment__case=OuterRef("pk")))
        for ids in in_turns(sorted(bulk.ids_of(self._cases().filter(is_judged))), CASES_A_TURN):
            with transaction.atomic():
                self._take_turn()
                responses.keep_what_was_asked(self._cases().filter(pk__in=ids), Ledger())
        wanted = self._with_entries(Response.objects.filter(run__in=bulk.ids_of(self._runs())))
        for ids in in_turns(sorted(wanted), ITEMS_A_TURN // len(self.lines)):
            with disk.sparing_reserve(), transaction.atomic():
                self._take_turn()
                self._add_items(ids)

    def survey(self) -> None:
        """Find what is missing, in the runs that have changed since the last time."""
        if not self.lines:
            return
        revisions = dict(self._runs().values_list("pk", "revision"))
        self.lacking = {
            pk: self.lacking[pk] if revision == self.revisions.get(pk) else self._lacking_in(pk)
            for pk, revision in revisions.items()
        }
        self.revisions = revisions

    def finish(self) -> None:
        """Inside a transaction that holds the project's row and every rater's. The lines join the checklist."""
        if not self.lines:
            return
        self._take_turn()
        responses.keep_what_was_asked(self._cases(), Ledger())
        # Jobs that add responses now wait.
        list(self._runs().select_for_update(no_key=True).order_by("pk").values_list("pk"))
        self.survey()
        lacking = self._with_entries(Response.objects.filter(pk__among=set().union(*self.lacking.values())))
        RubricItem.objects.filter(pk__in=self._line_ids()).update(dataset=self.dataset)
        deleting.purge(self._hidden())
        responses.add_missing_items(dict.fromkeys(lacking, self.lines), Ledger())

    def clear_up(self) -> None:
        """Delete its lines unless they have joined the checklist, and those that have left it."""
        self._hidden().update(is_discarded=True)
        clear_away(self.project)

    def _line_ids(self) -> list[int]:
        return [line.rubric_item_id for line in self.lines]

    def _hidden(self) -> QuerySet[HiddenLine]:
        return HiddenLine.objects.filter(line__in=self._line_ids())

    def _take_turn(self) -> None:
        self.project.lock()
        if self._hidden().filter(is_discarded=False).update(revision=F("revision") + 1) < len(self.lines):
            raise UserError(INTERRUPTED)

    def _runs(self) -> QuerySet[Run]:
        """A copy that is still being carried here will find the checklist changed, and give up."""
        return self.project.runs.filter(dataset=self.dataset)

    def _cases(self) -> QuerySet[Case]:
        return responses.begun_cases(self.dataset)

    def _with_entries(self, found: QuerySet[Response]) -> list[int]:
        """The ids of those whose conversations have not been withdrawn."""
        conversations = bulk.ids_of(self.dataset.entries.all(), "conversation")
        return [pk for pk, conversation in found.values_list("pk", "conversation") if conversation in conversations]

    def _items_on(self, response_ids: Iterable[int]) -> QuerySet[Item]:
        """With any of the criteria. The sum keeps the database from going through their items on other responses."""
        items = Item._base_manager.filter(response__among=response_ids, occurrence=0).alias(asked=F("criterion") + 0)
        return items.filter(asked__in=[line.criterion_id for line in self.lines])

    def _add_items(self, response_ids: list[int]) -> None:
        runs = bulk.ids_of(self._runs())
        found = Response.objects.filter(pk__among=response_ids).values_list("pk", "run")
        standing = sorted(pk for pk, run in found if run in runs)
        stored = set(self._items_on(standing).values_list("response", "criterion"))
        rows = ((pk, *line, None) for pk in standing for line in self.lines if (pk, line.criterion_id) not in stored)
        bulk.insert(Item, responses.ITEM_COLUMNS, rows)

    def _lacking_in(self, run_id: int) -> set[int]:
        """An item that came with labels or as a rating is yet to become its line's."""
        ids = bulk.ids_of(Response.objects.filter(run=run_id))
        is_in_place = Q(rubric_item__in=self._line_ids()) | Q(rubric_item__rubric__isnull=False)
        counts = self._items_on(ids).filter(is_in_place).values_list("response").annotate(n=Count("pk"))
        return ids - {pk for pk, count in counts if count == len(self.lines)}
