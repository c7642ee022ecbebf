"""The data folder and the database."""

import stat
import tempfile
from collections.abc import Iterator

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader

from healthbench_web import pooling
from healthbench_web.checkup.findings import Finding, Level
from reviews.core import disk
from reviews.core.errors import UserError


def check_folder() -> Iterator[Finding]:
    folder = settings.DATA_DIR
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}. Run this as the site's own user.") from None
    about = folder.stat()
    if about.st_mode & stat.S_IRWXO:
        yield Finding(Level.WRONG, f"Every user of this machine can look into it. Run: chmod 700 {folder}")
    if strays := [path.name for path in folder.iterdir() if path.lstat().st_uid != about.st_uid]:
        remedy = f"chown -R --reference={folder} {folder}"
        yield Finding(Level.WRONG, f"{min(strays)} belongs to another user than the folder does. Run: {remedy}")
    room = f"{folder} has {disk.free() // disk.MB:,} MB free."
    if disk.spare() <= 0:
        raise UserError(f"{room} That is kept for saves, so uploads and imports are refused. Free some space.")
    yield Finding(Level.OK, room)


def check_database() -> Iterator[Finding]:
    try:
        loader = MigrationLoader(connection)
        yield Finding(Level.OK, f"{_described()} answers.")
        if connection.vendor == "postgresql":
            _check_postgresql()
    except Error as error:
        remedy = "Check the data folder" if connection.vendor == "sqlite" else "Check its server, and DATABASE_URL"
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"It cannot be used: {cause}. {remedy}.") from None
    applied = {node for node in loader.applied_migrations if node[0] in loader.migrated_apps}
    if applied - loader.disk_migrations.keys():
        raise UserError("It was last used by a later release. Install that one.")
    if not applied:
        yield Finding(Level.NOTE, "It is empty. `serve` will make its tables.")
    elif loader.disk_migrations.keys() - applied:
        yield Finding(Level.NOTE, "Its tables are an earlier release's. Back up before `serve` updates them.")


def _described() -> str:
    name = f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"
    return f"{name}, behind a pooler," if connection.vendor == "postgresql" and pooling.is_pooled(connection) else name


def _check_postgresql() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT has_schema_privilege(current_schema(), 'CREATE'), current_setting('transaction_read_only'),"
            " current_setting('server_encoding')"
        )
        may_create, read_only, encoding = cursor.fetchone()
    if read_only == "on":
        raise UserError("It is read-only. Point DATABASE_URL at the primary server.")
    if not may_create:
        raise UserError("The user in DATABASE_URL may not make tables. Make that user the database's owner.")
    if encoding != "UTF8":
        raise UserError(f"Its encoding is {encoding}. Make one with: createdb --encoding UTF8 --template template0")
