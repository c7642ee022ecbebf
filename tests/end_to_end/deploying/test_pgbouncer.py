"""Every command and page behind PgBouncer in transaction mode."""

import os

import pytest
import requests
from psycopg.conninfo import conninfo_to_dict

from healthbench_web import cli
from tests.end_to_end.deploying.programs import program, wait_for_port
from tests.healthbench_web.test_access import address, project_routes
from tests.support import misreading, rows, served_trial, sites
from tests.support.files import json_lines
from tests.support.model_server import Raw

# It wipes the session after each transaction, so whatever leans on one fails always, and not only when it is busy.
SETTINGS = """
[databases]
site = {database}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_reset_query_always = 1
"""
IN_PROJECT = [
    "import_data a.jsonl --run a",
    "import_data b.jsonl --run b",
    "import_data labels.jsonl",
    "import_data spare.jsonl --dataset spare",
    "undo_import 4",
    "grade --grader g --model m",
    "respond --run c --model m --limit 1",
    "improve --grader g --rounds 1",
    "open_study --run a",
    "add_member simulated@example.test --role physician",
    "agreement --grader g@1",
    "scores --run a --grader g@1",
    "compare --run a --against b --grader g@1",
    *(f"export_data --kind {kind}" for kind in ("eval", "meta-eval", "labels", "history", "project")),
    "export_data --kind run --run a --grader g@1",
    "export_data --kind verdicts --grader g@1",
    "set_aside --import 3 --reason Mistaken",
    "set_aside --import 3 --undo",
    "erase --conversation q15 --yes",
    "import_trial trial.csv --trial t --outcome harm",
    "trial_report --trial t",
    "trial_data bundle.json --trial Live",
]
ON_SITE = ["check_site", "backup site.zip", "restore site.zip --overwrite", "reset_account owner@localhost"]


@pytest.fixture
def pooled(migrated):
    if not (postgres := os.environ.get("TEST_DATABASE_URL")):
        pytest.skip("this needs TEST_DATABASE_URL")
    with sites.temporary_site(postgres, like=migrated) as site:
        port, settings = sites.free_port(), site.folder / "pgbouncer.ini"
        database = " ".join(f"{name}={value}" for name, value in conninfo_to_dict(site.env["DATABASE_URL"]).items())
        settings.write_text(SETTINGS.format(database=database, port=port))
        not_as_root = ["--user", "nobody"] if os.geteuid() == 0 else []
        wait_for_port(port, site.spawn([program("pgbouncer"), *not_as_root, settings]))
        site.env["DATABASE_URL"] = f"postgres://anyone@127.0.0.1:{port}/site"
        site.env.pop("PGOPTIONS", None)  # which PgBouncer refuses
        yield site


def write_files(folder):
    labelled = [misreading.labelled(number) for number in range(16)]
    files = {
        "a": [rows.answered(number, row["completion"], points=(5,)) for number, row in enumerate(labelled)],
        "b": [rows.answered(number, points=(5,), completion_id=f"b{number}") for number in range(16)],
        "labels": labelled,
        "spare": [rows.conversation(99)],
    }
    for name, content in files.items():
        (folder / f"{name}.jsonl").write_bytes(json_lines(content))
    encounters = [
        f"e{n},p{n},2025-01-01T10:00:00Z,home,{('home', 'admit')[n % 2]},{int(n % 3 == 0)}" for n in range(20)
    ]
    header = "encounter_id,patient_id,time,clinician_decision,model_decision,harm"
    (folder / "bundle.json").write_bytes(served_trial.bundle(1))
    (folder / "trial.csv").write_text("\n".join([header, *encounters]))


def test_every_command_and_page_works(pooled, model_server):
    def answer(received):
        if received.method == "GET":
            return Raw(200, {"data": []})
        return misreading.answer(received) if misreading.NUMBER.search(received.text) else "Answer 0."

    model_server.answer = answer
    pooled.env |= {"OPENAI_BASE_URL": model_server.url, "HEALTHBENCH_TRIAL_SERVERS": model_server.url}
    model = {"base_url": model_server.url, "model": "m"}
    protocol = {"options": ["home", "ward"], "outcomes": [{"name": "readmitted"}], "model": model}
    set_up = ["shell", "--no-imports", "-c", served_trial.SET_UP.format(settings=protocol)]
    write_files(pooled.folder)
    commands = [line.split() for line in [*(f"{line} --project p" for line in IN_PROJECT), *ON_SITE]]
    assert "behind a pooler" in pooled.run_all([set_up, *commands])
    untried = {name for group in cli.COMMANDS.values() for name in group} - {words[0] for words in commands}
    assert untried == {"serve", "work"}

    link, owner = pooled.serve(), requests.Session()
    owner.get(link)
    owner.post(link, headers={"X-CSRFToken": owner.cookies["csrftoken"]})
    statuses = {route: owner.get(pooled.url + address(route)).status_code for route in project_routes()}
    assert {route: status for route, status in statuses.items() if status >= 500} == {}
    assert list(statuses.values()).count(200) > 50
    assert "Traceback" not in (pooled.folder / "log").read_text()
