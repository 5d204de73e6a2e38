"""Runs a handler outside the SDK's I/O thread. A function gets its own thread, and coroutines share an event loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from .._connection import log
from .._errors import HandlerError
from .._gen import callback_pb2 as pb
from .handler import Handler, describe
from .incoming import STOPS, IncomingCall
from .results import Result, ended


class Work:
    """One run of a handler. All of the user's code, validators included, runs within it."""

    def __init__(self, handler: Handler, call: IncomingCall, loop: asyncio.AbstractEventLoop) -> None:
        self._handler = handler
        self._call = call
        self._loop = loop
        self._task: asyncio.Task[Any] | None = None
        self._result: Future[Result] = Future()
        self._result.set_running_or_notify_cancel()

    async def run(self) -> Result:
        try:
            if self._handler.is_async:
                self._loop.call_soon_threadsafe(self._begin)
            else:
                run = contextvars.copy_context().run
                threading.Thread(target=run, args=[self._begin], name=self._handler.name, daemon=True).start()
        except RuntimeError as error:  # The loop is closed, or the process can have no more threads.
            return ended(pb.OUTCOME_NOT_STARTED, "shutdown", str(error), retryable=True)
        return await asyncio.wrap_future(self._result)

    def interrupt(self) -> None:
        """Cancels a coroutine. A thread cannot be cancelled, so its handler has to check `call.stopped`."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())

    def _begin(self) -> None:
        try:
            arguments = self._handler.arguments(self._call)
        except Exception as error:
            self._result.set_result(ended(pb.OUTCOME_NOT_STARTED, "invalid_params", describe(error)))
            return
        try:
            returned = self._handler.function(**arguments)
            if inspect.iscoroutine(returned):
                self._loop.call_soon_threadsafe(self._await, returned)
                return
        except BaseException as error:
            self._result.set_result(self._failure(error))
        else:
            self._result.set_result(self._success(returned))

    def _await(self, coroutine: Any) -> None:
        self._task = self._loop.create_task(coroutine)
        self._task.add_done_callback(lambda task: self._result.set_result(self._outcome(task.result)))
        if self._call.stop_reason:
            self._task.cancel()

    def _outcome(self, result: Callable[[], object]) -> Result:
        try:
            returned = result()
        except BaseException as error:
            return self._failure(error)
        return self._success(returned)

    def _success(self, returned: object) -> Result:
        return succeeded(self._handler, returned, self._call.cost)

    def _failure(self, error: BaseException) -> Result:
        # A task that something else cancelled, as the end of asyncio.run does, was cut off halfway.
        stop = self._call.stop_reason or ("shutdown" if isinstance(error, asyncio.CancelledError) else None)
        if stop:
            return ended(pb.OUTCOME_CANCELLED if stop == "cancelled" else pb.OUTCOME_UNKNOWN, stop, STOPS[stop])
        if isinstance(error, HandlerError):
            return ended(pb.OUTCOME_FAILED, str(error.reason), str(error), retryable=bool(error.retryable))
        log.warning("%s failed on call %s", self._handler.name, self._call.call_id, exc_info=error)
        return ended(pb.OUTCOME_FAILED, "handler_error", describe(error))


def succeeded(handler: Handler, returned: object, cost: str) -> Result:
    try:
        return Result(outcome=pb.OUTCOME_SUCCESS, content_json=handler.content_json(returned), cost=cost)
    except Exception as error:
        message = f"The handler finished, but its result cannot be sent: {describe(error)}"
        return ended(pb.OUTCOME_FAILED, "invalid_result", message, cost=cost)
