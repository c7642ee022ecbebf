"""PostgreSQL plans for a table as it was when last analysed. These count the rows that it reads once that has grown."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.db import connection

from grading.jobs import loop
from grading.jobs.leases import Lease
from grading.models import Job, JobChunk
from reviews.core import bulk

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL")


def discarded(plan):
    own = plan["Actual Loops"] * sum(count for name, count in plan.items() if name.startswith("Rows Removed"))
    return own + sum(map(discarded, plan.get("Plans", [])))


@contextmanager
def rows_discarded():
    """For each SELECT and DELETE, how many rows or pairs of rows it looked at in vain."""
    counts = []

    def explain(execute, sql, params, many, context):
        if sql.startswith(("SELECT", "DELETE")):
            with connection.connection.transaction(force_rollback=True):
                execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", params, many, context)
                counts.append(discarded(context["cursor"].fetchone()[0][0]["Plan"]))
        return execute(sql, params, many, context)

    with connection.execute_wrapper(explain):
        yield counts


def test_planning_a_job_does_not_compare_each_of_its_chunks_with_each_key(project, monkeypatch):
    monkeypatch.setattr(JobChunk, "A_TURN", 100)
    earlier, job = (Job.objects.create(project=project, kind="grade", params={}) for _ in range(2))
    JobChunk.objects.bulk_create(JobChunk(job=earlier, key=key) for key in range(100))
    bulk.refresh_statistics(JobChunk)
    earlier.delete()
    lease, keys = Lease(job), list(range(300))
    assert lease.acquire()
    with rows_discarded() as counts:
        loop._plan(lease, SimpleNamespace(plan=lambda: (keys, len(keys))), is_whole=True)
    assert max(counts) <= len(keys)
    assert job.chunks.count() == len(keys)
