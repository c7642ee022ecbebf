import os
import socket
import subprocess
import sys
import threading
import time
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from grading import demo
from healthbench_web import address
from healthbench_web.accounts import links
from healthbench_web.server import Server
from reviews.errors import Refusal
from reviews.management.base import SiteCommand, positive
from reviews.models import Project

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Command(SiteCommand):
    help = "Serve the site, with a worker for its jobs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", metavar="H")
        parser.add_argument("--port", default=8000, type=positive, metavar="P")

    def handle(self, *args: Any, **options: Any) -> None:
        host, port = options["host"], options["port"]
        if host not in LOOPBACK and not settings.PUBLIC_URL.startswith("https://"):
            raise Refusal(
                "Beyond this machine, sign-in links and conversations need TLS. Put a proxy with a certificate "
                "in front, and set HEALTHBENCH_URL to its address, such as https://healthbench.example.org."
            )
        bind = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        listener = _listen(host, port)
        address.remember(f"http://{bind}")
        if not Project.objects.exists():
            self.say("Loading the demo project…")
            demo.load()
        owner = links.site_owner()
        owner.links.all().delete()
        link = None if owner.has_usable_password() else links.issue(owner)

        def when_ready() -> None:
            # Started here, before gunicorn forks: a fork in mid-start inherits the pipe that Popen waits on for ever.
            threading.Thread(target=_keep_running, args=[_start_worker()], daemon=True).start()
            self.say(f"Serving at {address.absolute('/')} with data in {settings.DATA_DIR}")
            if link:
                self.say("This link signs you in as the site's owner, once:")
                self.stdout.write(link)
                self.stdout.flush()
            else:
                self.say(f"Sign in as {owner.email} with your password.")

        Server(bind=f"fd://{listener.detach()}", when_ready=when_ready).run()


def _listen(host: str, port: int) -> socket.socket:
    """The workers of a server that was just killed hold its port for a moment longer."""
    deadline = time.monotonic() + 3
    while True:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, backlog=2048)
            # Now, so that connections made while the server starts inherit it too.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
        except (OSError, OverflowError) as error:
            if time.monotonic() > deadline:
                raise Refusal(f"Cannot serve on port {port} of {host}: {error}. Try another --port.") from None
            time.sleep(0.1)


def _start_worker() -> "subprocess.Popen[bytes]":
    """Jobs get a process of their own, so that they never hold up a physician's request. It ends with ours."""
    # It stays in our folder, which relative paths in the settings start from, but takes no code from there (-P).
    search_path = os.pathsep.join(filter(None, [str(settings.PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": search_path}
    return subprocess.Popen([sys.executable, "-P", "-m", "healthbench_web", "work"], env=environment)


def _keep_running(worker: "subprocess.Popen[bytes]") -> None:
    while True:
        worker.wait()
        time.sleep(2)
        worker = _start_worker()
