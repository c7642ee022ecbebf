"""A judgment that arrives while a download is being made is either left out of it, or on record as seen."""

import re

import pytest

from reviews.judgments import exposure
from reviews.models import Exposure
from tests.support.rows import answered, labelled, verdicts


@pytest.mark.parametrize("kind", ["run", "verdicts", "labels", "meta-eval", "history", "project"])
def test_judgment_that_arrives_just_after_the_recording_is_not_sent_unrecorded(load, admin, kind, monkeypatch):
    def judge(n):
        load([row | {"explanation": f"late{n}"} for row in verdicts(n, True)])
        load([labelled(n, {f"late{n}": 1})])

    def record_then_judge(*args, **kwargs):
        record(*args, **kwargs)
        if waiting:
            judge(waiting.pop())

    load([answered(n) for n in (1, 2)])
    judge(1)
    record, waiting = exposure.record, [2]
    monkeypatch.setattr(exposure, "record", record_then_judge)
    sent = set()
    for chunk in admin.post("/projects/p/export/", {"kind": kind}).streaming_content:
        sent.update(f"r{n}" for n in re.findall(r"late(\d)", chunk.decode()))
        assert sent <= set(Exposure.objects.values_list("response__completion_id", flat=True))
    assert ("r1" in sent, waiting) == (True, [])
