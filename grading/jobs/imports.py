"""An import from the upload page, as a job."""

import secrets
import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db import InterfaceError, OperationalError

from grading.jobs import control
from grading.jobs.leases import Lease
from grading.models import Job
from reviews import importing
from reviews.errors import Refusal
from reviews.models import Project


def start(
    project: Project, uploads: Sequence["UploadedFile[Any]"], published: Sequence[str], target: importing.Target
) -> Job:
    folder = settings.DATA_DIR / "uploads" / secrets.token_hex(8)
    folder.mkdir(mode=0o700, parents=True)
    for number, upload in enumerate(uploads):
        with (folder / str(number)).open("wb") as file:
            file.writelines(upload.chunks())
    names = [upload.name or "upload" for upload in uploads]
    params = {"folder": str(folder), "uploads": names, "published": list(published), "target": asdict(target)}
    title = f"Import {', '.join([*published, *names])}"[:300]
    return control.start(Job(project=project, kind="import", title=title, params=params, locks=["import"]))


def run(lease: Lease) -> None:
    params, folder = lease.job.params, Path(lease.job.params["folder"])
    sources = [importing.Source(name) for name in params["published"]]
    sources += [importing.Source(name, folder / str(number)) for number, name in enumerate(params["uploads"])]
    try:
        with lease.kept_alive():
            target = importing.Target(**params["target"])
            summaries = importing.import_files(lease.job.project.slug, sources, target, lease.progress)
        lease.end(Job.State.DONE, "\n".join(map(str, summaries)))
    except Refusal as refusal:
        lease.end(Job.State.FAILED, f"{refusal}\nNothing was imported.")
    finally:
        # After an interruption or a lost database, the job is taken up again and needs its files.
        if not isinstance(sys.exception(), KeyboardInterrupt | OperationalError | InterfaceError):
            shutil.rmtree(folder, ignore_errors=True)
