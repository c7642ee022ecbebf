"""Importing a project's file."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, repeat
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson
from django.db import DataError, IntegrityError, connection, transaction
from django.db.models import NOT_PROVIDED, Model
from pydantic import ValidationError

from grading.models import FrozenReport, Grader, Job
from grading.moving import FORMAT, FORMAT_KEY, shapes, tables
from grading.moving.tables import TABLES, Table
from grading.trials.models import Trial
from reviews import models as m
from reviews.core import bulk
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.core.images import Spool
from reviews.core.records import Place
from reviews.datasets import images, ledger
from reviews.exchange.files import archives, json_stream
from reviews.people import audit, members, projects

# What a summary counts.
COUNTED: dict[type[Model], str] = {
    m.Dataset: "dataset version",
    m.Conversation: "conversation",
    m.Run: "run",
    m.Response: "response",
    m.Judgment: "judgment",
    m.Study: "study,studies",
    m.Edit: "edit",
    m.Import: "import",
    FrozenReport: "saved report",
    Trial: "trial",
}
# What tells that a project is in use.
WORK = COUNTED | {
    Grader: "grader",
    m.Assignment: "response given to a physician,responses given to physicians",
    m.ConsensusCriterion: "consensus criterion,consensus criteria",
    m.CurationTask: "task",
    m.Flag: "flag",
    m.Scenario: "template",
    m.SecondLook: "second look",
    m.SetAside: "setting aside,settings aside",
    m.Withdrawal: "withdrawal",
}
# A saved report is stored in each of its formats, in one row.
MAX_LINE = 16 * json_stream.MAX_RECORD


class Checked(NamedTuple):
    header: shapes.Header
    digest: str


def holdings(header: shapes.Header) -> str:
    rows = {listed.name: listed.rows for listed in header.tables}
    return ", ".join(counted(n, noun) for model, noun in COUNTED.items() if (n := rows.get(model._meta.db_table)))


def is_project_file(path: Path, name: str) -> bool:
    """One that cannot be opened is not, and whoever reads it next says why."""
    with suppress(UserError), archives.opened(path, name) as file:
        return f'"{FORMAT_KEY}"'.encode() in file.stream.read(40)
    return False


def header_of(path: Path, name: str) -> shapes.Header:
    with archives.opened(path, name) as file:
        return _header(file.stream.readline(MAX_LINE), name)


def _header(first: bytes, name: str) -> shapes.Header:
    try:
        said = orjson.loads(first)
        if said[FORMAT_KEY] != FORMAT:
            raise UserError(f"{name} was made by a later release. Upgrade, then import it.")
        return shapes.Header.model_validate(said)
    except (ValueError, KeyError, TypeError):
        raise Place(name, "line", 1).refuse("this is not the header of a project's file. Export it again.") from None


def _lines(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Those after the header that are not blank, with their numbers."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE), b""), 2):
        if content := line.strip():
            yield number, content


def _checked(path: Path, name: str) -> Checked:
    with archives.opened(path, name) as file:
        first = file.stream.readline(MAX_LINE)
        header, hashed, lines = _header(first, name), hashlib.sha256(first.strip()), 0
        for _, line in _lines(file.stream):
            hashed.update(line)
            lines += 1
    if lines != (wanted := sum(listed.rows for listed in header.tables)):
        raise UserError(
            f"{name} has {counted(lines, 'row')} where its header says {wanted:,}. Export or copy it again."
        )
    return Checked(header, hashed.hexdigest())


def check_room(project: m.Project, name: str) -> None:
    """Its ids, names and pseudonyms are its own, so it is merged with nothing."""
    in_use = (table.rows(project) for table in TABLES if table.model in WORK and table.model is not m.Import)
    if any(rows.exists() for rows in in_use):
        raise UserError(f"{name} is a whole project, and “{project}” has data already. Import it into a new project.")


def import_file(slug: str, path: Path, name: str, *, actor: m.User | None = None) -> str:
    """Returns what came of it, in words."""
    projects.check_slug(slug)
    checked = _checked(path, name)
    try:
        with transaction.atomic(), archives.opened(path, name) as file:
            project = projects.get_or_create(slug)
            project.bump_revision()
            if project.imports.filter(project_digest=checked.digest, undone=None).exists():
                return f"{name} (a whole project): nothing new."
            check_room(project, name)
            file.stream.readline(MAX_LINE)
            ids = _Reader(project, checked.header, file.stream, name).store()
            return _conclude(project, checked, ids, name, actor)
    except (IntegrityError, DataError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"The rows of {name} do not fit together ({type(error).__name__}). Export it again.") from None


def _conclude(
    project: m.Project, checked: Checked, ids: dict[type[Model], list[int]], name: str, actor: m.User | None
) -> str:
    header = checked.header
    summary = f"{name} (a whole project): added {holdings(header)}."
    entry = project.imports.create(actor=actor, name=name, summary=summary, project_digest=checked.digest)
    entry.last_ids = {model._meta.label: max(found, default=0) for model, found in ids.items()} | {
        m.Import._meta.label: entry.pk
    }
    entry.save()
    settings = ledger.Ledger(entry.pk)
    graders = bulk.ids_of(project.raters.graders())
    numbered = {number: pk for number, pk in enumerate(ids[m.Rater]) if pk in graders}
    grader = None if header.grader is None else numbered[header.grader]
    settings.change(project, None, margin=header.margin, is_demo=header.is_demo, grader_id=grader)
    settings.keep()
    project.members.filter(pk__among=ids[m.Membership], grades=False).update(is_active=False)
    unfinished = Job.objects.filter(pk__among=ids[Job]).exclude(state__in=[Job.State.DONE, Job.State.CANCELLED])
    unfinished.update(state=Job.State.CANCELLED, message="It had not ended when the project was moved.")
    audit.record(project, actor, f"Imported {summary}", target=entry)
    bulk.refresh_statistics(*(table.model for table in TABLES))
    return summary


class _Reader:
    def __init__(self, project: m.Project, header: shapes.Header, stream: IO[bytes], name: str) -> None:
        self.project, self.name, self.lines = project, name, _lines(stream)
        self.images = Spool()
        known = {table.name: table for table in TABLES}
        if unknown := [listed.name for listed in header.tables if listed.name not in known]:
            raise Place(name, "line", 1).refuse(f"this release knows no table “{unknown[0][:60]}”. Upgrade it.")
        self.listed = {known[listed.name].model: (known[listed.name], listed) for listed in header.tables}
        self.counts = {table.model: 0 for table in TABLES} | {
            model: listed.rows for model, (_, listed) in self.listed.items()
        }
        self.ids = {
            table.model: bulk.new_ids(table.model, self.counts[table.model]) for table in TABLES if table.has_own_ids
        }

    def store(self) -> dict[type[Model], list[int]]:
        """Returns the new rows' ids."""
        for table, listed in self.listed.values():
            by_name = {column.name: column for column in table.columns}
            if unknown := [name for name in listed.columns if name not in by_name]:
                raise Place(self.name, "line", 1).refuse(
                    f"this release knows no column “{unknown[0][:60]}”. Upgrade it."
                )
            columns = [by_name[name] for name in listed.columns]
            further = self._further(table, columns, listed.rows)
            rows = (
                [*row, *rest]
                for row, *rest in zip(self._rows(table, columns, listed.rows), *further.values(), strict=False)
            )
            bulk.insert(table.model, [*(column.column for column in columns), *further], rows)
        images.store(self.ids[m.Conversation], self.images)
        return self.ids

    def _further(self, table: Table, given: list[Any], size: int) -> dict[str, Any]:
        """For each column that the file lacks and the database does not fill, its values."""
        further: dict[str, Any] = {}
        every: Any = table.model._meta.concrete_fields
        for column in every:
            if column.name == "id":
                further["id"] = self.ids[table.model]
            elif column.name == "project":
                further["project_id"] = repeat(self.project.pk)
            elif table.model is m.Membership and column.name == "user":
                further["user_id"] = [members.vacant_account().pk for _ in range(size)]
            elif column.name in table.fixed:
                further[column.column] = repeat(table.fixed[column.name])
            elif column not in given and column.db_default is NOT_PROVIDED:
                value = column.get_default()
                further[column.column] = repeat(bulk.as_json(value) if isinstance(value, dict | list) else value)
        return further

    def _rows(self, table: Table, columns: list[Any], size: int) -> Iterator[list[Any]]:
        shape = shapes.of_rows(columns, self.counts)
        converters = [(n, convert) for n, column in enumerate(columns) if (convert := self._converter(table, column))]
        for number, line in islice(self.lines, size):
            try:
                row = list(shape.validate_json(line))
            except ValidationError as error:
                first = error.errors()[0]
                where = (
                    f"{columns[first['loc'][0]].name}: " if first["loc"] and isinstance(first["loc"][0], int) else ""
                )
                raise Place(self.name, "line", number).refuse(f"{where}{first['msg']}. Export it again.") from None
            for n, convert in converters:
                if row[n] is not None:
                    row[n] = convert(row[n])
            yield row

    def _converter(self, table: Table, column: Any) -> Callable[[Any], Any] | None:
        if column.is_relation:
            return self.ids[tables.owner_of_ids(column.related_model)].__getitem__
        if column.name in tables.OF_MESSAGES:
            return lambda messages: bulk.as_json(self.images.take_out(messages))
        if column.get_internal_type() == "JSONField":
            return lambda value: bulk.as_json(tables.cleaned(table, column.name, value, self._translate))
        if column.get_internal_type() in ("DateTimeField", "DateField"):
            return lambda value: column.get_db_prep_save(value, connection)
        return None

    def _translate(self, model: type[Model], number: Any) -> int | None:
        return self.ids[model][number] if 0 <= number < len(self.ids[model]) else None
