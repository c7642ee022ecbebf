"""What every command shares: a migrated database, errors without tracebacks, and output that is only text."""

import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.core.management.base import OutputWrapper
from django.db import InterfaceError, OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from healthbench_web import __version__
from reviews.core.display import visible
from reviews.core.errors import UserError


class Output(OutputWrapper):
    """Users' text reaches it by many ways, and must not steer the terminal of whoever reads it."""

    def write(  # type: ignore[override]
        self, msg: str = "", style_func: Callable[[str], str] | None = None, ending: str | None = None
    ) -> None:
        super().write(visible(msg), style_func, ending)

    def write_file(self, content: str) -> None:
        """A file's content stays exact, unless it is going to a terminal."""
        super().write(visible(content) if self.isatty() else content, ending="")


class SiteCommand(BaseCommand):
    # Django's checks import every view, which would slow the start of each command.
    requires_system_checks: Any = []
    migrates_first = True
    stdout: Output
    suppressed_base_arguments = {"--version", "--verbosity", "--settings", "--pythonpath", "--force-color"}

    def get_version(self) -> str:
        return __version__

    def execute(self, *args: Any, **options: Any) -> Any:
        self.stdout = Output(options.pop("stdout", None) or sys.stdout)
        self.stderr = Output(options.pop("stderr", None) or sys.stderr)
        self.stderr.style_func = self.style.ERROR
        try:
            if self.migrates_first:
                migrate()
            return super().execute(*args, **options)
        except UserError as error:
            option = f" The option is --{error.about.replace('_', '-')}." if error.about in options else ""
            raise CommandError(f"{error}{option}") from None
        except (OperationalError, InterfaceError) as error:
            raise CommandError(f"The database failed: {error}") from None
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=130) from None
        except BrokenPipeError:  # as with `| head`; Python would otherwise complain again when it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(141) from None
        except OSError as error:  # such as a full disk under the data folder
            raise CommandError(str(error)) from None

    def say(self, message: str) -> None:
        """Messages go to standard error, leaving standard output to the result."""
        self.stderr.write(message, style_func=str)


class ProjectCommand(SiteCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", required=True, metavar="SLUG")


def migrate() -> None:
    with FileLock(settings.DATA_DIR / "migrate.lock", mode=0o600):
        if _migrations_on_disk() - MigrationRecorder(connection).applied_migrations().keys():
            call_command("migrate", verbosity=0, skip_checks=True)


def _migrations_on_disk() -> set[tuple[str, str]]:
    """By their files' names. Django's loader would run every one of those files at the start of each command."""
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def positive(text: str) -> int:
    """An argument type; argparse reports a failure as "invalid positive value"."""
    if not 0 < int(text) < 2**31:
        raise ValueError(text)
    return int(text)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read {path} as UTF-8 text: {error}") from None


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda doing, done, total: bar.update(
            task, description=escape(visible(doing)), completed=done, total=total or None
        )


def fail_under(name: str, value: float | None, least: float | None) -> None:
    """Gate a pipeline on a figure. One that is undefined does not pass."""
    if least is not None and (value is None or not value >= least):
        raise CommandError(
            f"{name} is {'undefined' if value is None else f'{value:.6g}'}, under {least:g}.", returncode=3
        )
