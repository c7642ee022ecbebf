from celery.signals import worker_shutting_down

from grading.jobs import control, leases, worker
from healthbench_web.celery import app


@app.task(name="grading.work")
def work(job_id: int) -> None:
    """Each worker that joins a job invites one more, so the job spreads to all that are free."""
    worker.work(job_id, on_joining=control.announce)


@worker_shutting_down.connect
def leave_jobs(**_: object) -> None:
    """Celery would otherwise wait for the end of each job, which may be hours away."""
    leases.shutdown.set()
