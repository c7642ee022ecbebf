"""Writing and reading a dataset's worth of rows at once: for imports, verdicts and loading arrays."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Any, TypeVar

import orjson
from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Model, QuerySet

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

T = TypeVar("T")
# The most that every build of SQLite takes in one statement.
SQLITE_PARAMETERS = 999


def chunks(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    remaining = iter(values)
    while chunk := list(islice(remaining, size)):
        yield chunk


def as_json(value: object) -> str | None:
    """A value for a JSON column of `insert`."""
    return None if value is None else orjson.dumps(value).decode()


def insert(model: type[Model], columns: Sequence[str], values: Iterable[Sequence[Any]]) -> int:
    """Add rows and return their number. Columns left out take their database defaults.

    `bulk_create` builds a model instance for each row and compiles each value, which takes far longer than the
    database does. With it an import would hold the write lock, and so every physician's save, many times as long.
    """
    remaining = iter(values)
    if (first := next(remaining, None)) is None:
        return 0
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    remaining = chain([first], remaining)
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in remaining:
                    copy.write_row(row)
            return int(cursor.rowcount)
        # SQLite does much of its work once a statement. FAIL spares it a journal for each: the transaction has one.
        count, marks = 0, f"({', '.join(['%s'] * len(columns))})"
        for size, batches in groupby(chunks(remaining, SQLITE_PARAMETERS // len(columns)), len):
            statement = f"INSERT OR FAIL INTO {target} VALUES {', '.join([marks] * size)}"
            cursor.executemany(statement, ([*chain.from_iterable(batch)] for batch in batches))  # type: ignore[arg-type]
            count += cursor.rowcount
        return count


def insert_with_ids(model: type[Model], columns: Sequence[str], values: Sequence[Sequence[Any]]) -> list[int]:
    """Add rows inside a transaction and return their ids, in order."""
    ids = new_ids(model, len(values))
    insert(model, ["id", *columns], ((pk, *row) for pk, row in zip(ids, values, strict=True)))
    return ids


def new_ids(model: type[Model], count: int) -> list[int]:
    """Rising ids for rows that this transaction is about to add."""
    if not count:
        return []
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_get_serial_sequence(%s, 'id')", [table])
            cursor.execute("SELECT nextval(%s) FROM generate_series(1, %s)", [*cursor.fetchone(), count])
            return [pk for (pk,) in cursor.fetchall()]
        # SQLite has one writer at a time, and we are it.
        cursor.execute("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = %s", [table])
        (start,) = cursor.fetchone()
        return list(range(start, start + count))


def compress_quickly() -> None:
    """For the rest of this transaction. PostgreSQL's default way takes longer than all else in storing a long text."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config(name, 'lz4', true) FROM pg_settings "
                "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
            )


def ids_of(rows: QuerySet[Any], field: str = "pk") -> set[int]:
    return set(rows.values_list(field, flat=True)) - {None}


def integer_columns(query: QuerySet[Any, Any], *fields: Any) -> "NDArray[np.int64]":
    """A row of the array for each of these fields, which are never null, in one shared order."""
    import numpy as np  # which most commands have no need of

    return np.array([np.fromstring(text, np.int64, sep=",") for text in _joined(query, *fields)])


def _joined(query: QuerySet[Any, Any], *fields: Any) -> list[str]:
    """Each integer field's values with commas between, in one shared order. Drivers are slow to build many rows."""
    try:
        sql, params = query.values_list(*fields).query.sql_with_params()
    except EmptyResultSet:
        return [""] * len(fields)
    names = [f"c{number}" for number in range(len(fields))]
    join = "string_agg({}::text, ',')" if connection.vendor == "postgresql" else "group_concat({})"
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH found({', '.join(names)}) AS ({sql}) SELECT {', '.join(map(join.format, names))} FROM found", params
        )
        return [text or "" for text in cursor.fetchone()]


def refresh_statistics(*models: type[Model]) -> None:
    """Tell the query planner that these tables have grown, or it goes on planning for empty ones."""
    with connection.cursor() as cursor:
        for model in models:
            table = connection.ops.quote_name(model._meta.db_table)
            if connection.vendor == "postgresql":
                # Statistics on long texts are slow to gather and never used.
                long = ("TextField", "JSONField")
                short = [f for f in model._meta.concrete_fields if f.get_internal_type() not in long]
                columns = ", ".join(connection.ops.quote_name(str(f.column)) for f in short)
                cursor.execute(f"ANALYZE (SKIP_LOCKED) {table} ({columns})")
            else:
                cursor.execute(f"ANALYZE {table}")


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as of one moment. On SQLite `atomic` would take the write lock, and keep physicians waiting."""
    if connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
