import pytest
from django.core.management import CommandError
from django.urls import get_resolver

from healthbench_web import server
from healthbench_web.management.commands import serve


def test_serving_beyond_loopback_needs_an_https_address(command, monkeypatch):
    monkeypatch.setattr(serve, "_listen", lambda *args: pytest.fail("It tried to listen."))
    with pytest.raises(CommandError, match="set HEALTHBENCH_URL"):
        command("serve", "--host", "0.0.0.0")


def test_only_small_requests_of_the_physicians_screen_reach_its_pool():
    quick = [
        "/projects/p/review/",
        "/projects/p/review/sync/",
        "/projects/p/review/next/",
        "/static/site.css",
        "/health/",
    ]
    slow = ["/projects/p/agreement/", "/projects/p/export/", "/projects/p/review/studies/1/", "/api/v1/jobs", "/none"]
    assert [path for path in quick + slow if server.is_for_screen(path, 100)] == quick
    assert not server.is_for_screen("/projects/p/review/sync/", 50 * 2**20)
    assert server.SCREEN_ROUTES.issubset(get_resolver().reverse_dict)
