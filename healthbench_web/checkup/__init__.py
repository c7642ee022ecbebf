"""What `check_site` tries. A check yields what it finds, or raises a UserError that says what is wrong."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from django.db import DatabaseError

from healthbench_web.checkup import model_servers, services, storage, variables
from healthbench_web.checkup.findings import Finding, Level
from reviews.core.errors import UserError


def run(*, mail_to: str = "") -> Iterator[tuple[str, Finding]]:
    """Each finding with its subject, as soon as it is known."""
    checks: dict[str, Callable[[], Iterable[Finding]]] = {
        "Settings": variables.check,
        "Data folder": storage.check_folder,
        "Database": storage.check_database,
        "Address": services.check_address,
        "Mail": partial(services.check_mail, mail_to),
        "Single sign-on": services.check_single_sign_on,
        "Broker": services.check_broker,
        "Model server": model_servers.check,
    }
    for subject, check in checks.items():
        try:
            for finding in check():
                yield subject, finding
        except UserError as error:
            yield subject, Finding(Level.WRONG, str(error))
        except DatabaseError:
            yield subject, Finding(Level.NOTE, "It can be tried only once the database answers and has its tables.")
