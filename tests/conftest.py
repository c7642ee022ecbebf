import gc
import io
import json
import os
import shutil
from pathlib import Path

import pytest
from django.core.cache import caches
from django.core.management import call_command
from django.db import connection
from django.test import Client
from hypothesis import settings as hypothesis_settings

from grading.analysis import caching
from grading.models import Job
from healthbench_web.accounts import links
from reviews.models import Import, Project, Role
from reviews.people import members
from tests.support import empty_site, sites
from tests.support.model_server import ModelServer

hypothesis_settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis_settings.load_profile("quick")
# CI has no time to run every test twice. These cover the code that differs by database, and the main paths.
ON_BOTH = (
    "grading/graders/test_jobs.py",
    "grading/housekeeping/test_erasing.py",
    "grading/test_demo.py",
    "healthbench_web/test_backups.py",
    "healthbench_web/test_failures.py",
    "healthbench_web/test_search.py",
    "reviews/core/",
    "reviews/curation/test_search.py",
    "reviews/exchange/importing/",
    "reviews/studies/test_queue.py",
)
# These mostly draw pages, which is quicker on SQLite. All others that use a database run on PostgreSQL.
ON_SQLITE = ("grading/drafting/", "grading/rendering/", "grading/reports/", "healthbench_web/", "test_acceptance.py")
# Fixtures that serve one site to many tests. One worker runs all of those, so that each site is built once.
SHARED_SITES = {"clinic", "hospital", "reader"}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        _choose_passes(item)
        for fixture in SHARED_SITES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(fixture))
    yield
    # The long ones start first, so that the workers end together.
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/end_to_end/", "tests/released/")))


def _choose_passes(item):
    path = item.nodeid.removeprefix("tests/")
    has_fixture = not {"db", "transactional_db", "migrated"}.isdisjoint(item.fixturenames)
    uses_database = has_fixture or item.get_closest_marker("django_db") or path.startswith("end_to_end/")
    if not uses_database or path.startswith(ON_BOTH + ON_SQLITE):
        item.add_marker("without_services")
    if uses_database and (path.startswith(ON_BOTH) or not path.startswith(ON_SQLITE)):
        item.add_marker("with_services")


def pytest_collection_finish():
    """All that has been imported stays to the end, so no search for cycles need look through it."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI sets FAIL_ON_SKIP once every service is up: a test that still skips would never run anywhere."""
    report = yield
    if report.skipped and os.environ.get("FAIL_ON_SKIP") and "acceptance data" not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch):
    """Figures are kept in spite of the transaction that is around each test."""
    caches["figures"].clear()
    monkeypatch.setattr(
        caching, "_may_be_rolled_back", lambda: not all(block._from_testcase for block in connection.atomic_blocks)
    )


@pytest.fixture(autouse=True)
def _no_heartbeat(monkeypatch):
    """A job's heartbeat has a connection of its own, which would wait on the test's open transaction."""
    monkeypatch.setattr(Job, "LEASE_SECONDS", 600)


@pytest.fixture
def acceptance():
    """Public data that is not ours to ship. Point ACCEPTANCE_DATA at it, or keep it beside the checkout."""
    folder = Path(os.environ.get("ACCEPTANCE_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the acceptance data is absent")
    return folder


@pytest.fixture
def project(db):
    return Project.objects.create(slug="p", name="P")


@pytest.fixture
def command(db):
    """Run a command in this process and return its standard output. A refusal raises CommandError."""

    def run(*args):
        out = io.StringIO()
        call_command(*map(str, args), stdout=out, stderr=io.StringIO())
        return out.getvalue()

    return run


@pytest.fixture
def figures(command):
    """The JSON of `agreement` or `scores`."""
    return lambda name, *args, project="p": json.loads(command(name, "--project", project, "--format", "json", *args))


@pytest.fixture
def load(command, tmp_path):
    """Import rows as a JSON Lines file."""

    def run(rows, *args, project="p"):
        path = tmp_path / "rows.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return command("import_data", path, "--project", project, *args)

    return run


@pytest.fixture
def bring(command, tmp_path, project):
    """Import a file with this content, and return the id of its import."""

    def run(content, *args):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        command("import_data", tmp_path / "file", "--project", "p", *args)
        return Import.objects.latest("pk").pk

    return run


@pytest.fixture
def join(project):
    """A signed-in test client, with its membership as `.member`."""

    def make(name, role="physician", to=project):
        client = Client()
        client.member = members.add_member(to, links.account(f"{name}@example.test"), Role(role))
        client.force_login(client.member.user)
        return client

    return make


@pytest.fixture
def admin(join):
    return join("admin", "admin")


@pytest.fixture
def model_server(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture(scope="session")
def migrated():
    """An empty site, for others to start as a copy of."""
    return empty_site.get(os.environ.get("TEST_DATABASE_URL", ""))


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings, migrated):
    """This process's own database starts as such a copy too."""
    test_database = connection.settings_dict["TEST"]
    if connection.vendor == "postgresql":
        test_database["TEMPLATE"] = migrated.database_name
    else:
        shutil.copy(migrated.folder / "data" / "healthbench.sqlite3", test_database["NAME"])


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Or Django would delete SQLite's copy before using it."""
    return connection.vendor == "sqlite"


@pytest.fixture
def site(migrated):
    """A site of its own, in other processes, on the same kind of database as the rest of the tests."""
    with sites.temporary_site(os.environ.get("TEST_DATABASE_URL", ""), like=migrated) as made:
        yield made


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, so a module that uses this cannot use the ORM."""
    from playwright.sync_api import sync_playwright

    if not sites.chromium_path():
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=sites.chromium_path(), args=sites.CHROMIUM_FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def sign_in(browser):
    """Open a sign-in link in a new browser profile, and return the page. A script error fails the test.

    A physician who lands on their home page is taken on to the grading screen.
    """
    contexts, errors = [], []

    def open_link(link, **options):
        contexts.append(browser.new_context(**options))
        contexts[-1].on("weberror", lambda error: errors.append(error.error))
        page = contexts[-1].new_page()
        page.goto(link)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/accounts/" not in url)
        if page.locator("#waiting").count():
            page.goto(f"{page.url}review/")
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert errors == []
