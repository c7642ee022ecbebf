"""PostgreSQL behind a pooler such as PgBouncer, which may give each transaction another connection."""

from typing import Any

from django.db.backends.signals import connection_created
from django.dispatch import receiver


def is_pooled(connection: Any) -> bool:
    """A pooler greets its client with a made-up process id, since no one process will be serving it."""
    driver = connection.connection
    (serving,) = driver.execute("SELECT pg_backend_pid()").fetchone()
    return bool(serving != driver.info.backend_pid)


@receiver(connection_created)
def keep_no_cursor_on_a_pooled_server(connection: Any, **_: Any) -> None:
    """The cursor behind `iterator()` outlives its transaction. Without a pooler it stays, since it saves memory."""
    if connection.vendor == "postgresql" and is_pooled(connection):
        connection.settings_dict["DISABLE_SERVER_SIDE_CURSORS"] = True
