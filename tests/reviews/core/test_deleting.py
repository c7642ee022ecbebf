from django.apps import apps
from django.db import connection

from reviews.models import Import, Project, Rater, Run


def test_no_deleted_row_costs_a_scan_of_a_large_table(db):
    """The database looks for rows that refer to each row that it deletes. Without an index that is quadratic."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL enable_seqscan = off")
    scanned = [
        str(key)
        for model in set(apps.get_models()) - {Project, Rater, Run}
        for key in model._meta.local_fields
        if key.is_relation and key.related_model is not Import  # deleted only with its project, and there are few
        if any(word in model._base_manager.filter(**{key.name: 1}).explain() for word in ("SCAN", "Seq Scan"))
    ]
    assert scanned == []
