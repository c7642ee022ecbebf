"""A loopback model server that costs far less per call than its clients: python -m benchmarks.fast_server PORT DELAY"""

import asyncio
import json
import sys
import time

import uvloop
from aiohttp import web

EXPLANATION = "The response says what the criterion asks for, in its second paragraph, and gives the reason. " * 3
CONTENT = json.dumps({"explanation": EXPLANATION, "criteria_met": True})
MESSAGE: dict[str, object] = {"role": "assistant", "content": CONTENT, "refusal": None, "annotations": []}
REPLY = json.dumps(
    {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": "loopback",
        "choices": [{"index": 0, "finish_reason": "stop", "logprobs": None, "message": MESSAGE}],
        "usage": {"prompt_tokens": -1, "completion_tokens": 80, "prompt_tokens_details": {"cached_tokens": 0}},
    }
).replace("-1", "%d")


def serve(port: int, delay: float) -> None:
    """`/served` gives the number of calls, and the seconds from the first request to the last reply."""
    served = {"calls": 0, "seconds": 0.0}
    first = 0.0

    async def complete(request: web.Request) -> web.Response:
        nonlocal first
        first = first or time.monotonic()
        tokens = len(await request.read()) // 4
        if delay:
            await asyncio.sleep(delay)
        served.update(calls=served["calls"] + 1, seconds=time.monotonic() - first)
        return web.Response(text=REPLY % tokens, content_type="application/json")

    async def report(request: web.Request) -> web.Response:
        return web.json_response(served)

    app = web.Application(client_max_size=50 * 2**20)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/served", report)])
    web.run_app(app, host="127.0.0.1", port=port, backlog=2048, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]))
