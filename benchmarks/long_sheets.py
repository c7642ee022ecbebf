"""Time and peak memory of importing the longest sheets that are allowed, with simulated labels.

python -m benchmarks.long_sheets [--postgres URL] [--rows 1999999] [SHAPE ...]
"""

import argparse
import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

import xlsxwriter

from benchmarks.importing import measure
from tests.support import sites

Row = list[str | int]
# The most that a workbook's sheet holds below its header.
WORKBOOK_ROWS = 2**20 - 1


def labels(count: int, *, each: int) -> Iterator[Row]:
    """`each` response has so many rows: two physicians for every criterion."""
    yield ["completion_id", "criterion", "physician", "label"]
    for n in range(count):
        yield [f"r{n // each}", f"c{n % each // 2}", f"p{n % 2}", int(n % 7 < 4)]


def ratings(count: int) -> Iterator[Row]:
    """Ten models' responses to each conversation, on ten criteria."""
    yield ["prompt_id", "model", "criterion", "physician", "label"]
    for n in range(count):
        yield [f"q{n // 200}", f"m{n // 20 % 10}", f"c{n // 2 % 10}", f"p{n % 2}", int(n % 7 < 4)]


def write(path: Path, rows: Iterable[Row]) -> None:
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        return
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help="a file's name in the table; default: all")
    parser.add_argument("--postgres", default="", metavar="URL", help="a server on which to make a database")
    parser.add_argument("--rows", type=int, default=1_999_999)
    options = parser.parse_args()
    shapes = {
        "labels.csv": labels(options.rows, each=20),
        "labels.xlsx": labels(min(options.rows, WORKBOOK_ROWS), each=20),
        "ratings.csv": ratings(options.rows),
        "one-label-each.csv": labels(options.rows, each=1),
    }
    print(f"{'':<44}{'file MB':>8}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    with sites.temporary_site(options.postgres) as site:
        site.run("migrate")
        for number, name in enumerate(options.shapes or shapes):
            write(file := site.folder / name, shapes[name])
            measure(site, f"import {name}", "import_data", file, "--project", f"p{number}", file=file)


if __name__ == "__main__":
    main()
