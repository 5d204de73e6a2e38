"""How an attempt ended, and getting that to Reach."""

import asyncio
import itertools

from .._connection import Connection, log
from .._failure import Failure, retry_delay
from .._gen import callback_pb2 as pb
from .._gen.services import CallbackService

Result = pb.CompleteRequest


def fit(text: str, length: int) -> str:
    """Cuts a text to the length that the API allows, and replaces what is not UTF-8, such as bytes of a file name."""
    return text[:length].encode(errors="replace").decode()


def ended(outcome: pb.Outcome, reason: str, message: str, *, retryable: bool = False, cost: str = "") -> Result:
    error = {"reason": fit(reason, 128), "message": fit(message, 16_384)}
    return Result(outcome=outcome, error=error, retryable=retryable, cost=cost)


def within_limit(result: Result, limit: int) -> Result:
    size = len(result.content_json.encode())
    if limit == 0 or size <= limit:
        return result
    message = f"The result of {size} bytes is past the limit of {limit}"
    return ended(pb.OUTCOME_FAILED, "too_large", message, cost=result.cost)


async def report(connection: Connection, call_id: str, attempt: int, first: Result) -> None:
    """Sends a result until Reach has it, or has no use for it."""
    result = first
    for failures in itertools.count():
        result.call_id, result.attempt = call_id, attempt
        try:
            answer = await connection.transport.unary(CallbackService.Complete, result, 60)
        except Failure as failure:
            error = failure.error
            malformed = error.reason in ("too_large", "invalid_request")
            if error.reason == "not_found" or (malformed and result is not first):
                log.warning("The result of call %s was dropped: %s", call_id, error)
                return
            if malformed:
                result = ended(pb.OUTCOME_FAILED, "invalid_result", str(error))
            else:
                await asyncio.sleep(retry_delay(failures, error))
        else:
            if answer.HasField("rejection"):
                log.warning("The result of call %s was stored as a failure: %s", call_id, answer.rejection.message)
            return
