"""A simulated physician, who sends the requests that the screen's scripts send and remembers what was saved."""

import asyncio
import random
import re
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import aiohttp

RETRY_SECONDS = 1
# The screen asks every ten seconds whether what it holds may still be shown.
ANSWERS_PER_WATCH = 5


@dataclass
class Tally:
    """Seconds per kind of request, and the requests that failed."""

    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    refused: int = 0
    dropped: int = 0


@dataclass(frozen=True)
class Case:
    assignment: int
    response: int
    items: list[int]
    on_scales: list[int]

    @classmethod
    def parse(cls, html: str) -> "Case":
        items = [int(item) for item in re.findall(r'data-item="(\d+)"', html)]
        on_scales = [int(item) for item in re.findall(r'data-item="(\d+)"[^>]* data-scale>', html)]
        return cls(int(_data(html, "assignment")), int(_data(html, "response-id")), items, on_scales)


def _data(html: str, name: str) -> str:
    return str(re.findall(rf'data-{name}="([^"]*)"', html)[0])


class Visitor:
    """One browser profile."""

    def __init__(self) -> None:
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))

    @property
    def token(self) -> dict[str, str]:
        return {"X-CSRFToken": next((cookie.value for cookie in self.http.cookie_jar if cookie.key == "csrftoken"), "")}

    async def send_form(self, url: str, **fields: str) -> str:
        for method in ("GET", "POST"):
            options: dict[str, Any] = {"data": fields, "headers": self.token} if method == "POST" else {}
            async with self.http.request(method, url, allow_redirects=False, raise_for_status=True, **options) as reply:
                page = await reply.text()
        return page

    async def make_api_token(self, project_url: str) -> str:
        page = await self.send_form(f"{project_url}tokens/", name="benchmark")
        return str(re.findall(r'value="(hbw_[^"]+)"', page)[0])


class Physician(Visitor):
    def __init__(self, review_url: str, seed: int) -> None:
        super().__init__()
        self.url, self.rng, self.tally = review_url, random.Random(seed), Tally()
        self.name, self.member = "", 0
        self.given: dict[int, int] = {}
        # Every answer that the server said it had saved, in order, and the responses it handed over.
        self.saved: list[int] = []
        self.submitted_labels = 0
        self.responses: dict[int, int] = {}

    async def open_screen(self) -> None:
        page = await self._request("page", "")
        self.name, self.member = _data(page, "owner"), int(_data(page, "member"))
        self.case = self._receive(page)
        await self._prefetch()

    async def answer(self) -> None:
        """Answer the next criterion. After the last, submit and move on."""
        item = self.case.items[len(self.given)]
        self.given[item] = int(self.rng.random() < 0.6)
        await self._act("answer", {item: self.given[item]})
        self.saved.append(self.given[item])
        if len(self.saved) % ANSWERS_PER_WATCH == 0:
            await self._request("shown", "shown/", holding=[self.case.assignment, self.ready.assignment])
        if len(self.given) == len(self.case.items):
            await self._submit()

    async def answer_all(self) -> None:
        self.given = {item: self.given.get(item, 1) for item in self.case.items}
        await self._submit()

    async def _submit(self) -> None:
        await self._act("submit", self.given)
        self.submitted_labels += len(self.given)
        self.case, self.given = self.ready, {}
        await self._prefetch()

    async def _prefetch(self) -> None:
        held = [self.case.assignment]
        self.ready = self._receive((await self._request("next", "next/", holding=held, uncounted=held))["html"])

    def _receive(self, html: str) -> Case:
        case = Case.parse(html)
        self.responses[case.assignment] = case.response
        return case

    async def _act(self, kind: str, outcomes: dict[int, int]) -> None:
        answers = [{"item": i, "outcome": o, "reason": "", "note": "", "evidence": ""} for i, o in outcomes.items()]
        name = secrets.token_hex(6)
        action = {"id": name, "assignment": self.case.assignment, "kind": kind, "seconds": 2, "answers": answers}
        results = await self._request(kind, "sync/", actions=[action])
        self.tally.refused += bool(results[name]["error"])

    async def _request(self, kind: str, path: str, **message: Any) -> Any:
        """Like the outbox, send it again until the server answers."""
        while True:
            options: dict[str, Any] = {"headers": self.token | {"Accept": "application/json"}}
            options["json"] = {"member": self.member, **message}
            start = time.perf_counter()
            try:
                async with self.http.post(self.url + path, **options) if path else self.http.get(self.url) as reply:
                    if reply.status == 200:
                        body = await (reply.json() if path else reply.text())
                        self.tally.seconds[kind].append(time.perf_counter() - start)
                        return body
                    if reply.status < 500:
                        raise RuntimeError(f"{kind}: status {reply.status}")
                    self.tally.refused += 1
            except aiohttp.ClientError:
                self.tally.dropped += 1
            await asyncio.sleep(RETRY_SECONDS * self.rng.uniform(0.5, 1.5))
