"""Changing stored rows in a way that can be taken back."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from django.apps import apps
from django.db.models import IntegerField, Model, QuerySet, Value

from reviews.core import bulk, deleting
from reviews.models import Overwritten


@dataclass
class Ledger:
    """What one action adds and overwrites."""

    # The id of its import, if it is one.
    source: int | None = None
    added: Counter[str] = field(default_factory=Counter)
    # The imports whose rows it has met again, with None for rows that no import brought.
    repeats: set[int | None] = field(default_factory=set)
    _overwritten: list[tuple[Any, ...]] = field(default_factory=list)

    def change(self, row: Model, conversation_id: int | None, /, **values: Any) -> None:
        """Give one row these values."""
        before = {name: getattr(row, name) for name, value in values.items() if getattr(row, name) != value}
        if before:
            self.note(type(row), row.pk, conversation_id, before)
            type(row)._base_manager.filter(pk=row.pk).update(**{name: values[name] for name in before})

    def change_all(self, rows: QuerySet[Any], conversation: str, **values: Any) -> None:
        """Give all these rows the same values. `conversation` is the path from one to its conversation."""
        found = list(rows.values_list("pk", conversation, *values))
        for pk, conversation_id, *before in found:
            self.note(rows.model, pk, conversation_id, dict(zip(values, before, strict=True)))
        rows.model._base_manager.filter(pk__among=[pk for pk, *_ in found]).update(**values)

    def remove_all(self, rows: QuerySet[Any], conversation: str | None) -> int:
        """Delete rows to which nothing refers, and return their number."""
        columns = [column.attname for column in rows.model._meta.concrete_fields]
        found = list(rows.values_list(conversation or Value(None, IntegerField()), *columns))
        for conversation_id, *values in found:
            whole = dict(zip(columns, values, strict=True))
            self.note(rows.model, whole["id"], conversation_id, whole)
        deleting.purge(rows)
        return len(found)

    def note(self, model: type[Model], pk: int, conversation_id: int | None, before: dict[str, Any]) -> None:
        self._overwritten.append((self.source, conversation_id, model._meta.label, pk, bulk.as_json(before)))

    def keep(self) -> None:
        """Store what was overwritten, for `restore`."""
        bulk.insert(Overwritten, ["source_id", "conversation_id", "table", "row", "before"], self._overwritten)
        self._overwritten.clear()


def restore(overwritten: QuerySet[Overwritten]) -> None:
    """Put back what was there, the last change first."""
    changes = overwritten.order_by("-pk").values_list("table", "before", "row")
    removed = []
    for (table, before), alike in groupby(changes, lambda change: change[:2]):
        model = apps.get_model(table)
        if "id" in before:
            removed.append(model(**before))
        else:
            model._base_manager.filter(pk__among=[row for _, _, row in alike]).update(**before)
    for model, rows in groupby(removed, type):
        model._base_manager.bulk_create(rows)
    deleting.purge(overwritten)


def rows_of(overwritten: QuerySet[Overwritten], model: type[Model]) -> set[int]:
    return bulk.ids_of(overwritten.filter(table=model._meta.label), "row")


def needed_again(overwritten: QuerySet[Overwritten], key: str) -> set[int]:
    """The ids that this foreign key, such as `run_id`, will hold again once these are restored."""
    return bulk.ids_of(overwritten.filter(before__has_key=key), f"before__{key}")
