"""The production web server behind `serve`: a front process, and two pools of Django processes behind it.

One pool answers only the physician's screen, so that no report takes a thread, or Python's lock, from a save.
"""

import gc
import os
import socket
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, ClassVar
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from aiohttp.worker import GunicornUVLoopWebWorker
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.urls import Resolver404, get_resolver, resolve
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.workers.gthread import ThreadWorker

from grading import preloading
from healthbench_web.front import PIECE, SMALL, Front

# By name. Each is quick, whatever the project's size.
SCREEN_ROUTES = {"review", "review-next", "review-shown", "review-sync", "reopen", "task-draft", "idle", "health"}
PROCESSES = min(os.cpu_count() or 1, 4)
# Of reports and jobs, so that on a busy machine a save gets the processor first.
NICENESS = 10


def is_for_screen(path: str, body_size: int) -> bool:
    try:
        return body_size <= SMALL and (path.startswith(settings.STATIC_URL) or resolve(path).url_name in SCREEN_ROUTES)
    except Resolver404:
        return False


def behind_front(django: WSGIApplication) -> WSGIApplication:
    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        response = django(environ, start_response)
        # Gunicorn hangs up on a large body that was left unread, and the front may then lose the reply.
        while environ["wsgi.input"].read(PIECE):
            pass
        if environ["REQUEST_METHOD"] != "HEAD":
            return response
        # Gunicorn would log a warning as it dropped the body, at each of a load balancer's checks.
        response.close()  # type: ignore[attr-defined]
        return []

    return application


class FrontWorker(GunicornUVLoopWebWorker):
    COUNT: ClassVar[int] = 1

    def load_wsgi(self) -> None:
        self.wsgi = Front(self.app.port_for).runner


class DjangoWorker(ThreadWorker):  # type: ignore[misc]
    COUNT: ClassVar[int] = PROCESSES
    THREADS: ClassVar[int]

    def init_process(self) -> None:
        self.cfg.set("threads", self.THREADS)
        super().init_process()


class ScreenWorker(DjangoWorker):
    THREADS = 4


class GeneralWorker(DjangoWorker):
    THREADS = 8

    def init_process(self) -> None:
        os.nice(NICENESS)
        super().init_process()


# Each kind listens on the socket that is at its own place in `bind`.
KINDS: tuple[type[FrontWorker | DjangoWorker], ...] = (FrontWorker, ScreenWorker, GeneralWorker)


class Supervisor(Arbiter):  # type: ignore[misc]
    """Gunicorn's, with several kinds of worker."""

    def spawn_worker(self) -> Any:
        alive = Counter(type(worker) for worker in self.WORKERS.values())
        self.worker_class = min(KINDS, key=lambda kind: alive[kind] / kind.COUNT)
        return super().spawn_worker()


def _give_socket(supervisor: Supervisor, worker: Any) -> None:
    worker.sockets = [supervisor.LISTENERS[KINDS.index(type(worker))]]


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, *, when_ready: Callable[[], None]) -> None:
        screen, general = listen("127.0.0.1", 0), listen("127.0.0.1", 0)
        self.screen_port, self.general_port = int(screen.getsockname()[1]), int(general.getsockname()[1])
        self.options = {
            "bind": [f"fd://{one.detach()}" for one in (listener, screen, general)],
            "workers": sum(kind.COUNT for kind in KINDS),
            "worker_class": "gthread",
            "pre_fork": _give_socket,
            # The front is on this machine, so that is no reason to believe its headers.
            "forwarded_allow_ips": "",
            # The front has its own limit on the length of an address.
            "limit_request_line": 0,
            "keepalive": 30,
            "graceful_timeout": 10,
            "preload_app": True,
            "loglevel": "warning",
            "control_socket_disable": True,
            "when_ready": lambda _arbiter: when_ready(),
        }
        super().__init__()

    def port_for(self, path: str, body_size: int) -> int:
        return self.screen_port if is_for_screen(path, body_size) else self.general_port

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        get_resolver().reverse_dict  # noqa: B018 - imports every view once, before the workers fork
        preloading.import_libraries()
        connections.close_all()
        application = behind_front(get_wsgi_application())
        # Or each worker would copy the memory that it shares, and be slow to end, by searching it for cycles.
        gc.freeze()
        return application

    def run(self) -> None:
        Supervisor(self).run()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    # Now, so that connections made while the server starts inherit it too.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
