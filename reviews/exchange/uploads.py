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
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile

from reviews.core import disk
from reviews.core.errors import UserError
from reviews.models import Project

KEPT_SECONDS = 24 * 3600
PART_SECONDS = 600


def keep(project: Project, files: Sequence["UploadedFile[Any]"]) -> str:
    """Returns the token to ask for them by."""
    sweep()
    token = secrets.token_hex(16)
    folder = _folder(project, token)
    try:
        folder.mkdir(parents=True)
        for number, upload in enumerate(files):
            _store(upload, folder / str(number))
        (folder / "names").write_bytes(orjson.dumps([upload.name or "upload" for upload in files]))
        disk.check_room()
    except BaseException:
        discard(project, token)
        raise
    return token


def _store(upload: "UploadedFile[Any]", path: Path) -> None:
    if isinstance(upload, TemporaryUploadedFile):
        Path(upload.temporary_file_path()).rename(path)
    else:
        path.write_bytes(b"".join(upload.chunks()))


def sweep() -> None:
    """Delete uploads whose day is over, and the parts of those that a killed server was receiving."""
    for path in Path(settings.DATA_DIR, "uploads").glob("*"):
        with suppress(FileNotFoundError):  # a job may be discarding it just now
            lifetime = KEPT_SECONDS if (path / "names").exists() else PART_SECONDS
            if path.stat().st_mtime < time.time() - lifetime:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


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
