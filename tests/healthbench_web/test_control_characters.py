"""A user's text may hold control characters. It is stored as it came, and is only text wherever it is shown."""

import io
import logging
import re

import pytest
from django.core.management import call_command

from healthbench_web.logs import Discreet
from healthbench_web.management.commands import import_data
from tests.support import rows
from tests.support.files import json_lines

# Sets the terminal's title and colour, goes back to the start of the line, and turns the text round.
RAW = "a\x1b]0;x\x07\x9b31m\r\x0b\u202eb"
SPELLED = r"a\u001b]0;x\u0007\u009b31m\u000d\u000b\u202eb"
CONTROL = re.compile("[\x1b\x07\x9b\x0b\u202e]")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def tagged(load, project):
    tags = [f"theme:{RAW}", f"{RAW}:{RAW}", f"language:{RAW}", f"specialty:{RAW}"]
    answered = [rows.answered(n, tags=tags if n % 2 else ["theme:hedging"]) for n in range(8)]
    for row in answered:
        row["rubrics"][1]["tags"] = [f"axis:{RAW}", f"cluster:{RAW}"]
    load(answered)
    load([one for n in range(8) for one in rows.verdicts(n, True, n < 5, False)])
    about = {"criterion": 1, "category": f"cluster:{RAW}"}
    load([rows.labelled(n, {f"A{RAW}": n < 4, "B": n < 6}, **about) for n in range(8)])


def test_reports_spell_them_out_and_files_keep_them(tagged, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    for report in "scores", "agreement":
        shown = command(report, "--project", "p")
        assert SPELLED[1:] in shown
        assert not CONTROL.search(shown)
    export = "export_data", "--project", "p", "--kind", "labels"
    assert RAW in command(*export)
    call_command(*export, stdout=(terminal := Terminal()))
    assert SPELLED in terminal.getvalue()
    assert not CONTROL.search(terminal.getvalue())


def test_a_refusal_and_a_log_line_spell_them_out(db, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("django.db.connections.close_all", lambda: None)
    (file := tmp_path / "verdicts.jsonl").write_bytes(json_lines([rows.verdicts(0, True)[0] | {"completion_id": RAW}]))
    with pytest.raises(SystemExit):
        import_data.Command().run_from_argv(["manage.py", "import_data", str(file), "--project", "p"])
    assert f"“{SPELLED}”" in capsys.readouterr().err
    assert Discreet().format(logging.makeLogRecord({"msg": "Of %s", "args": (RAW,)})) == f"Of {SPELLED}"
