"""Deleting a dataset's worth of rows. Django's own `delete` would load each of them, with its text."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from django.apps import apps
from django.db import connection
from django.db.models import CASCADE, RESTRICT, SET_NULL, Model, QuerySet

from reviews.core import bulk
from reviews.core.errors import UserError

ROWS_A_PART = 2000


def purge(rows: QuerySet[Any]) -> None:
    """With all that cascades from them. If any other row still refers to them, the transaction cannot commit."""
    keys = list(_keys_to(rows.model))
    if any(key.remote_field.on_delete in (CASCADE, SET_NULL) for key in keys):
        ids = bulk.ids_of(rows)
        if not ids:
            return
        rows = rows.model._base_manager.filter(pk__among=ids)
        for key in keys:
            if key.remote_field.on_delete is CASCADE:
                purge(_referring(key, ids))
            elif key.remote_field.on_delete is SET_NULL:
                _referring(key, ids).update(**{key.name: None})
    rows._raw_delete(rows.db)


def in_parts(rows: QuerySet[Any], sizes: Mapping[type[Model], int]) -> Iterator[QuerySet[Any]]:
    """These rows and all that rest on them, in an order in which each part can be purged by itself, and quickly.

    Purge each before asking for the next. `sizes` has the models of which fewer rows than usual make a part.
    """
    keys = [key for key in _keys_to(rows.model) if key.remote_field.on_delete in (CASCADE, RESTRICT)]
    for ids in bulk.chunks(sorted(bulk.ids_of(rows)), sizes.get(rows.model, ROWS_A_PART)):
        for key in keys:
            yield from in_parts(_referring(key, ids), sizes)
        yield rows.model._base_manager.filter(pk__among=ids)


def unused(model: type[Model], ids: Iterable[int], *, parts: Collection[type[Model]] = ()) -> QuerySet[Any]:
    """Those of these rows to which nothing refers, other than their own `parts`."""
    left = set(ids)
    for key in _keys_to(model):
        if left and key.model not in parts:
            left -= bulk.ids_of(_referring(key, left).distinct(), key.name)
    return model._base_manager.filter(pk__among=left)


def _keys_to(model: type[Model]) -> Iterator[Any]:
    for relation in model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete and not relation.many_to_many:
            yield relation.remote_field


def _referring(key: Any, ids: Collection[int]) -> QuerySet[Any]:
    rows: QuerySet[Any] = key.model._base_manager.filter(**{f"{key.name}__among": ids})
    return rows


def leave_no_trace() -> None:
    """Outside a transaction. A database keeps deleted text in its free pages, its log and its planner's samples."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            tables = (connection.ops.quote_name(model._meta.db_table) for model in apps.get_models())
            cursor.execute(f"VACUUM (ANALYZE) {', '.join(tables)}")
            return
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        is_blocked, _, _ = cursor.fetchone()
    if is_blocked:
        raise UserError(
            "It is erased from every table, but a long read kept the database's log from being emptied. "
            "Stopping the site and starting it again empties that."
        )
