"""Answers Reach's question of what became of an attempt."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NotRequired, TypedDict

from .._connection import Connection, log
from .._gen import callback_pb2 as pb
from .._gen.services import CallbackService
from .handler import Handler, describe
from .incoming import read_cost
from .results import Result, ended, report, within_limit
from .work import succeeded

_TIMEOUT = 10


@dataclass(frozen=True)
class IncomingCheck:
    """The attempt that a `check` function is asked about."""

    call_id: str
    attempt: int
    request_id: str
    caller: str
    tenant: str


class CheckAnswer(TypedDict):
    """`never_ran` says that the attempt had no effect, and that you have made sure that it never will."""

    status: Literal["success", "failed", "running", "never_ran", "unknown"]
    content: NotRequired[Any]
    cost: NotRequired[Decimal | str]
    error: NotRequired[dict[str, str]]


async def answer_check(
    connection: Connection, handler: Handler, check: pb.Check, loop: asyncio.AbstractEventLoop
) -> None:
    """Asks the provider's own function, and sends what it finds. An error is no answer, and Reach asks again."""
    try:
        async with asyncio.timeout(_TIMEOUT):
            asked = IncomingCheck(check.call_id, check.attempt, check.request_id, check.caller, check.tenant)
            answer = await _on_thread(lambda: _find(handler, asked, loop))
        if isinstance(answer, pb.CompleteRequest):
            await report(connection, check.call_id, check.attempt, within_limit(answer, check.max_result_bytes))
        elif answer == "running":
            request = pb.ProgressRequest(call_id=check.call_id, attempt=check.attempt)
            await connection.call(CallbackService.Progress, request)
    except Exception as error:
        log.warning("The check of call %s failed: %s", check.call_id, describe(error))


def _find(handler: Handler, asked: IncomingCheck, loop: asyncio.AbstractEventLoop) -> Result | str:
    answer = handler.check(asked) if handler.check else None
    if inspect.iscoroutine(answer):
        answer = asyncio.run_coroutine_threadsafe(asyncio.wait_for(answer, _TIMEOUT), loop).result()
    said: dict[str, Any] = answer if isinstance(answer, dict) else {}
    match said.get("status"):
        case "success":
            return succeeded(handler, said.get("content"), read_cost(said["cost"]) if "cost" in said else "")
        case "failed":
            error = {"reason": "handler_error", "message": "The provider gave no reason", **said.get("error", {})}
            return ended(pb.OUTCOME_FAILED, str(error["reason"]), str(error["message"]))
        case "never_ran":
            return Result(outcome=pb.OUTCOME_NEVER_RAN)
        case "running" | "unknown" as status:
            return str(status)
    raise TypeError("The answer's status must be success, failed, running, never_ran or unknown")


async def _on_thread(work: Callable[[], Result | str]) -> Result | str:
    """A daemon thread, unlike an executor's, does not keep the process alive when the work hangs."""
    future: Future[Result | str] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(RuntimeError(describe(error)))

    threading.Thread(target=run, name="agent-reach-check", daemon=True).start()
    return await asyncio.wrap_future(future)
