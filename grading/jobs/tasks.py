from grading.jobs import control, worker
from healthbench_web.celery import app


@app.task(name="grading.work")
def work(job_id: int) -> None:
    """Each worker that joins a job invites one more, so the job spreads to all that are free."""
    worker.work(job_id, on_joining=control.announce)
