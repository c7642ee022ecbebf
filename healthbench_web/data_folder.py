"""The folder that holds this site's SQLite file, secret key and uploads."""

import os
import secrets
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from platformdirs import user_data_path


def prepare() -> Path:
    folder = Path(os.environ.get("HEALTHBENCH_DATA_DIR") or user_data_path("healthbench-web"))
    folder = folder.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        private_file(folder / "secret-key")
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use {folder} as the data folder: {error.strerror}. Set HEALTHBENCH_DATA_DIR to another."
        ) from error
    return folder


def private_file(path: Path) -> Path:
    """Create `path` for its owner alone, unless it exists. SQLite gives its side files the same mode."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    with FileLock(folder / "secret-key.lock", mode=0o600):
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
