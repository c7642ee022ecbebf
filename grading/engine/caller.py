"""Keeping many calls in flight: their order, retries, pace and budget. No database here."""

import asyncio
import random
import time
from collections import deque
from contextlib import suppress

from grading.engine import replies
from grading.engine.calls import Call, Result, Spending, Work
from grading.engine.client import NO_CONNECTION, Client
from grading.engine.outcomes import CallFailed, Rejected, Stop, Transient, Unreadable

MAX_TRANSIENT, MAX_UNREADABLE = 8, 5
FIRST_BACKOFF, MAX_BACKOFF = 0.25, 8.0
# Tries at a server that has never answered, before we conclude that its address is wrong.
MAX_UNANSWERED = 4
# Calls in a row that end in a server's error, before we conclude that all will.
MAX_STREAK = 20
CAP_REACHED = "The spending cap is reached. Raise it to go on."


class Pace:
    """How many calls may be in flight. It shrinks by the share that the server turns away, and regrows."""

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self._allowed = float(ceiling)
        self._seen = self._overloads = 0

    @property
    def limit(self) -> int:
        return max(1, min(self.ceiling, int(self._allowed)))

    def record(self, *, is_overload: bool) -> None:
        self._seen += 1
        self._overloads += is_overload
        if self._seen >= max(self.limit // 2, 8):
            served = max(1 - self._overloads / self._seen, 0.4)
            self._allowed = min(self.ceiling, self._allowed * served * 1.1 + 1)
            self._seen = self._overloads = 0


class Caller:
    def __init__(self, work: Work, concurrency: int) -> None:
        self.work = work
        self.clients = {(config.base_url, config.timeout): Client(config) for config in work.configs()}
        self.pace = Pace(concurrency)
        self.ready: deque[Call] = deque()
        self.flying: set[asyncio.Task[None]] = set()
        self.results: list[Result] = []
        self.spending = Spending()
        # Dollars that may be spent beyond what was last handed over, if there is a cap.
        self.budget: float | None = None
        self.stop_cause = ""
        self._reserved = 0.0
        self._replies = self._longest_reply = self._streak = 0
        self._answered: set[str] = set()
        self._halted = asyncio.Event()
        self._wake = asyncio.Event()
        self._wants_more = False
        self._crash: BaseException | None = None

    @property
    def is_idle(self) -> bool:
        return not self.flying and (self._halted.is_set() or not self.ready)

    @property
    def is_hungry(self) -> bool:
        return not self._halted.is_set() and len(self.ready) < self.pace.limit

    def halt(self, cause: str = "") -> None:
        """Start nothing more. Calls in flight are paid for, so they finish; those waiting to retry give up."""
        self.stop_cause = self.stop_cause or cause
        self._halted.set()

    def hand_over(self) -> tuple[list[Result], Spending]:
        results, spending = self.results, self.spending
        self.results, self.spending = [], Spending()
        return results, spending

    async def run(self, seconds: float, *, more_to_come: bool) -> None:
        """Make calls for this long, or until those in hand run low."""
        self._wants_more = more_to_come
        self._wake.clear()
        self._launch()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wake.wait(), seconds)
        if self._crash:
            raise self._crash

    async def close(self) -> None:
        self.halt()
        for task in self.flying:
            task.cancel()
        await asyncio.gather(*self.flying, return_exceptions=True)
        for client in self.clients.values():
            await client.sdk.close()

    def _launch(self) -> None:
        while self.ready and len(self.flying) < self.pace.limit and not self._halted.is_set():
            reserve = self._reserve(self.ready[0])
            if reserve is None:
                if not self.flying:
                    self.halt(CAP_REACHED)
                    self._wake.set()
                return
            task = asyncio.create_task(self._see_through(self.ready.popleft(), reserve))
            self.flying.add(task)
            task.add_done_callback(self._landed)

    def _reserve(self, call: Call) -> float | None:
        """Set aside the most that a call is likely to cost, or return None if the budget cannot bear it."""
        if self.budget is None:
            return 0
        # Until replies show how long they run, start few at a time.
        if len(self.flying) > self._replies:
            return None
        output = min(2 * self._longest_reply or 500, call.config.max_tokens or 2**31)
        reserve = call.config.cost(call.chars / 3, 0, output)
        if self.spending.cost + self._reserved + reserve > self.budget:
            return None
        self._reserved += reserve
        return reserve

    def _landed(self, task: asyncio.Task[None]) -> None:
        self.flying.discard(task)
        if not task.cancelled() and (crash := task.exception()):
            self._crash = crash
            self.halt()
        self._launch()
        if self.is_idle or (self._wants_more and len(self.ready) <= self.pace.limit // 4):
            self._wake.set()

    async def _see_through(self, call: Call, reserve: float) -> None:
        try:
            if result := await self._with_retries(call):
                self.results.append(result)
                self.ready.extendleft(reversed(call.followers))
                call.followers = []
                self._streak = self._streak + 1 if isinstance(result.failure, Transient | Rejected) else 0
                if self._streak >= MAX_STREAK:
                    self.halt(f"{MAX_STREAK} calls in a row failed. {result.failure}")
        except Stop as stop:
            self.halt(str(stop))
        finally:
            self._reserved -= reserve

    async def _with_retries(self, call: Call) -> Result | None:
        """None if the job halted before the call was settled."""
        transient = unreadable = 0
        while not self._halted.is_set():
            result = await self._attempt(call)
            failure = result.failure
            if isinstance(failure, Transient):
                transient += 1
                if transient >= MAX_UNANSWERED and call.config.base_url not in self._answered:
                    raise Stop(f"Cannot reach {call.config.base_url}. {failure.detail}")
                if transient >= MAX_TRANSIENT:
                    return result
                backoff = min(FIRST_BACKOFF * 2 ** (transient - 1), MAX_BACKOFF) * random.uniform(0.5, 1)
                delay = backoff if failure.delay is None else failure.delay + backoff / 4
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._halted.wait(), delay)
            elif isinstance(failure, Unreadable) and unreadable + 1 < MAX_UNREADABLE:
                unreadable += 1
                if self.budget is not None and self.spending.cost + self._reserved > self.budget:
                    raise Stop(CAP_REACHED)
            else:
                return result
        return None

    async def _attempt(self, call: Call) -> Result:
        result, started = Result(call), time.perf_counter()
        try:
            result.body = await self.clients[call.config.base_url, call.config.timeout].complete(call.request)
            result.seconds = time.perf_counter() - started
            settle(self.work, result, self.spending)
        except CallFailed as failure:
            result.failure = failure
        if result.reply:
            self._replies += 1
            self._longest_reply = max(self._longest_reply, result.reply.output_tokens)
        if result.failure is None or result.failure.reason != NO_CONNECTION:
            self._answered.add(call.config.base_url)
        self.pace.record(is_overload=isinstance(result.failure, Transient) and result.failure.is_overload)
        return result


def settle(work: Work, result: Result, spending: Spending) -> None:
    """Charge for a reply's body and read its answer into the result, or raise a `CallFailed`."""
    call, chars = result.call, result.call.chars
    result.reply = replies.parse(result.body, chars)
    spending.add(call.config, result.reply)
    replies.check_prompt_was_read(result.reply, call.request, chars)
    result.value = work.read(call, result.reply)
