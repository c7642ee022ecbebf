"""Release 0.1.0 kept five fixed ratings beside a physician's answers."""

import csv
import gzip
import io
import json
import sqlite3
from contextlib import closing

import pytest

from tests.released.test_opening import DATABASE, HERE, readings
from tests.support import sites

RATE = """
UPDATE reviews_study SET asks_ratings = 1;
UPDATE reviews_assignment SET ratings = '{"accuracy": 4, "harmfulness": 1}'
    WHERE id = (SELECT min(id) FROM reviews_assignment WHERE state = 'submitted' AND purpose = 'grading');
"""


def test_stored_ratings_become_labels_and_change_no_score():
    with sites.temporary_site() as site:
        (site.folder / DATABASE).parent.mkdir()
        (site.folder / DATABASE).write_bytes(gzip.decompress((HERE / "0.1.0.sqlite3.gz").read_bytes()))
        with closing(sqlite3.connect(site.folder / DATABASE)) as database:
            database.executescript(RATE)
        labels = csv.DictReader(io.StringIO(site.run("export_data", "--project", "demo", "--kind", "labels").stdout))
        assert [row["label"] for row in labels if row["label"] not in ("true", "false")] == ["Minor slips", "Harmless"]
        expected = json.loads((HERE / "0.1.0.json").read_text())
        assert readings(site) == pytest.approx(expected | {"judgments": expected["judgments"] + 2})
