"""The entry point behind both `healthbench-web` and `manage.py`."""

import gc
import io
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from healthbench_web import __version__

PROGRAM = "healthbench-web"
# In the order in which a study needs them.
COMMANDS = {
    "Get started": {
        "serve": "Serve the site, and print a link that signs you in",
        "import_data": "Import conversations, responses, verdicts or labels",
        "add_member": "Add someone to a project, and print their sign-in link",
    },
    "Gather judgments": {
        "open_study": "Put responses in the physicians' queue",
        "respond": "Have a model answer a dataset",
        "grade": "Have a model grade responses",
        "improve": "Have a model revise a grader's instructions, and test the result",
    },
    "Read the results": {
        "agreement": "Say whether a grader agrees with physicians",
        "scores": "Print a run's scores",
        "compare": "Compare two runs, and gate on a margin",
        "export_data": "Write a project's data to a file",
    },
    "Mend a mistake": {
        "undo_import": "Undo an import",
        "set_aside": "Keep a physician's, a study's or an import's labels from counting",
        "erase": "Erase a conversation for good",
    },
    "Silent trials": {
        "trial_data": "Send sheets or FHIR records to a trial",
        "import_trial": "Import a trial that ran elsewhere",
        "trial_report": "Print a trial's report",
    },
    "Run a site": {
        "check_site": "Try the settings, database, mail and model servers, and say what to mend",
        "backup": "Write the whole site to one file",
        "restore": "Make this site the one in a backup",
        "reset_account": "Lock everyone out of an account, and print a new link for it",
        "work": "Run waiting jobs, which `serve` does by itself",
    },
}


def usage() -> str:
    """Django's own commands still run, for developers, and are not listed."""
    lines = [f"usage: {PROGRAM} COMMAND [OPTION ...]"]
    for group, commands in COMMANDS.items():
        lines += ["", f"{group}:", *(f"  {name:<15}{purpose}" for name, purpose in commands.items())]
    return "\n".join([*lines, "", f"`{PROGRAM} COMMAND --help` gives a command's options."])


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        print(usage())
    elif sys.argv[1:] in (["--version"], ["version"]):
        print(PROGRAM, __version__)
    else:
        _run_command()


def _run_command() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "healthbench_web.settings")
    # Our matrix products are small: a pool of BLAS threads in every process only takes cores from requests.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports build millions of objects without cycles; at the default threshold a fifth of their time is collection.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are files of known formats, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        execute_from_command_line(sys.argv)
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    gc.freeze()  # or Python searches everything for cycles on its way out
