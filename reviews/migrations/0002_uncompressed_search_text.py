from typing import Any

from django.db import migrations


def keep_uncompressed(apps: Any, schema_editor: Any) -> None:
    """A search reads every row's text, and PostgreSQL would otherwise spend most of it decompressing."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("ALTER TABLE reviews_rubricindex ALTER COLUMN text SET STORAGE EXTERNAL")
        schema_editor.execute("ALTER TABLE reviews_rubricindex SET (toast_tuple_target = 8160)")


class Migration(migrations.Migration):
    dependencies = [("reviews", "0001_initial")]
    operations = [migrations.RunPython(keep_uncompressed, migrations.RunPython.noop)]
