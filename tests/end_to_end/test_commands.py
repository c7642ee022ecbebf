"""What only a real process shows: exit codes, streams, and the environment."""

import shutil
import socket
import stat

import pytest

from tests.support.files import json_lines
from tests.support.rows import conversation


def test_a_first_command_sets_up_a_private_folder_and_writes_utf8_in_any_locale(site):
    shutil.rmtree(site.folder / "data")
    site.env |= {"PYTHONIOENCODING": "ascii"}
    (site.folder / "eval.jsonl").write_bytes(json_lines([conversation(1, prompt="لدي حمى")]))
    assert "added 1 conversation" in site.run("import_data", "eval.jsonl", "--project", "p").stdout
    assert "لدي حمى" in site.run("export_data", "--project", "p", "--kind", "eval").stdout
    data = site.folder / "data"
    assert [path.name for path in (data, *data.iterdir()) if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.parametrize(
    ("variables", "arguments", "message"),
    [
        ({}, ["import_data", "absent.jsonl", "--project", "p"], "Cannot read absent.jsonl"),
        ({"DATABASE_URL": "nonsense"}, ["agreement", "--project", "p"], "DATABASE_URL must look like"),
        ({"HEALTHBENCH_URL": "example.test"}, ["agreement", "--project", "p"], "HEALTHBENCH_URL must look like"),
    ],
)
def test_bad_input_exits_with_a_message_and_no_traceback(site, variables, arguments, message):
    site.env |= variables
    done = site.run(*arguments, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_serve_says_so_if_its_port_is_taken(site):
    with socket.create_server(("127.0.0.1", site.port)):
        assert "Try another --port" in site.run("serve", "--port", site.port, check=False).stderr
