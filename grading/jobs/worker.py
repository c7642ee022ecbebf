"""Working on a job. The same function runs inside `serve`, in a command, and in Celery workers."""

import logging
from collections.abc import Callable

from django.db import InterfaceError, OperationalError

from grading.jobs import specs
from grading.jobs.leases import INTERRUPTED, Lease
from grading.models import Job
from reviews.core import disk
from reviews.core.errors import UserError

logger = logging.getLogger(__name__)


def work(
    job_id: int, *, on_joining: Callable[[int], None] | None = None, observer: Callable[[Job], None] | None = None
) -> None:
    """Work on the job until it ends or is stopped. Returns at once if it is not ours to run just now."""
    job = Job.objects.filter(pk=job_id).first()
    if job is None:
        return
    spec = specs.of(job)
    lease = Lease(job, observer, is_shared=spec.IS_SHARED)
    if not lease.acquire():
        return
    try:
        if on_joining and spec.IS_SHARED:
            on_joining(job_id)
        spec.run(lease)
    except UserError as error:
        lease.end(Job.State.FAILED, str(error))
    except KeyboardInterrupt:
        lease.end(Job.State.PAUSED, INTERRUPTED)
        raise
    except Exception as error:
        if isinstance(error, OperationalError | InterfaceError) and not disk.is_full_error(error):
            raise  # the lease lapses, and the job is taken up again when the database is back
        logger.exception("Job %s failed", job_id)
        internal = f"An internal error ({type(error).__name__}). The server's log has the details."
        lease.end(Job.State.FAILED, disk.NO_ROOM if disk.is_full_error(error) else internal)
    finally:
        lease.release()
