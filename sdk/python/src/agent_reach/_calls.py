"""Making calls and waiting for them."""

import asyncio
import math
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any
from uuid import uuid4

from ._arguments import CallRequest, ResultWait, Wait, build, invalid, read, take_wait_ms
from ._connection import Connection
from ._decode import spell, to_receipt
from ._errors import CallFailedError, InputRequiredError, ReachError, WaitEndedError
from ._failure import Failure, unanswered
from ._gen import invoke_pb2 as pb
from ._gen import registry_pb2
from ._gen.services import InvokeService, RegistryService
from ._parent_call import parent_call_id
from ._tracing import client_span
from ._transport import ANSWER_TIMEOUT, Transport
from ._types import Action, AnswerResult, CancelResult, Receipt, RevealedCall
from ._values import decode

CallRef = str | Receipt
"""One of the agent's own calls by its request id, or any call that it may see by its receipt."""

# Long waits are made in parts, each shorter than the idle limit of a usual proxy.
WAIT_PART = 25.0
_OUTAGES = ("unreachable", "overloaded", "store_unavailable", "rate_limited")


def _prepare(connection: Connection, request: CallRequest) -> tuple[dict[str, Any], float | None]:
    """Chooses the request id once, so that every resend is the same call."""
    defaults = {
        "request_id": str(uuid4()),
        "agent_id": connection.agent_id,
        "parent_call_id": parent_call_id(connection),
    }
    values = defaults | read(request, CallRequest)
    values.pop("on_question", None)
    choose = values.pop("choose", None)
    if choose is not None and not callable(choose):
        raise invalid("choose", "choose must be a function")
    return values, take_wait_ms(values)


async def invoke(connection: Connection, request: CallRequest) -> Receipt:
    values, wait_ms = _prepare(connection, request)
    message = build(pb.InvokeRequest, **values)
    request_id, transport = message.request_id, connection.transport
    begun, until = monotonic(), _deadline(wait_ms)

    with client_span("reach.invoke", {"request_id": request_id}) as headers:

        def attempt() -> Awaitable[pb.InvokeResponse]:
            if wait_ms is not None:
                message.timeout_ms = math.ceil(_left(until) * 1000)
            limit = None if wait_ms is None else _left(until) + ANSWER_TIMEOUT
            return _watched(transport, request_id, transport.unary(InvokeService.Invoke, message, limit, headers))

        receipt = to_receipt((await connection.send(attempt, request_id=request_id)).receipt)
        # A replica that is shutting down answers before the wait is over. The call was accepted, so an error from
        # the requests below must not be reported as if the call had been refused.
        with suppress(ReachError):
            if not _needs_caller(receipt) and wait_ms is None:
                found = await connection.call(RegistryService.Get, registry_pb2.GetRequest(name=receipt.tool_id))
                until = begun + max((offer.timeout_ms for offer in found.capability.offers), default=0) / 1000
            receipt = await _follow(connection, receipt, until)
        return _success(receipt)


async def _watched(transport: Transport, request_id: str, send: Awaitable[pb.InvokeResponse]) -> pb.InvokeResponse:
    """Waits for the answer. A dead connection looks like a long wait, so this checks the call on a second one."""
    waiting = asyncio.ensure_future(send)
    try:
        while not (await asyncio.wait([waiting], timeout=WAIT_PART))[0]:
            try:
                found = await transport.unary(InvokeService.GetCall, pb.GetCallRequest(request_id=request_id))
            except Failure as failure:
                if waiting.done():
                    break
                raise unanswered(transport.url, "the connection stopped responding") from TimeoutError(failure)
            if found.receipt.status not in (pb.CALL_STATUS_QUEUED, pb.CALL_STATUS_RUNNING) and not waiting.done():
                # The id may belong to an earlier call with other params. Only sending the request again shows that.
                raise unanswered(transport.url, "the connection stopped responding")
        return waiting.result()
    finally:
        waiting.cancel()


async def dispatch(connection: Connection, request: CallRequest) -> tuple[Receipt, float | None]:
    """Gives the receipt so far, and how long to wait for the call by default."""
    values, wait_ms = _prepare(connection, request)
    message = build(pb.DispatchRequest, **values)
    with client_span("reach.dispatch", {"request_id": message.request_id}) as headers:
        answer = await connection.send(
            lambda: connection.transport.unary(InvokeService.Dispatch, message, headers=headers),
            request_id=message.request_id,
        )
    return to_receipt(answer.receipt), wait_ms


