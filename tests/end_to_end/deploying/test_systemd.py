"""The units in deploy/, as systemd reads them and as their command lines run. No service manager is started."""

import getpass
import re
import shlex
import subprocess
import zipfile

import pytest
import requests

from tests.end_to_end.deploying.programs import DEPLOY, program, shipped, wait_for_port


@pytest.fixture
def installed(site):
    """The files of deploy/, with the site's folder for the root."""
    root = site.folder
    changes = {"'/var/lib/healthbench-web'": f"'{root}/data'"}
    changes |= {f"{top}/healthbench": f"{root}{top}/healthbench" for top in ("/etc", "/opt", "/var/lib")}
    changes |= {"--port 8000": f"--port {site.port}", "= healthbench ]": f"= {getpass.getuser()} ]"}
    for folder in "etc", "opt/healthbench-web/bin", "var/lib/healthbench-web-backups":
        (root / folder).mkdir(parents=True)
    for path in DEPLOY.glob("healthbench-web*"):
        (root / "etc" / path.name).write_text(shipped(path.name, changes))
    entry_point = root / "opt/healthbench-web/bin/healthbench-web"
    entry_point.write_text(f'#!/bin/sh\nexec {shlex.join(site.program)} "$@"\n')
    entry_point.chmod(0o755)
    site.env |= dict(word.split("=") for word in shlex.split((root / "etc/healthbench-web.env").read_text(), True))
    return root / "etc"


def setting(unit, name):
    """Its words, as systemd passes them on."""
    line = re.search(rf"^{name}=(.+)", unit.read_text(), re.M)[1]
    return shlex.split(line.replace("$$", "$").replace("%%", "%"))


def test_systemd_finds_no_fault_in_the_units(installed):
    units = [*installed.glob("*.service"), *installed.glob("*.timer")]
    done = subprocess.run([program("systemd-analyze"), "verify", *units], capture_output=True, text=True, check=False)
    assert (len(units), done.returncode, done.stdout + done.stderr) == (3, 0, "")


def test_the_site_is_served_and_a_backup_replaces_last_weeks(site, installed):
    server = site.spawn(setting(installed / "healthbench-web.service", "ExecStart"))
    wait_for_port(site.port, server)
    assert requests.get(f"{site.url}/health/").status_code == 200

    unit = installed / "healthbench-web-backup.service"
    backups = site.folder / setting(unit, "WorkingDirectory")[0]
    week = [backups / f"day-{day}.zip" for day in range(1, 8)]
    for path in week:
        path.write_text("last week's")
    (backups / ".partial-killed").mkdir()
    for step in "ExecStartPre", "ExecStart":
        subprocess.run(setting(unit, step), env=site.env, cwd=backups, check=True)
    assert sorted(backups.iterdir()) == week
    assert len(list(filter(zipfile.is_zipfile, week))) == 1

    del site.env["HEALTHBENCH_URL"]
    command = ["sh", installed / "healthbench-web", "reset_account", "owner@localhost"]
    assert "https://healthbench.example.org/accounts/link/" in subprocess.check_output(command, env=site.env, text=True)
    server.terminate()
    assert server.wait(30) == 0
