"""Rows of cells as the contents of a CSV, TSV or XLSX file."""

import csv
import io
import zipfile

import xlsxwriter


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def workbook(rows, change=lambda sheet: None, **others):
    """`change` is given the sheet that holds `rows`. `others` are further sheets by name."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        for name, cells in (others | {"Data": rows}).items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(cells):
                sheet.write_row(number, 0, row)
        change(sheet)
    return content.getvalue()


def repacked(content, part, change):
    """A workbook that is a sound archive, with one of its parts changed."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == part else old.read(name))
    return packed.getvalue()


FORMATS = {"csv": delimited, "tsv": lambda rows: delimited(rows, "\t"), "xlsx": workbook}