async def get_call(connection: Connection, call: CallRef, wait: Wait) -> Receipt:
    until = _deadline(take_wait_ms(read(wait, Wait)) or 0)
    answer = await connection.call(InvokeService.GetCall, build(pb.GetCallRequest, **_selector(call)))
    return await _follow(connection, to_receipt(answer.receipt), until)


async def reveal_call(connection: Connection, call: CallRef | None, call_id: str | None) -> RevealedCall:
    if (call is None) == (call_id is None):
        raise invalid("call", "Give either the call or its call_id")
    if call is not None:
        call_id = (call if isinstance(call, Receipt) else await get_call(connection, call, {})).call_id
    answer = await connection.call(InvokeService.RevealCall, build(pb.RevealCallRequest, call_id=call_id))
    return RevealedCall(to_receipt(answer.receipt), answer.detail.intent, decode(answer.detail.params_json or "{}"))


async def get_signed_receipt(connection: Connection, call: CallRef) -> str:
    request = build(pb.GetSignedReceiptRequest, **_selector(call))
    return (await connection.call(InvokeService.GetSignedReceipt, request)).signed_receipt


async def wait_for(connection: Connection, call: CallRef, wait: Wait, default_ms: float | None = None) -> Receipt:
    wait_ms = take_wait_ms(read(wait, ResultWait))
    until = _deadline(default_ms if wait_ms is None else wait_ms)
    # The given receipt is read again if it may be out of date: an `unknown` call may have been resolved, and a question
    # may have been answered. With a timeout of zero, nothing below would read it again.
    known = isinstance(call, Receipt) and call.status != "unknown" and not call.question and _left(until) > 0
    receipt = call if isinstance(call, Receipt) and known else await get_call(connection, call, {})
    return _success(await _follow(connection, receipt, until))


async def answer(
    connection: Connection, call: CallRef, question_id: str, action: Action | None, content: Mapping[str, Any] | None
) -> AnswerResult:
    given = {} if content is None else {"content": content}
    message = build(pb.AnswerRequest, **_selector(call), question_id=question_id, action=action, **given)
    answered = await connection.call(InvokeService.Answer, message)
    return AnswerResult(answered.applied, to_receipt(answered.receipt))


async def cancel(connection: Connection, call: CallRef) -> CancelResult:
    answer = await connection.call(InvokeService.Cancel, build(pb.CancelRequest, **_selector(call)))
    return CancelResult(spell(pb.CancelOutcome, answer.outcome), to_receipt(answer.receipt))


async def _follow(connection: Connection, receipt: Receipt, until: float) -> Receipt:
    """The latest receipt once the call has ended or asks a question, or the time is up. An outage only delays it."""

    def attempt() -> Awaitable[pb.GetCallResponse]:
        part = min(WAIT_PART, _left(until))
        request = pb.GetCallRequest(call_id=receipt.call_id, timeout_ms=math.ceil(part * 1000))
        return connection.transport.unary(InvokeService.GetCall, request, part + ANSWER_TIMEOUT)

    while not _needs_caller(receipt) and _left(until) > 0:
        try:
            receipt = to_receipt((await connection.send(attempt, retry_for=_left(until))).receipt)
        except ReachError as error:
            if error.reason not in _OUTAGES:
                error.request_id = receipt.request_id
                raise
        if not _needs_caller(receipt):
            # Keeps a server that answers at once, as one that is shutting down does, from being asked in a tight loop.
            await asyncio.sleep(min(0.25, _left(until)))
    return receipt


def _needs_caller(receipt: Receipt) -> bool:
    return receipt.ended or receipt.question is not None


def _success(receipt: Receipt) -> Receipt:
    if receipt.status == "success":
        return receipt
    if receipt.question:
        raise InputRequiredError(receipt, receipt.question)
    raise CallFailedError(receipt) if receipt.ended else WaitEndedError(receipt)


def _selector(call: CallRef) -> dict[str, str]:
    if isinstance(call, Receipt):
        return {"call_id": call.call_id}
    if isinstance(call, str):
        return {"request_id": call}
    raise invalid("call", "Name the call by its request id or by its receipt")


def _deadline(wait_ms: float | None) -> float:
    return math.inf if wait_ms is None else monotonic() + wait_ms / 1000


def _left(until: float) -> float:
    return max(0, until - monotonic())
