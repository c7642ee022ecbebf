"""Writing a project's file."""

import tempfile
from collections.abc import Iterator
from typing import IO, Any

from django.conf import settings
from django.db.models import Model

from grading.moving import FORMAT, FORMAT_KEY, tables
from grading.moving.tables import TABLES, Table
from reviews.core import bulk, disk
from reviews.core.errors import UserError
from reviews.datasets import conversations, images
from reviews.exchange.exporting import Export, line
from reviews.judgments import exposure
from reviews.models import Judgment, Membership, Project, Rater
from reviews.people import audit

CHUNK = 2000
# For each model, its rows' numbers in the file by their ids.
Numbers = dict[type[Model], dict[int, int]]


def export(project: Project, reader: Membership | None = None) -> Export:
    """No `reader` means the operator, at the command line."""
    if not (project.conversations.exists() or project.trials.exists()):
        raise UserError("This export would be empty: the project has no conversation and no trial.")
    if conversations.withheld(project).exists():
        raise UserError(
            "A conversation is withheld for patient details. Erase or release it first, under Studies, Flags."
        )
    actor = reader.user if reader else None
    audit.record(project, actor, "Asked for an export: project")
    for trial in project.trials.all():
        trial.accesses.create(user=actor, action="Exported its encounters in the project's file")
    _expose(project, reader)  # so that the file says what its reader has seen
    return Export(f"{project.slug}.project.jsonl", _chunks(project, reader))


def _expose(project: Project, reader: Membership | None) -> None:
    if reader:
        exposure.fetch(reader.rater_id, Judgment.objects.filter(rater__project=project), route="export")


def _chunks(project: Project, reader: Membership | None) -> Iterator[bytes]:
    """Through a file, so that a slow reader holds no transaction open."""
    with tempfile.TemporaryFile(dir=settings.DATA_DIR) as file:
        with bulk.snapshot():
            _write(Project.objects.get(pk=project.pk), file)
        _expose(project, reader)  # to any judgment that came between the first time and the snapshot
        file.seek(0)
        while lines := file.readlines(2**20):
            yield b"".join(lines)


def _write(project: Project, file: IO[bytes]) -> None:
    numbers = {
        table.model: {pk: n for n, pk in enumerate(sorted(bulk.ids_of(table.rows(project))))} for table in TABLES
    }
    header = {
        FORMAT_KEY: FORMAT,
        "name": project.name,
        "margin": project.margin,
        "is_demo": project.is_demo,
        "grader": numbers[Rater].get(project.grader_id or 0),
        "tables": [
            {
                "name": table.name,
                "columns": [column.name for column in table.columns],
                "rows": len(numbers[table.model]),
            }
            for table in TABLES
        ],
    }
    file.write(line(header))
    for table in TABLES:
        _write_sparing_disk(map(line, _rows(table, numbers)), file)


def _write_sparing_disk(lines: Iterator[bytes], file: IO[bytes]) -> None:
    room = 0
    for one in lines:
        if len(one) > room:
            room = len(one) + disk.MB
            disk.check_room(room)
        room -= file.write(one)


def _rows(table: Table, numbers: Numbers) -> Iterator[list[Any]]:
    def translate(model: type[Model], pk: Any) -> int | None:
        return numbers[model].get(pk)

    columns = table.columns
    keys = [
        (n, numbers[tables.owner_of_ids(column.related_model)])
        for n, column in enumerate(columns)
        if column.is_relation
    ]
    in_json = [(n, column.name) for n, column in enumerate(columns) if column.name in (*table.ids, *table.left_keys)]
    of_messages = [n for n, column in enumerate(columns) if column.name in tables.OF_MESSAGES]
    for ids in bulk.chunks(numbers[table.model], CHUNK):
        found = table.model._base_manager.filter(pk__among=ids).order_by("pk")
        for row in map(list, found.values_list(*(column.attname for column in columns))):
            for n, by_id in keys:
                row[n] = by_id.get(row[n])
            for n, name in in_json:
                row[n] = tables.cleaned(table, name, row[n], translate)
            for n in of_messages:
                row[n] = row[n] and images.put_back(row[n])
            yield row
