import shutil
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from tests.end_to_end.test_crashes import until

DEPLOY = Path(__file__).parents[3] / "deploy"


def program(name):
    """Debian keeps some servers outside an ordinary user's path."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def shipped(name, changes):
    """The text of a file in deploy/, with its names, ports and paths changed."""
    text = (DEPLOY / name).read_text()
    for old, new in changes.items():
        text = text.replace(old, str(new))
    return text


def wait_for_port(port, process):
    def is_listening():
        assert process.poll() is None, f"{process.args} has ended"
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    until(is_listening)
