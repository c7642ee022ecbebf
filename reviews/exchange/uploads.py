"""Uploaded files, kept between a preview and what follows it."""

import re
import secrets
import shutil
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile

from reviews.core.errors import UserError
from reviews.models import Project

KEPT_SECONDS = 24 * 3600


def keep(project: Project, files: Sequence["UploadedFile[Any]"]) -> str:
    """Returns the token to ask for them by."""
    token = secrets.token_hex(16)
    folder = _folder(project, token)
    for old in folder.parent.glob("*"):
        with suppress(FileNotFoundError):  # a job may be discarding it just now
            if old.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(old)
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir()
    for number, upload in enumerate(files):
        with (folder / str(number)).open("wb") as file:
            file.writelines(upload.chunks())
    (folder / "names").write_bytes(orjson.dumps([upload.name or "upload" for upload in files]))
    return token


def kept(project: Project, token: str) -> list[tuple[str, Path]]:
    """Each file's name as its user knows it, and its path."""
    names = _folder(project, token) / "names"
    if not names.exists():
        raise UserError("Choose a file to upload.")
    return [(name, names.with_name(str(number))) for number, name in enumerate(orjson.loads(names.read_bytes()))]


def is_kept(project: Project, token: str) -> bool:
    return (_folder(project, token) / "names").exists()


def discard(project: Project, token: str) -> None:
    shutil.rmtree(_folder(project, token), ignore_errors=True)


def _folder(project: Project, token: str) -> Path:
    return Path(settings.DATA_DIR, "uploads", f"{project.pk}-{re.sub('[^0-9a-f]', '', token)[:32]}")


def discard_all(project: Project, but: Collection[str]) -> None:
    """`but` has the tokens of those to keep."""
    kept_folders = [_folder(project, token) for token in but]
    for folder in Path(settings.DATA_DIR, "uploads").glob(f"{project.pk}-*"):
        if folder not in kept_folders:
            shutil.rmtree(folder, ignore_errors=True)
