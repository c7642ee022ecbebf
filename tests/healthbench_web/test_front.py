"""The front process, with a loopback server in Django's place."""

import asyncio
import gzip
import io
import random
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer
from django.http import HttpResponse

from healthbench_web import front, server
from reviews.core import disk

# More than the buffers of two loopback connections hold.
LARGE = random.Random(0).randbytes(2**20) * 40


@asynccontextmanager
async def served():
    seen = SimpleNamespace(requests=[], has_sent_all=asyncio.Event())

    async def answer(request):
        seen.requests.append((request.raw_path, dict(request.headers), await request.read()))
        if request.method == "POST":
            headers = [
                ("Set-Cookie", "a=1"),
                ("Set-Cookie", "b=2"),
                ("Location", "/next"),
                ("Content-Encoding", "gzip"),
            ]
            return web.Response(status=302, headers=headers, body=gzip.compress(b"moved"))
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(LARGE)
        if request.path == "/broken":
            request.transport.abort()
        seen.has_sent_all.set()
        return response

    django = web.Application(client_max_size=0)
    django.router.add_route("*", "/{path:(?s:.*)}", answer)
    async with LoopbackServer(django) as behind, asyncio.timeout(60):
        runner = await front.Front(lambda *_: behind.port).runner()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        seen.port = runner.addresses[0][1]
        async with aiohttp.ClientSession(f"http://127.0.0.1:{seen.port}") as seen.client:
            yield seen
        await runner.cleanup()


def with_site(check):
    async def run():
        async with served() as site:
            await check(site)

    asyncio.run(run())


def test_a_request_and_its_reply_cross_unchanged_and_leave_no_cookie_for_the_next():
    async def check(site):
        for body in (LARGE[:5_000_000], b"small"):
            reply = await site.client.post("/a%2Fb/?q=%26", data=body, headers={"Host": "x"}, allow_redirects=False)
            assert (reply.status, await reply.read()) == (302, b"moved")
            assert reply.headers.getall("Set-Cookie") == ["a=1", "b=2"]
            path, headers, received = site.requests.pop()
            assert (path, headers["Host"], received == body) == ("/a%2Fb/?q=%26", "x", True)
            assert "Cookie" not in headers

    with_site(check)


@pytest.mark.parametrize(("length", "status"), [(100, b"408"), (front.MAX_BODY + 1, b"413")])
def test_an_upload_that_stalls_or_is_too_large_never_reaches_django(monkeypatch, length, status):
    async def check(site):
        reader, writer = await asyncio.open_connection("127.0.0.1", site.port)
        writer.write(f"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\npart".encode())
        assert (await reader.readline()).split()[1] == status
        assert site.requests == []
        writer.close()

    monkeypatch.setattr(front, "STALL_SECONDS", 0.05)
    with_site(check)


def test_django_ends_a_download_that_its_client_has_not_read():
    async def check(site):
        reply = await site.client.get("/")
        await site.has_sent_all.wait()
        assert await reply.read() == LARGE

    with_site(check)


def test_a_download_that_breaks_off_does_not_pass_for_whole():
    async def check(site):
        reply = await site.client.get("/broken")
        with pytest.raises(aiohttp.ClientError):
            await reply.read()

    with_site(check)


def test_with_no_room_an_upload_is_refused_and_saves_and_downloads_go_on(monkeypatch):
    async def check(site):
        page = await site.client.post("/", data=LARGE[:1_048_577], headers={"Accept": "text/html"})
        assert (page.status, "disk has no room" in await page.text()) == (507, True)
        script = await site.client.post("/", data=LARGE[:1_048_577])
        assert await script.json() == {"detail": disk.NO_ROOM}
        assert site.requests == []
        assert (await site.client.post("/", data=b"a save", allow_redirects=False)).status == 302
        assert await (await site.client.get("/")).read() == LARGE

    monkeypatch.setattr(disk, "spare", lambda: -1)
    with_site(check)


def test_an_old_client_sees_its_reply_end_and_what_is_not_http_is_refused_without_a_log_line(caplog):
    async def exchange(site, request):
        reader, writer = await asyncio.open_connection("127.0.0.1", site.port)
        writer.write(request)
        reply = await reader.read()
        writer.close()
        return reply

    async def check(site):
        assert (await exchange(site, b"GET /a%0Ab HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")).endswith(LARGE)
        assert (await exchange(site, b"GET /a b HTTP/1.1\r\n\r\n")).startswith(b"HTTP/1.0 400")
        assert caplog.records == []

    with_site(check)


@pytest.mark.django_db
@pytest.mark.parametrize(("method", "content"), [("POST", b"Unauthorized"), ("HEAD", b"")])
def test_a_refusal_waits_for_the_whole_request_and_a_head_gets_no_body(method, content):
    application = server.behind_front(lambda *_: HttpResponse("Unauthorized", status=401))
    body = io.BytesIO(LARGE[:200_000])
    assert b"".join(application({"REQUEST_METHOD": method, "wsgi.input": body}, None)) == content
    assert body.read() == b""
