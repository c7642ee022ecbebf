from django.db import models


def where_set(field: str, name: str) -> models.Index:
    """An index of the rows that have this foreign key. Without one, each deleted parent costs a scan of the table."""
    return models.Index(fields=[field], condition=models.Q(**{f"{field}__isnull": False}), name=name)
