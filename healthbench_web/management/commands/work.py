import signal
import threading
from typing import Any

from grading import warming
from grading.housekeeping import leftovers
from grading.jobs import leases, watch
from grading.trials import recommending
from healthbench_web import tending
from healthbench_web.management.base import SiteCommand


class Command(SiteCommand):
    help = "Run waiting jobs, or hand them to the broker. `serve` starts this by itself."

    def handle(self, *args: Any, **options: Any) -> None:
        for signum in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signum, lambda *_: leases.shutdown.set())
        for routine in warming.routine(), recommending.routine(), tending.routine(), leftovers.routine():
            threading.Thread(target=routine.repeat, args=[leases.shutdown], daemon=True).start()
        watch.watch()
