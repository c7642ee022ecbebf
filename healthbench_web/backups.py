"""A whole site in one ZIP file that either database can restore: a file of JSON rows for each table."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any, cast

import orjson
from django.apps import apps
from django.conf import settings
from django.core.cache import caches
from django.core.exceptions import FieldDoesNotExist
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model, QuerySet, TextField
from django.db.models.functions import Cast, Length

from healthbench_web.data_folder import written_whole
from reviews.core import bulk
from reviews.core.errors import UserError

FORMAT = 1
# Django fills the first two itself, and nobody stays signed in across a restore.
SKIPPED_APPS = ("auth", "contenttypes", "sessions")
CHUNK, CHUNK_BYTES = 2000, 8 * 2**20
# The columns that may hold images, in this release or an earlier one.
LARGE = ("data_url", "image", "messages", "before", "preamble", "exchanges")


def write(file: IO[bytes]) -> int:
    """The database as it stood at one moment, while others go on writing. Returns the number of rows."""
    manifest: dict[str, Any] = {"format": FORMAT, "tables": {}}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, bulk.snapshot():
        manifest["migrations"], registry = _as_migrated()
        for model in _stored(registry):
            columns, count = [field.attname for field in model._meta.concrete_fields], 0
            with archive.open(f"{model._meta.db_table}.jsonl", "w", force_zip64=True) as part:
                for rows in _chunks(model, columns):
                    part.write(b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))
                    count += len(rows)
            manifest["tables"][model._meta.db_table] = {"columns": columns, "rows": count}
        # Trials' pseudonyms are keyed on it.
        archive.writestr("secret-key", settings.SECRET_KEY)
        archive.writestr("manifest.json", orjson.dumps(manifest))
    return sum(table["rows"] for table in manifest["tables"].values())


def restore(path: Path) -> int:
    """Replace everything, in one transaction. A backup of an earlier release is loaded as it was, then migrated."""
    manifest, key = _checked(path)
    targets = [tuple(node) for node in manifest["migrations"]]
    if manifest["format"] > FORMAT or not set(targets) <= set(MigrationExecutor(connection).loader.graph.nodes):
        raise UserError(f"{path} was made by a later release. Upgrade, then restore it.")
    # The key is on disk before the rows are committed, and takes the old one's place only after.
    with written_whole(settings.DATA_DIR / "secret-key", private=True) as key_file, zipfile.ZipFile(path) as archive:
        key_file.write(key)
        key_file.flush()
        try:
            with connection.constraint_checks_disabled(), transaction.atomic():
                count = _replace(archive, manifest["tables"], targets)
        except (KeyError, ValueError, TypeError, FieldDoesNotExist, IntegrityError, DataError) as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise UserError(f"The rows of {path} do not fit this database ({cause}). Nothing was changed.") from None
    caches["figures"].clear()
    return count


def _as_migrated() -> tuple[list[tuple[str, str]], Any]:
    """The last migration of each app that this database has had, and its models as of then."""
    loader = MigrationExecutor(connection).loader
    applied = {node for node in loader.applied_migrations if node[0] in loader.migrated_apps}
    if not applied:
        raise UserError("This site has no database yet, so there is nothing to back up.")
    if applied - loader.disk_migrations.keys():
        raise UserError("This database was last used by a later release. Back it up with that one.")
    nodes = loader.graph.node_map
    last = [
        node for node in sorted(applied) if not any(c.key in applied and c[0] == node[0] for c in nodes[node].children)
    ]
    return last, apps if applied == nodes.keys() else loader.project_state(last).apps


def _checked(path: Path) -> tuple[dict[str, Any], bytes]:
    """The manifest and the secret key, if every checksum in the file is right."""
    damaged = UserError(f"{path} is damaged, or is not a backup. Nothing was changed.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = orjson.loads(archive.read("manifest.json"))
            parts = {f"{table}.jsonl" for table in manifest["tables"]}
            if archive.testzip() or not parts <= set(archive.namelist()) or {"format", "migrations"} - set(manifest):
                raise damaged
            return manifest, archive.read("secret-key")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError):
        raise damaged from None


def _stored(registry: Any) -> list[type[Model]]:
    return [m for m in registry.get_models(include_auto_created=True) if m._meta.app_label not in SKIPPED_APPS]


def _chunks(model: type[Model], columns: list[str]) -> Iterator[list[tuple[Any, ...]]]:
    ordered = model._base_manager.order_by("pk")
    large = next((column for column in columns if column in LARGE), None)
    if large is None:
        yield from _pages(ordered, model._meta.pk.attname, columns)
        return
    sized = ordered.annotate(size=Length(Cast(large, TextField())))
    for sizes in _pages(sized, "pk", ["pk", "size"]):
        for ids in _fitting(sizes):
            yield list(ordered.filter(pk__range=(ids[0], ids[-1])).values_list(*columns))


def _pages(ordered: QuerySet[Any], key: str, columns: list[str]) -> Iterator[list[tuple[Any, ...]]]:
    values, place = ordered.values_list(*columns), columns.index(key)
    rows = list(values[:CHUNK])
    while rows:
        yield rows
        rows = list(values.filter(pk__gt=rows[-1][place])[:CHUNK])


def _fitting(sizes: list[tuple[Any, ...]]) -> Iterator[list[int]]:
    """The ids of these rows, in runs that end once they fill a chunk."""
    ids, total = [], 0
    for pk, size in sizes:
        ids.append(pk)
        total += size or 0
        if total >= CHUNK_BYTES:
            yield ids
            ids, total = [], 0
    if ids:
        yield ids


def _emptied(targets: list[Any]) -> Any:
    """Leave empty tables as of these migrations, and return their models. Migrating anew takes many seconds."""
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    present = set(connection.introspection.table_names())
    loader = MigrationExecutor(connection).loader
    is_current = loader.applied_migrations.keys() == loader.graph.nodes.keys() and ours <= present
    if is_current and set(targets) == set(loader.graph.leaf_nodes()):
        connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), sorted(ours), reset_sequences=True))
        return apps
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        for table in (ours | {"django_migrations"}) & present:
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)}{cascade}")
    return MigrationExecutor(connection).migrate(targets).apps


def _replace(archive: zipfile.ZipFile, tables: dict[str, Any], targets: list[Any]) -> int:
    models = _stored(_emptied(targets))
    if connection.vendor == "postgresql":  # a migration that adds a foreign key has it checked at once from then on
        connection.cursor().execute("SET CONSTRAINTS ALL DEFERRED")
    count = 0
    for model in models:
        listed = tables[model._meta.db_table]
        fields: list[Any] = [model._meta.get_field(name) for name in listed["columns"]]
        columns, rows = [field.column for field in fields], 0
        packed = cast(zipfile.ZipExtFile, archive.open(f"{model._meta.db_table}.jsonl"))
        with io.BufferedReader(packed, 2**16) as part:
            while lines := part.readlines(CHUNK_BYTES):
                rows += bulk.insert(model, columns, _as_stored(lines, fields))
        if rows != listed["rows"]:
            raise ValueError("rows are missing")
        count += rows
    connection.check_constraints()
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # it alters no table while checks on its rows are pending
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    call_command("migrate", verbosity=0, skip_checks=True)
    bulk.refresh_statistics(*_stored(apps))
    return count


def _as_stored(lines: list[bytes], fields: list[Any]) -> Iterator[list[Any]]:
    converters: dict[str, Callable[[Any], Any]] = {
        "JSONField": bulk.as_json,
        "DateTimeField": lambda text: connection.ops.adapt_datetimefield_value(datetime.fromisoformat(text)),
    }
    special = [
        (n, converters[kind]) for n, field in enumerate(fields) if (kind := field.get_internal_type()) in converters
    ]
    for line in lines:
        row = orjson.loads(line)
        for n, convert in special:
            row[n] = None if row[n] is None else convert(row[n])
        yield row
