"""An import from the upload page, as a job."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import InterfaceError, OperationalError

from grading.jobs import control
from grading.jobs.leases import Lease
from grading.models import Job
from reviews import importing, uploads
from reviews.errors import Refusal
from reviews.models import Project


def start(
    project: Project, files: Sequence["UploadedFile[Any]"], published: Sequence[str], target: importing.Target
) -> Job:
    token = uploads.keep(project, files)
    names = [name for name, _ in uploads.kept(project, token)]
    params = {"uploads": token, "published": list(published), "target": asdict(target)}
    title = f"Import {', '.join([*published, *names])}"[:300]
    return control.start(Job(project=project, kind="import", title=title, params=params, locks=["import"]))


def run(lease: Lease) -> None:
    params, project = lease.job.params, lease.job.project
    try:
        sources = [importing.Source(name) for name in params["published"]]
        sources += [importing.Source(*file) for file in uploads.kept(project, params["uploads"])]
        with lease.kept_alive():
            target = importing.Target(**params["target"])
            summaries = importing.import_files(project.slug, sources, target, lease.progress)
        lease.end(Job.State.DONE, "\n".join(map(str, summaries)))
    except Refusal as refusal:
        lease.end(Job.State.FAILED, f"{refusal}\nNothing was imported.")
    finally:
        # After an interruption or a lost database, the job is taken up again and needs its files.
        if not isinstance(sys.exception(), KeyboardInterrupt | OperationalError | InterfaceError):
            uploads.discard(project, params["uploads"])
