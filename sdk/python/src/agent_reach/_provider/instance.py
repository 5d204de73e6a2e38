import asyncio
from collections import OrderedDict
from contextlib import aclosing
from uuid import uuid4

from .._connection import Connection, log
from .._failure import Failure, retry_delay
from .._gen import callback_pb2 as pb
from .._gen.services import CallbackService
from .attempt import RunningAttempt
from .check import answer_check
from .handler import Handler
from .lease import Lease
from .results import Result, report

# A copy of an attempt may still be on its way after Reach has its result.
_REMEMBERED = 20_000


class Instance:
    """Serves a declaration: registers, takes calls, runs each attempt once and delivers its result."""

    def __init__(
        self,
        connection: Connection,
        declaration: str,
        handlers: dict[str, Handler],
        concurrency: int,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        # Reach resends unfinished attempts to this id. Only this object remembers which of them already ran, so each
        # instance needs a new id.
        self.id = str(uuid4())
        self._connection = connection
        self._handlers = handlers
        self._loop = loop
        self._concurrency = concurrency
        # The server also limits concurrency, but it does not count work that goes on past its deadline.
        self._slots = asyncio.Semaphore(concurrency)
        self._lease = Lease(connection, self.id, declaration)
        self._running: dict[tuple[str, int], RunningAttempt] = {}
        self._acknowledged: OrderedDict[tuple[str, int], None] = OrderedDict()
        # The greatest call_id that has been forgotten. The ids grow with time, so later calls are still covered.
        self._forgotten_up_to = ""
        self._checks: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._opened = asyncio.Event()
        self._starting: asyncio.Task[None] | None = None
        self._receiving: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    async def start(self) -> None:
        self._starting = asyncio.create_task(self._start())
        await asyncio.wait([self._starting])
        if not self._starting.cancelled():
            self._starting.result()

    async def close(self, grace: float) -> None:
        self._closing = self._closing or asyncio.create_task(self._drain(grace))
        await asyncio.shield(self._closing)

    async def _start(self) -> None:
        await self._lease.start()
        self._receiving = asyncio.create_task(self._receive())
        await self._opened.wait()

    async def _receive(self) -> None:
        request = pb.ReceiveRequest(instance_id=self.id, concurrency=self._concurrency)
        failures = 0
        while not self._closing:
            try:
                async with aclosing(self._connection.transport.stream(CallbackService.Receive, request)) as stream:
                    async for message in stream:
                        failures = 0
                        self._opened.set()
                        if message.HasField("attempt"):
                            self._accept(message.attempt)
                        elif message.HasField("check"):
                            self._check(message.check)
                        elif message.cancel:
                            self._cancel(message.cancel)
            except Failure as failure:
                if failure.error.reason == "not_found":
                    await self._lease.renew()
                elif failures == 1:
                    log.warning("%s; the provider will keep trying to receive calls", failure.error)
            if not self._closing:
                await asyncio.sleep(retry_delay(failures))
            failures += 1

    def _cancel(self, call_id: str) -> None:
        for running in self._running.values():
            if running.attempt.call_id == call_id:
                running.stop("cancelled")

    def _accept(self, attempt: pb.Attempt) -> None:
        key = (attempt.call_id, attempt.number)
        if attempt.cancelled:
            self._cancel(attempt.call_id)
        if key in self._running or key in self._acknowledged:
            return
        running = self._running[key] = RunningAttempt(self._connection, attempt)
        if self._closing:
            running.stop("shutdown")
        task = asyncio.create_task(self._serve(key, running))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, key: tuple[str, int], running: RunningAttempt) -> None:
        result = await running.run(self._handlers[running.attempt.capability], self._slots, self._loop)
        await report(self._connection, *key, result)
        del self._running[key]
        self._remember(key)

    def _remember(self, key: tuple[str, int]) -> None:
        self._acknowledged[key] = None
        if len(self._acknowledged) > _REMEMBERED:
            (call_id, _), _ = self._acknowledged.popitem(last=False)
            self._forgotten_up_to = max(self._forgotten_up_to, call_id)

    def _check(self, check: pb.Check) -> None:
        """An attempt that is still here needs no answer: its result is on its way."""
        key = (check.call_id, check.attempt)
        if key in self._running or key in self._checks:
            return
        handler = self._handlers.get(check.capability)
        if check.own_attempt and key not in self._acknowledged and check.call_id > self._forgotten_up_to:
            # The attempt never arrived. It is remembered, so that it does not run if it arrives later.
            self._remember(key)
            answering = report(self._connection, *key, Result(outcome=pb.OUTCOME_NEVER_RAN))
        elif check.declared and handler and handler.check:
            answering = answer_check(self._connection, handler, check, self._loop)
        else:
            return
        self._checks[key] = asyncio.create_task(answering)
        self._checks[key].add_done_callback(lambda _: self._checks.pop(key))

    async def _drain(self, grace: float) -> None:
        if self._starting:
            self._starting.cancel()
        for running in self._running.values():
            if not running.started:
                running.stop("shutdown")
        await self._lease.end()
        if self._receiving:
            # Attempts that were already on their way are handed back, rather than left to time out as `unknown`.
            await asyncio.wait([self._receiving], timeout=1)
        await self._idle(grace)
        for running in self._running.values():
            running.abandon("shutdown")
        await self._idle(3)
        if self._tasks:
            log.warning("The provider closed before it could send the results of %d calls", len(self._tasks))
        for task in (self._receiving, *self._tasks, *self._checks.values()):
            if task:
                task.cancel()

    async def _idle(self, limit: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=limit)
