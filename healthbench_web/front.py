"""The process that talks to clients, so that a slow one holds no thread.

It takes a request in whole before Django sees it, and takes the reply from Django as fast as that comes.
"""

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError
from django.conf import settings
from django.template.loader import render_to_string
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from healthbench_web.middleware import POLICY
from reviews.core import disk

logger = logging.getLogger(__name__)

MAX_BODY = 5 * 2**30
# A client that neither sends nor takes a byte for this long is given up.
STALL_SECONDS = 60.0
# Up to this size a body stays in memory, and so needs no room on the disk.
SMALL = 2**20
PIECE = 2**16
# These speak of one connection, not of the message that crosses it.
HOP_BY_HOP = {"connection", "expect", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"}

TOO_LARGE = f"This is larger than {MAX_BODY // 2**30} GB, and nothing was kept. Send it in smaller files."
STALLED = "The upload stopped arriving, and nothing was kept. Check your connection, then send it again."
NO_REPLY = "The server's process ended before it replied, and what you asked for may not have been saved. Try again."


def _is_our_fault(record: logging.LogRecord) -> bool:
    """What is not HTTP gets a 400. A network scanner sends much of that, which would bury the site's own errors."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


logger.addFilter(_is_our_fault)


class Spool:
    """Bytes that wait their turn. Its file has no name, so a killed server leaves nothing behind."""

    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(SMALL, dir=str(settings.DATA_DIR))  # noqa: SIM115 - see close()
        self.size = self.taken = 0

    def add(self, piece: bytes) -> None:
        self.file.seek(0, os.SEEK_END)
        self.size += self.file.write(piece)

    def take(self) -> bytes:
        self.file.seek(self.taken)
        piece = self.file.read(PIECE)
        self.taken += len(piece)
        return piece

    async def pieces(self) -> AsyncIterator[bytes]:
        while piece := self.take():
            yield piece

    def close(self) -> None:
        self.file.close()


class Front:
    def __init__(self, port_for: Callable[[str, int], int]) -> None:
        """`port_for` takes a request's path and its body's size, and says which of Django's ports is to answer."""
        self.port_for = port_for
        self.bodies: set[Spool] = set()

    async def runner(self) -> web.AppRunner:
        app = web.Application()
        app.cleanup_ctx.append(self._connected)
        app.router.add_route("*", "/{path:(?s:.*)}", self.answer)
        # At shutdown aiohttp waits twice for this many seconds, which must end before gunicorn's wait does.
        return web.AppRunner(app, logger=logger, auto_decompress=False, access_log=None, shutdown_timeout=4)

    async def _connected(self, _app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            # Sooner than gunicorn does, so that no request is sent down a connection that is closing.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=15),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["Accept", "Accept-Encoding", "Content-Type", "User-Agent"],
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        ) as self.django:
            yield

    async def answer(self, request: web.Request) -> web.StreamResponse:
        try:
            with self._body() as body:
                await self._receive(request, body)
                reply = await self._pass_on(request, body)
        except web.HTTPRequestEntityTooLarge:
            return _refusal(request, 413, TOO_LARGE)
        except aiohttp.ClientError:
            return _refusal(request, 502, NO_REPLY)
        except (TimeoutError, ConnectionError):
            return _refusal(request, 408, STALLED)
        except (OSError, disk.DiskFull) as error:
            if not disk.is_full_error(error):
                raise
            await _discard_rest(request)
            return _refusal(request, 507, disk.NO_ROOM)
        async with reply:
            return await _relay(request, reply)

    @contextmanager
    def _body(self) -> Iterator[Spool]:
        with closing(Spool()) as body:
            self.bodies.add(body)
            try:
                yield body
            finally:
                self.bodies.remove(body)

    async def _receive(self, request: web.Request, body: Spool) -> None:
        self._admit(body, request.content_length or 0)
        while piece := await asyncio.wait_for(request.content.readany(), STALL_SECONDS):
            self._admit(body, len(piece))
            body.add(piece)

    def _admit(self, body: Spool, more: int) -> None:
        if body.size + more > MAX_BODY:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY, body.size + more)
        if body.size + more > SMALL:
            # Django will make its own copy of each body, before ours is let go.
            disk.check_room(2 * more + sum(other.size for other in self.bodies))

    async def _pass_on(self, request: web.Request, body: Spool) -> aiohttp.ClientResponse:
        port = self.port_for(request.path, body.size)
        headers = _end_to_end(request.headers)
        if body.size:
            headers["Content-Length"] = str(body.size)
        url = URL(f"http://127.0.0.1:{port}{request.rel_url.raw_path_qs}", encoded=True)
        data = body.pieces() if body.size else None
        return await self.django.request(request.method, url, headers=headers, data=data, allow_redirects=False)


async def _relay(request: web.Request, reply: aiohttp.ClientResponse) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, headers=_end_to_end(reply.headers))
    if request.version < aiohttp.HttpVersion11:  # it has no other way to end a reply of unknown length
        response.force_close()
    try:
        await response.prepare(request)
        with closing(Spool()) as backlog:
            while piece := backlog.take() or await reply.content.readany():
                sending = asyncio.create_task(_send(response, piece))
                await asyncio.sleep(0)
                # While the client is behind. With no room on the disk, Django must wait for it after all.
                while not sending.done() and (backlog.size < SMALL or disk.spare() > 0):
                    if not (ahead := await reply.content.readany()):
                        break
                    backlog.add(ahead)
                if not await sending:
                    raise ConnectionResetError
    except (aiohttp.ClientError, OSError):
        # Cut off, or a part of a file would pass for the whole.
        if request.transport:
            request.transport.abort()
    return response


async def _send(response: web.StreamResponse, piece: bytes) -> bool:
    """Whether the client took it."""
    try:
        async with asyncio.timeout(STALL_SECONDS):
            await response.write(piece)
    except OSError:
        return False
    return True


async def _discard_rest(request: web.Request) -> None:
    """A browser shows no reply that comes before it has sent everything."""
    with suppress(OSError):
        while await asyncio.wait_for(request.content.readany(), STALL_SECONDS):
            pass


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP)


def _refusal(request: web.Request, status: int, message: str) -> web.Response:
    headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store"}
    if "text/html" not in request.headers.get("Accept", ""):
        return web.json_response({"detail": message}, status=status, headers=headers)
    page = render_to_string("error.html", {"message": message})
    return web.Response(text=page, content_type="text/html", status=status, headers=headers)
