"""The Celery application: `celery -A healthbench_web worker`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "healthbench_web.settings")

app = Celery("healthbench_web", include=["grading.jobs.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
# A task lasts as long as its job, so a worker must not reserve messages that an idle one could take.
app.conf.update(task_ignore_result=True, task_acks_late=True, worker_prefetch_multiplier=1)
# Jobs mostly wait on the network, and only threads hear at once that their worker is told to stop.
app.conf.worker_pool = "threads"
