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
    """A new physician of a project, who has gone to grade."""

    def make(project, **options):
        email = clinic.new_email()
        page = sign_in(clinic.link(project, email), **options)
        if page.url != clinic.url(project):
            page.goto(clinic.url(project))
        return Screen(clinic, project, email, page)

    return make


@pytest.fixture
def screen(arrive):
    return arrive("blind").ready()
