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
from grading.analysis import caching
from grading.demo import with_checklist
from healthbench_web import address, data_folder, server
from healthbench_web.accounts import links
from healthbench_web.management.base import SiteCommand, positive
from reviews.core import disk
from reviews.core.errors import UserError
from reviews.exchange import uploads
from reviews.models import AuditEvent, Project
from reviews.people import audit

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Command(SiteCommand):
    help = "Serve the site, with a worker for its jobs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", metavar="H")
        parser.add_argument("--port", default=8000, type=positive, metavar="P")

    def execute(self, *args: Any, **options: Any) -> Any:
        _make_room()
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        host, port = options["host"], options["port"]
        if host not in LOOPBACK and not settings.PUBLIC_URL.startswith("https://"):
            raise UserError(
                "Beyond this machine, sign-in links and conversations need TLS. Put a proxy with a certificate "
                "in front, and set HEALTHBENCH_URL to its address, such as https://healthbench.example.org."
            )
        with data_folder.claimed(settings.DATA_DIR, alone=False) as is_granted:
            if not is_granted:
                raise UserError("A restore is under way. Serve when it has ended.")
            self._serve(host, port)

    def _serve(self, host: str, port: int) -> None:
        bind = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        listener = _listen(host, port)
        address.remember(f"http://{bind}")
        is_new = not (Project.objects.exists() or AuditEvent.objects.filter(subject=audit.DELETED).exists())
        if is_new and not settings.PUBLIC_URL:
            self.say("Loading the demo projects…")
            demo.load(links.site_owner())
            with_checklist.load(links.site_owner())
        owner, link, worker = links.site_owner(), None, _Worker()
        # The output of a public site is kept as its log, where no link may lie about.
        if not settings.PUBLIC_URL:
            owner.links.all().delete()
            link = None if owner.has_usable_password() else links.issue(owner)

        def when_ready() -> None:
            # Started here, before gunicorn forks: a fork in mid-start inherits the pipe that Popen waits on for ever.
            worker.start()
            self.say(f"Serving at {address.absolute('/')} with data in {settings.DATA_DIR}")
            if link:
                self.say("This link signs you in as the site's owner, once:")
                self.stdout.write(link)
                self.stdout.flush()
            elif owner.has_usable_password():
                self.say(f"Sign in as {owner.email} with your password.")
            else:
                self.say(f"For a link that signs in the site's owner, run: healthbench-web reset_account {owner.email}")

        try:
            server.Server(listener, when_ready=when_ready).run()
        finally:
            worker.stop()


def _make_room() -> None:
    """Before the database is opened, which takes some."""
    uploads.sweep()
    if disk.spare() < 0:
        caching.forget_everything()
    disk.tend_ballast()


def _listen(host: str, port: int) -> socket.socket:
    """The workers of a server that was just killed hold its port for a moment longer."""
    deadline = time.monotonic() + 3
    while True:
        try:
            return server.listen(host, port)
        except (OSError, OverflowError) as error:
            if time.monotonic() > deadline:
                raise UserError(f"Cannot serve on port {port} of {host}: {error}. Try another --port.") from None
            time.sleep(0.1)


class _Worker:
    """Jobs get a process of their own, so that they never hold up a physician's request."""

    def __init__(self) -> None:
        self.parent, self.stopping = os.getpid(), threading.Event()
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        # It stays in our folder, which relative paths in the settings start from, but takes no code from there (-P).
        search_path = os.pathsep.join(filter(None, [str(settings.PACKAGE.parent), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": search_path}
        self.process = subprocess.Popen([sys.executable, "-P", "-m", "healthbench_web", "work"], env=environment)
        os.setpriority(os.PRIO_PROCESS, self.process.pid, os.nice(0) + server.NICENESS)
        threading.Thread(target=self._replace, args=[self.process], daemon=True).start()

    def stop(self) -> None:
        """Wait for it to store the replies in flight: a container ends, with all that is in it, when we do."""
        if self.process and os.getpid() == self.parent:  # gunicorn's forks leave by the same way
            self.stopping.set()
            self.process.terminate()
            self.process.wait()

    def _replace(self, process: "subprocess.Popen[bytes]") -> None:
        process.wait()
        if not self.stopping.wait(2):
            self.start()
