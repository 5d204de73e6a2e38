import asyncio
import math
from collections.abc import Coroutine
from typing import Any

from .._connection import Connection, log
from .._decode import spell
from .._errors import ReachError
from .._gen import callback_pb2 as pb
from .._gen.invoke_pb2 import AnswerAction
from .._gen.services import CallbackService
from .._parent_call import as_parent
from .._tracing import handler_span
from .._transport import ANSWER_TIMEOUT
from .._types import Answer
from .._values import decode
from .handler import Handler
from .incoming import STOPS, IncomingCall, Stop
from .results import Result, ended, fit, report, within_limit
from .work import Work

# The longest that Reach holds one request for an answer.
_ASK_WAIT = 20.0


class RunningAttempt:
    """One attempt in this process: its deadline, its progress and its outcome."""

    def __init__(self, connection: Connection, attempt: pb.Attempt) -> None:
        self.attempt = attempt
        self._connection = connection
        self._engine = asyncio.get_running_loop()
        self._call = IncomingCall(
            attempt, lambda *step: self._engine.call_soon_threadsafe(self._on_progress, *step), self._ask
        )
        self._questions = 0
        self._turn = asyncio.Lock()
        self._asking: asyncio.Task[pb.AskResponse] | None = None
        self._work: Work | None = None
        self._slot: asyncio.Task[Any] | None = None
        self._over = False
        self._reports: set[asyncio.Task[None]] = set()
        self._unsent: pb.ProgressRequest | None = None
        self._sending = False
        self._deadline = self._engine.call_later(attempt.remaining_ms / 1000, self.abandon, "timeout")
        if attempt.cancelled:
            self.stop("cancelled")
        elif attempt.remaining_ms == 0:
            self.stop("timeout")

    @property
    def started(self) -> bool:
        return self._work is not None

    def stop(self, stop: Stop) -> None:
        if self._call.stop_reason or self._over:
            return
        self._call.stop_reason = stop
        self._call.stopped.set()
        if self._asking:
            self._asking.cancel()
        if self._work:
            self._work.interrupt()
        elif self._slot:
            self._slot.cancel()

    def abandon(self, stop: Stop) -> None:
        """Tells Reach at once that the outcome is unknown. If the work ends later, its real outcome is sent too."""
        self.stop(stop)
        if self.started and not self._over:
            result = ended(pb.OUTCOME_UNKNOWN, stop, STOPS[stop])
            self._send(report(self._connection, self.attempt.call_id, self.attempt.number, result))

    async def run(self, handler: Handler, slots: asyncio.Semaphore, loop: asyncio.AbstractEventLoop) -> Result:
        slot = self._slot = asyncio.create_task(slots.acquire())
        try:
            if not self._call.stop_reason:
                await asyncio.wait([slot])
            if stop := self._call.stop_reason:
                if stop == "cancelled":
                    return ended(pb.OUTCOME_CANCELLED, stop, STOPS[stop])
                return ended(pb.OUTCOME_NOT_STARTED, stop, STOPS[stop], retryable=True)
            self._work = Work(handler, self._call, loop)
            return within_limit(await self._traced(self._work), self.attempt.max_result_bytes)
        finally:
            self._over = True
            self._deadline.cancel()
            for task in self._reports:
                task.cancel()
            if not slot.cancel() and not slot.cancelled():
                slots.release()

    async def _traced(self, work: Work) -> Result:
        attempt = self.attempt
        attributes = {
            "request_id": attempt.request_id,
            "reach.call_id": attempt.call_id,
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": attempt.capability,
            "gen_ai.tool.call.id": attempt.call_id,
        }
        with (
            handler_span(
                f"reach.handle {attempt.capability}", attributes, attempt.traceparent, attempt.tracestate
            ) as fail,
            as_parent(self._connection, attempt.call_id),
        ):
            result = await work.run()
            if result.outcome != pb.OUTCOME_SUCCESS:
                fail(result.error.reason)
            return result

    def _send(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._reports.add(task)
        task.add_done_callback(self._reports.discard)

    def _renew_deadline(self) -> None:
        self._deadline.cancel()
        if not self._asking and not self._over:
            self._deadline = self._engine.call_later(self.attempt.timeout_ms / 1000, self.abandon, "timeout")

    async def _ask(self, request: pb.AskRequest) -> Answer:
        """A call has one question at a time, so those that are asked together take turns."""
        async with self._turn:
            self._call.raise_if_stopped()
            self._questions += 1
            request.call_id, request.attempt, request.number = (
                self.attempt.call_id,
                self.attempt.number,
                self._questions,
            )
            asking = self._asking = asyncio.create_task(self._await_answer(request))
            self._deadline.cancel()
            try:
                await asyncio.wait([asking])
            finally:
                asking.cancel()
                self._asking = None
                self._renew_deadline()
            self._call.raise_if_stopped()
            state = asking.result()
            if state.cancel_requested or not state.running:
                self.stop("cancelled" if state.cancel_requested else "timeout")
            self._call.raise_if_stopped()
            return Answer(spell(AnswerAction, state.action), decode(state.content_json))

    async def _await_answer(self, request: pb.AskRequest) -> pb.AskResponse:
        """Asks until there is an answer or the attempt has stopped. An outage of Reach only delays it."""
        connection, limit = self._connection, _ASK_WAIT + ANSWER_TIMEOUT
        while True:
            try:
                state = await connection.send(
                    lambda: connection.transport.unary(CallbackService.Ask, request, limit), retry_for=math.inf
                )
                if state.action or state.cancel_requested or not state.running:
                    return state
            except ReachError as error:
                if error.reason != "rate_limited":
                    raise
            # A server that is shutting down answers at once.
            await asyncio.sleep(0.25)

    def _on_progress(self, message: str, fraction: float | None) -> None:
        """One report is on its way at a time, and the latest replaces any that waits."""
        progress = {"message": fit(message, 2048), "fraction": fraction}
        self._unsent = pb.ProgressRequest(call_id=self.attempt.call_id, attempt=self.attempt.number, progress=progress)
        if not self._sending and not self._over:
            self._sending = True
            self._send(self._send_progress())

    async def _send_progress(self) -> None:
        while (request := self._unsent) is not None:
            self._unsent = None
            try:
                answer = await self._connection.call(CallbackService.Progress, request)
            except ReachError as error:
                log.warning("The progress of call %s was not stored: %s", request.call_id, error)
                continue
            if answer.cancel_requested:
                self.stop("cancelled")
            if answer.running:
                self._renew_deadline()
            else:
                self.stop("timeout")
            # A handler that reports on every row must not turn that into a write for each.
            await asyncio.sleep(0.1)
        self._sending = False
