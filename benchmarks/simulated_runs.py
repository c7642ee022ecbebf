"""Fills a site's database with graded runs for `benchmarks.scores` and `many_runs`, under the site's settings.

The dataset and the first run are imported from simulated files, with texts of the published lengths. The other runs
are made by the database itself, since importing two million verdicts would take minutes.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "healthbench_web.settings")
django.setup()

from django.core.management import call_command  # noqa: E402
from django.db import connection, transaction  # noqa: E402

from benchmarks.scores import RUNS, SAMPLES, SLUG, WORST_AT_K_RESPONSES  # noqa: E402
from benchmarks.simulate import Simulation  # noqa: E402
from reviews.core import bulk  # noqa: E402
from reviews.curation import duplicates  # noqa: E402
from reviews.models import Dataset, Entry, Item, Judgment, Project, Response  # noqa: E402

# Those of the response that another run gave to the same conversation.
ITEMS = """
    WITH original AS MATERIALIZED (SELECT id, conversation_id FROM reviews_response WHERE run_id = %s)
    INSERT INTO reviews_item (response_id, criterion_id, occurrence, rubric_item_id, cluster)
    SELECT r.id, i.criterion_id, i.occurrence, i.rubric_item_id, i.cluster
    FROM reviews_response r
    JOIN original ON original.conversation_id = r.conversation_id
    JOIN reviews_item i ON i.response_id = original.id
    WHERE r.run_id = %s ORDER BY r.id, i.id
"""
# The square of an item's id, modulo a prime, stands in for a random number on either database.
VERDICTS = """
    INSERT INTO reviews_judgment (item_id, rater_id, note, outcome)
    SELECT i.id, %s, %s, CASE WHEN (i.id * i.id %% 1000003 %% 100 < %s) = (line.points > 0) THEN 1 ELSE 0 END
    FROM reviews_item i JOIN reviews_rubricitem line ON line.id = i.rubric_item_id
    WHERE i.id > %s ORDER BY i.id
"""
FILLER = "Filler. "


def add_run(dataset: Dataset, name: str, samples: int = 1, *, text: str = FILLER, explanation: str = "") -> None:
    rng, project = random.Random(name), dataset.project
    original = project.runs.scored().earliest("pk")
    run = project.runs.create(name=name, dataset=dataset)
    usage = bulk.as_json({"cost": rng.uniform(0.001, 0.02), "output_tokens": 550, "seconds": 4.0, "ending": "answered"})
    responses = (
        (run.pk, conversation, f"{name}/{conversation}/{n}", rng.randint(500, 4000), usage, text)
        for (conversation,) in dataset.entries.order_by("pk").values_list("conversation")
        for n in range(samples)
    )
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # checking each row's foreign keys would take most of the time
            cursor.execute("SET LOCAL session_replication_role = replica")
        bulk.insert(Response, ["run_id", "conversation_id", "completion_id", "length", "usage", "text"], responses)
        last_item = Item.objects.latest("pk").pk
        cursor.execute(ITEMS, [original.pk, run.pk])
        cursor.execute(VERDICTS, [project.raters.get(kind="grader").pk, explanation, rng.randint(55, 85), last_item])


def grow_to(slug: str, runs: int) -> None:
    """Add runs to a project that has one, with responses and explanations of the published lengths."""
    dataset = Dataset.objects.get(project__slug=slug)
    for number in range(2, runs + 1):
        add_run(dataset, f"run-{number}", text=FILLER * 230, explanation=FILLER * 31)
    _finish(dataset.project)


def _finish(project: Project) -> None:
    bulk.refresh_statistics(Entry, Response, Item, Judgment)
    duplicates.look_for_missing(project)  # or `serve` would be at it while pages are timed


def first_of(dataset: Dataset, count: int) -> Dataset:
    part = dataset.project.datasets.create(name=f"first {count}")
    entries = dataset.entries.order_by("pk")[:count].values_list("conversation", "rubric")
    bulk.insert(Entry, ["dataset_id", "conversation_id", "rubric_id"], [(part.pk, *row) for row in entries])
    return part


def main() -> None:
    simulation = Simulation(float(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        files = simulation.write_eval(Path(folder)), simulation.write_results(Path(folder), "run-1")
        call_command("import_data", *files, "--project", SLUG)
    project = Project.objects.get(slug=SLUG)
    dataset = project.datasets.get()
    for number in range(2, RUNS + 1):
        add_run(dataset, f"run-{number}", SAMPLES if number == RUNS else 1)
    for samples in (4, 64):
        add_run(first_of(dataset, WORST_AT_K_RESPONSES // samples), f"{samples}-samples", samples)
    _finish(project)


if __name__ == "__main__":
    main()
