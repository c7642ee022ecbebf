"""Renaming, archiving and deleting. Each kind of thing says what is particular to it in a subclass."""

from typing import Any, ClassVar

from django.db import transaction
from django.db.models import QuerySet

from grading.jobs import control
from reviews.core import bulk, deleting
from reviews.core.errors import UserError
from reviews.datasets import names
from reviews.exchange import undoing
from reviews.models import Membership, Project, Rater
from reviews.people import audit
from reviews.people.access import Right


class Keeper:
    """Looks after one thing, for one member."""

    noun: ClassVar[str]
    right: ClassVar[Right] = Right.ADMINISTER
    # What archiving it does, beyond taking it out of lists and choices.
    archiving: ClassVar[str] = ""
    # Two of them may have one name.
    shares_names: ClassVar[bool] = False

    def __init__(self, thing: Any, member: Membership) -> None:
        self.thing, self.member, self.project = thing, member, member.project

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        raise NotImplementedError

    def rows(self) -> QuerySet[Any]:
        """It, or all its versions."""
        return self.every(self.project).filter(pk=self.thing.pk)

    def resting(self) -> list[str]:
        """What keeps it from being deleted, in words."""
        return []

    def contents(self) -> list[str]:
        """What deleting it takes along, in words."""
        return []

    def __str__(self) -> str:
        return f"the {self.noun} “{self.thing.name}”"

    @transaction.atomic
    def rename(self, name: str) -> None:
        self._begin()
        before, name = str(self), self._checked(name)
        if name != self.thing.name:
            self._rename(name)
            audit.record(self.project, self.member.user, f"Renamed {before} to “{name}”", target=self.thing)

    @transaction.atomic
    def set_archived(self, is_archived: bool) -> None:
        self._begin()
        if getattr(self.thing, "set_aside_id", None):
            raise UserError(
                "It is archived because its import was set aside. Take that back, under Studies, Set aside."
            )
        if is_archived:
            self._check_archivable()
        if self.rows().exclude(is_archived=is_archived).update(is_archived=is_archived):
            self._after_archiving(is_archived)
            done = f"{'Archived' if is_archived else 'Restored'} {self}"
            audit.record(self.project, self.member.user, done, target=self.thing)

    def delete_for_good(self) -> None:
        control.check_at_rest(self.project)
        undoing.clear_away(self.project)
        self._check_unused()  # counting what rests on it may take long, so a refusal comes before the transaction
        with transaction.atomic():
            self._begin()
            control.check_at_rest(self.project)
            # Their writers now wait, so nothing comes to rest on it once it has been checked.
            Rater.bump_revision(bulk.ids_of(self.project.raters.all()))
            self._check_unused()
            audit.record(self.project, self.member.user, f"Deleted {self}")
            self._delete()
        self._clear_away()

    def _check_unused(self) -> None:
        if resting := self.resting():
            raise UserError(f"Nothing was deleted, since this rests on it: {'; '.join(resting)}. Archive it instead.")

    def _begin(self) -> None:
        self.project.bump_revision()
        if not self.rows().exists():
            raise UserError(f"Someone has just deleted or renamed {self}.")
        self.thing.refresh_from_db()

    def _checked(self, name: str) -> str:
        if self.shares_names:
            return name.strip()
        others = self.every(self.project).exclude(pk__in=self.rows())
        if others.filter(name=name.strip()).exists():
            raise UserError(f"There is already a {self.noun} named “{name.strip()}”.", about="name")
        return names.new(others, name, self.noun)

    def _rename(self, name: str) -> None:
        self.rows().update(name=name)

    def _check_archivable(self) -> None:
        pass

    def _after_archiving(self, is_archived: bool) -> None:
        pass

    def _delete(self) -> None:
        deleting.purge(self.rows())

    def _clear_away(self) -> None:
        """After the transaction, whatever `_delete` only hid."""
        undoing.clear_away(self.project)
