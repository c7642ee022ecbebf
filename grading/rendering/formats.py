"""A document as a terminal's text, JSON, CSV or one self-contained HTML file."""

import io
import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, Literal

import orjson
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils import timezone

from grading.rendering import cells, html
from grading.rendering.cells import Shown
from grading.rendering.document import (
    Answer,
    Cell,
    Column,
    Document,
    Link,
    Section,
    Table,
    Term,
    Text,
    Tiles,
    flattened,
)
from grading.stats.bootstrap import Estimate
from reviews.core.display import visible
from reviews.exchange.files import sheets
from reviews.models import Project

CONTENT_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8", "html": "text/html; charset=utf-8"}


def render(document: Document, form: str, project: Project) -> str:
    if form == "json":
        return as_json(document.data | {"tables": {table.key: records(table) for table in document.tables}})
    if form == "csv":
        return "".join(sheets.write(["table", "row", "figure", "value", "low", "high"], _long_rows(document)))
    if form == "html":
        style = "".join(Path(str(finders.find(name))).read_text() for name in ("site.css", "reports.css"))
        context = {"document": document, "body": as_markup(document), "project": project, "now": timezone.now()}
        return render_to_string("reports/file.html", context | {"style": re.sub(r"url\(\S+\)", "none", style)})
    return _for_terminal(document)


def as_markup(document: Document) -> str:
    """Whole, and with no links."""
    blocks = html.prepare(document.blocks, html.View(is_file=True))
    return render_to_string("reports/blocks.html", {"blocks": blocks, "is_file": True})


def as_json(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def records(table: Table) -> list[dict[str, Any]]:
    """Rows by column name. An estimate takes three columns: its value, and its interval's ends."""
    return [
        {name: value for column, cell in zip(table.columns, row, strict=True) for name, value in _flat(column, cell)}
        for row in table.rows
    ]


def table_as(table: Table, form: str) -> str:
    rows = records(table)
    if form == "json":
        return as_json(rows)
    header = [*dict.fromkeys([name for row in rows for name in row] or [c.name for c in table.columns])]
    return "".join(sheets.write(header, ([row.get(name) for name in header] for row in rows)))


def _flat(column: Column, cell: Cell) -> list[tuple[str, Any]]:
    if isinstance(cell, Link):
        return _flat(column, cell.text)
    if not isinstance(cell, Estimate):
        return [(column.name, str(cell) if isinstance(cell, Term | date) else cell)]
    low, high = cell.interval or (None, None)
    return [(column.name, cell.value), (f"{column.name}, low", low), (f"{column.name}, high", high)]


def _long_rows(document: Document) -> Iterator[list[Any]]:
    for block in flattened(document.blocks):
        notes = [block.text] if isinstance(block, Answer | Text) else []
        if isinstance(block, Tiles):
            for name, estimate, _, line in block.tiles:
                yield ["headline", "", str(name), estimate.value, *(estimate.interval or (None, None))]
                notes.append(f"{name}: {line}.")
        elif isinstance(block, Table):
            yield from _long_rows_of(block)
            notes += [f"{block.title}: {block.note}"] if block.note else []
        yield from (["notes", "", "", note, None, None] for note in notes)


def _long_rows_of(table: Table) -> Iterator[list[Any]]:
    """A row is named by the cells before its first figure."""
    named = next((n for n, column in enumerate(table.columns) if n and column.style != "text"), 1)
    for row in table.rows:
        name = " / ".join(map(str, row[:named]))
        for column, cell in zip(table.columns[named:], row[named:], strict=True):
            values = [value for _, value in _flat(column, cell)]
            yield [table.key, name, column.name, *values, None, None][:6]


def _for_terminal(document: Document) -> str:
    import shutil

    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid

    out = io.StringIO()
    console = Console(
        file=out, markup=False, emoji=False, highlight=False, width=shutil.get_terminal_size((120, 0)).columns
    )

    def paragraph(text: str) -> None:
        console.print(visible(text), end="\n\n")

    paragraph(document.title)
    for block in flattened(document.blocks):
        if isinstance(block, Section):
            paragraph(block.title.upper())
        elif isinstance(block, Answer | Text):
            paragraph(block.text)
        elif isinstance(block, Tiles):
            lines = (
                f"{name}: {_with_interval(figure)}{_unusual_kind(tile.estimate)}; {tile.line}"
                for name, figure, tile in cells.tiles_of(block)
            )
            paragraph("\n".join(lines))
        elif isinstance(block, Table):
            grid = Grid(title=visible(block.title), caption=visible(block.note), box=box.SIMPLE_HEAD, pad_edge=False)
            for column in block.columns:
                side: Literal["left", "right"] = "left" if column.style == "text" else "right"
                grid.add_column(visible(column.title), justify=side, overflow="fold")
            for row in cells.rows_of(block):
                grid.add_row(*(visible(_with_interval(cell)) for cell in row))
            console.print(grid)
            if len(block.rows) > block.shown:
                paragraph(f"The first {block.shown} of {len(block.rows):,} rows; CSV has them all.")
    return out.getvalue()


def _unusual_kind(estimate: Estimate) -> str:
    if estimate.holds_at_any_time:
        return f", an {estimate.kind}"
    return "" if estimate.confidence == Estimate.confidence else f", a {estimate.kind}"


def _with_interval(shown: Shown) -> str:
    return f"{shown.text} ({shown.interval})" if shown.interval else shown.text
