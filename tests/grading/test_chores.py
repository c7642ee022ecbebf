import threading

from grading.jobs.chores import Routine
from reviews.core.errors import UserError


def test_failed_chore_stops_neither_the_others_nor_the_next_round_and_only_our_own_words_are_logged(caplog):
    stop = threading.Event()
    errors = [ValueError("a patient's words"), UserError("No server is approved.")]

    def fail():
        raise errors.pop(0)

    def stop_when_done():
        if not errors:
            stop.set()

    Routine({"ask": fail, "stop": stop_when_done}, rest_seconds=0).repeat(stop)
    assert caplog.messages == ["Could not ask: ValueError", "Could not ask: No server is approved."]
