"""Jobs in real processes, with a fifth of the calls failing, and `kill -9` midway."""

import json
import math
import os
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tests.support import rows, sites
from tests.support.grading import all_right, asked, error, right, truth
from tests.support.model_server import Raw, verdict

RESPONSES, IN_FLIGHT = 200, 24
ITEMS = 3 * RESPONSES


class FlakyModel:
    """A fifth of its calls fail, though no item's so often that it may rightly be given up."""

    def __init__(self):
        self.lock, self.random = threading.Lock(), random.Random(0)
        self.failures, self.answered = Counter(), []
        # It holds its replies beyond this many, so that the job cannot outrun the test.
        self.allowed = 0

    def __call__(self, received):
        criterion = asked(received)
        time.sleep(0.1)
        until(lambda: len(self.answered) < self.allowed)
        with self.lock:
            if self.random.random() >= 0.2 or self.failures[criterion] == 3:
                self.answered.append((time.monotonic(), criterion))
                return right(received)
            self.failures[criterion] += 1
            wrong = verdict(not truth(criterion))
            limited = error(429, "rate_limit_exceeded", headers={"retry-after-ms": 50})
            return self.random.choice([limited, error(500), error(503), Raw(None), "", wrong[:-1], f'{wrong} {{"expl'])

    def run_to(self, share):
        self.allowed = (share + 0.15) * ITEMS
        until(lambda: len(self.answered) >= share * ITEMS)

    def check_repeats(self, kills):
        """Each kill may cost the calls in flight and a second of unwritten verdicts, and nothing else may."""
        last_second = sum(kill - 1 < moment <= kill for moment, _ in self.answered for kill in kills)
        assert len(self.answered) - ITEMS <= len(kills) * IN_FLIGHT + last_second
        assert self.failures.total() > ITEMS / 6


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def prepare(site, model_server):
    model_server.answer = FlakyModel()
    site.env["OPENAI_BASE_URL"] = model_server.url
    path = site.folder / "run.jsonl"
    path.write_text("".join(json.dumps(rows.answered(number)) + "\n" for number in range(RESPONSES)))
    site.run("import_data", path, "--project", "p")
    return model_server.answer


def start_grading(site):
    options = "--project", "p", "--grader", "g", "--model", "m", "--concurrency", IN_FLIGHT
    return site.spawn([*site.program, "grade", *options])


def check_verdicts(site):
    exported = site.run("export_data", "--project", "p", "--kind", "verdicts").stdout.splitlines()
    given = sorted((row["rubric"], row["criteria_met"]) for row in map(json.loads, exported))
    assert given == sorted(all_right(RESPONSES).items())


def test_the_embedded_worker_survives_its_own_death_and_that_of_serve(site, model_server, sign_in):
    model = prepare(site, model_server)
    site.run("grade", "--project", "p", "--grader", "g", "--model", "m", "--estimate")
    page = sign_in(site.serve())
    page.goto(f"{site.url}/projects/p/graders/")
    page.get_by_role("link", name="g", exact=True).click()
    page.get_by_label("Calls at a time").fill(str(IN_FLIGHT))
    page.get_by_role("button", name="Start grading").click()
    model.run_to(0.1)
    page.get_by_text("left.").wait_for()

    model.run_to(0.3)
    (worker,) = [child for child in psutil.Process(site.server.pid).children() if child.cmdline()[-1] == "work"]
    worker.kill()
    kills = [time.monotonic()]
    model.run_to(0.6)
    site.kill(site.server)
    kills.append(time.monotonic())
    model.allowed = math.inf
    site.serve()

    page.get_by_text(f"{ITEMS} of {ITEMS} done.").wait_for(timeout=120_000)
    check_verdicts(site)
    model.check_repeats(kills)


def test_two_celery_workers_finish_a_job_though_one_of_them_serve_and_redis_are_killed(model_server, migrated):
    postgres = os.environ.get("TEST_DATABASE_URL")
    if not postgres or not shutil.which("redis-server"):
        pytest.skip("this needs TEST_DATABASE_URL and redis-server")
    with sites.temporary_site(postgres, like=migrated) as site:
        port = sites.free_port()
        site.env |= {"CELERY_BROKER_URL": f"redis://127.0.0.1:{port}/0", "PYTHONPATH": str(Path(__file__).parents[2])}
        redis_server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
        celery = [sys.executable, "-m", "celery", "-A", "healthbench_web", "worker", "--concurrency", 1]
        redis, model = site.spawn(redis_server), prepare(site, model_server)
        workers = [site.spawn([*celery, "--hostname", name]) for name in ("one", "two")]
        site.serve()

        def is_calling(worker):
            sockets = [socket for socket in psutil.net_connections() if socket.pid == worker.pid]
            return any(socket.raddr and socket.raddr.port == model_server.server_port for socket in sockets)

        command = start_grading(site)
        until(lambda: all(map(is_calling, workers)))
        model.run_to(0.3)
        site.kill(redis)
        site.kill(site.server)
        model.run_to(0.5)
        site.kill(workers[0])
        kills = [time.monotonic()]
        model.allowed = math.inf

        # With the other one stopped in good order too, only a new message on an empty Redis gets the job going.
        site.spawn(redis_server)
        workers[1].send_signal(signal.SIGTERM)
        site.spawn([*celery, "--hostname", "three"])
        assert command.wait(120) == 0
        assert workers[1].wait(60) == 0
        check_verdicts(site)
        model.check_repeats(kills)
