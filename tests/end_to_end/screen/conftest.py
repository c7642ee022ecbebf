import os

import pytest
from playwright.sync_api import expect

from tests.end_to_end.screen.clinic import Clinic, Screen
from tests.support import sites

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def clinic(migrated):
    with sites.temporary_site(os.environ.get("TEST_DATABASE_URL", ""), like=migrated) as site:
        yield Clinic(site)


@pytest.fixture
def arrive(sign_in, clinic):
    """A new physician of a project, on whatever page they land on."""

    def make(project, **options):
        email = clinic.new_email()
        return Screen(clinic, project, email, sign_in(clinic.link(project, email), **options))

    return make


@pytest.fixture
def screen(arrive):
    return arrive("blind").ready()
