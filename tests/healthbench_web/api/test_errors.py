"""The errors that the OpenAPI document lists are those that the routes give."""

import asyncio
import re
from pathlib import Path
from unittest.mock import Mock

import aiohttp
from aiohttp import web
from django.db import OperationalError
from django.test import Client

from healthbench_web import front
from healthbench_web.api import errors
from reviews.core import disk
from reviews.people import tokens
from tests.support.model_server import Raw
from tests.support.rows import answered, verdicts

GRADER = {"grader": "g", "model": "m"}
# For each route, the faults that a researcher's request can have: the status, and a query, a body or an address.
FAULTS = {
    "post /imports": [(400, "published=absent"), (422, "replace=x")],
    "post /imports/{import_id}/undo": [(400, "/imports/FIRST/undo"), (404, "/imports/0/undo")],
    "post /set-aside": [(400, {"study": "absent"}), (422, {"typo": 1})],
    "post /jobs/grade": [(400, {"grader": "absent"}), (403, GRADER), (422, {})],
    "post /jobs/improve": [(400, {"grader": "absent"}), (403, GRADER), (422, {})],
    "post /jobs/respond": [(400, {"run": "r", "dataset": "absent"}), (422, {})],
    "get /jobs": [(422, "limit=0")],
    "get /jobs/{job_id}": [(404, "/jobs/0")],
    "post /jobs/{job_id}/{action}": [(400, "/jobs/JOB/pause?cap=1"), (404, "/jobs/0/pause"), (422, "/jobs/JOB/stop")],
    "get /labels": [(400, "run=absent"), (422, "limit=0")],
    "get /verdicts": [(400, "grader=absent"), (422, "limit=0")],
    "get /scores": [(400, "run=absent")],
    "get /compare": [(400, "run=absent&against=absent"), (422, "")],
    "get /improvements/{job_id}": [(404, "/improvements/0")],
    "get /agreement": [(400, "typo=1")],
}
# The front process gives these before Django sees the route.
FROM_THE_FRONT = {"get": {502}, "post": {408, 413, 502}}


def send(client, method, path, given=""):
    if isinstance(given, dict):
        return client.post(f"/api/v1{path}", given, "application/json")
    path, given = (given, "") if given.startswith("/") else (re.sub(r"{\w+}", "0", path), given)
    if method == "get":
        return client.get(f"/api/v1{path}?{given}")
    return client.post(f"/api/v1{path}", given, "application/x-www-form-urlencoded")


def test_each_route_lists_the_errors_that_it_gives_and_their_shapes(project, join, load, monkeypatch):
    load([answered(1)], "--run", "run")
    load(verdicts(1, True), "--grader", "g")
    ids = {"FIRST": project.imports.earliest("pk").pk, "JOB": project.jobs.create(kind="grade", title="Grade").pk}
    secret = tokens.issue(join("researcher", "researcher").member, "notebook")
    researcher = Client(headers={"Authorization": f"Bearer {secret}"})
    for address, operations in Client().get("/api/v1/openapi.json").json()["paths"].items():
        path = address.removeprefix("/api/v1")
        for method, operation in operations.items():
            replies = {401: send(Client(), method, path)}
            for status, given in FAULTS.get(f"{method} {path}", []):
                given = re.sub("FIRST|JOB", lambda name: str(ids[name[0]]), given) if isinstance(given, str) else given
                replies[status] = send(researcher, method, path, given)
            for status, failure in {503: OperationalError, 507: disk.DiskFull}.items():
                with monkeypatch.context() as patch:
                    patch.setattr(tokens, "holder", Mock(side_effect=failure))
                    replies[status] = send(researcher, method, path)

            listed = {int(status): reply for status, reply in operation["responses"].items() if int(status) >= 400}
            assert listed.keys() == replies.keys() | FROM_THE_FRONT[method], path
            for status, reply in replies.items():
                assert (reply.status_code, listed[status]["description"]) == (status, errors.MEANINGS[status]), path
                shape = listed[status]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
                getattr(errors, shape).model_validate(reply.json())


def test_the_front_gives_its_errors_in_the_same_shape(model_server, monkeypatch):
    async def stalling():
        yield b"{"
        await asyncio.sleep(60)

    async def replies():
        runner = await front.Front(lambda path, size: model_server.server_port).runner()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        found = {}
        async with aiohttp.ClientSession(f"http://127.0.0.1:{runner.addresses[0][1]}") as client:
            for body in b"{}", b"{ }", stalling():
                async with client.post("/api/v1/jobs/grade", data=body) as reply:
                    found[reply.status] = errors.Error.model_validate(await reply.json())
        await runner.cleanup()
        return found

    model_server.answer = lambda received: Raw(None)
    monkeypatch.setattr(front, "MAX_BODY", 2)
    monkeypatch.setattr(front, "STALL_SECONDS", 0.1)
    assert asyncio.run(replies()).keys() == FROM_THE_FRONT["post"]


def test_the_manual_gives_the_same_meanings():
    manual = (Path(__file__).parents[3] / "docs/api.md").read_text()
    assert {int(status): text for status, text in re.findall(r"^\| (\d+) \| (.+) \|$", manual, re.M)} == errors.MEANINGS
