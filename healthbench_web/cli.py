"""The entry point behind both `healthbench-web` and `manage.py`."""

import gc
import io
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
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
