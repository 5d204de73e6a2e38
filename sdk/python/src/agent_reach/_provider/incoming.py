import asyncio
import re
import threading
from collections.abc import Callable, Coroutine, Mapping
from decimal import Decimal
from typing import Any, Literal, Unpack

from pydantic import BaseModel

from .._arguments import Wait, build, read, take_wait_ms
from .._engine import block, relay
from .._errors import ReachError
from .._gen.callback_pb2 import AskRequest, Attempt
from .._types import Answer
from .._values import decode

Stop = Literal["cancelled", "timeout", "shutdown"]

STOPS: dict[Stop, str] = {
    "cancelled": "The caller cancelled the call",
    "timeout": "The provider did not finish by the deadline",
    "shutdown": "The provider shut down before it finished",
}


class NewQuestion(Wait, total=False):
    """With neither `schema` nor `url`, the answer is a yes or a no. The timeout is 10 minutes by default."""

    schema: type[BaseModel] | Mapping[str, Any] | None
    """The shape of the answer: a pydantic model, JSON Schema, or the shorthand such as `{"reason": "string"}`."""
    url: str | None
    """A page at which a person does what must not pass through the caller, such as signing in."""
    name: str | None
    """What your program calls the question, for a caller's program to recognise it by."""


class IncomingCall:
    """The call being handled. A handler gets it by having a parameter of this type."""

    def __init__(
        self,
        attempt: Attempt,
        report: Callable[[str, float | None], object],
        ask: Callable[[AskRequest], Coroutine[Any, Any, Answer]],
    ) -> None:
        self.params: dict[str, Any] = decode(attempt.params_json) or {}
        self.params_json = attempt.params_json
        self.intent = attempt.intent
        """Empty when the caller only named the capability."""
        self.context: dict[str, Any] = decode(attempt.context_json) or {}
        """The fields that the caller shares and `context_fields` lists."""
        self.call_id = attempt.call_id
        """Reach's name for the call, which stays the same in every attempt."""
        self.request_id = attempt.request_id
        """The caller's name for the call."""
        self.attempt = attempt.number
        """Counts from 1."""
        self.caller = attempt.caller
        self.tenant = attempt.tenant
        self.roles = list(attempt.roles)
        self.session_id = attempt.session_id
        self.caller_statement = attempt.caller_statement
        """Reach's signed statement of the caller, for a service behind this one."""
        self.stopped = threading.Event()
        """Set when the work should stop; `stop_reason` says why."""
        self.stop_reason: Stop | None = None
        self.cost = ""
        self._report = report
        self._ask = ask

    def raise_if_stopped(self) -> None:
        """Raises an error if the call should stop. If the handler returns a result instead, that result is stored."""
        if self.stop_reason:
            raise ReachError(self.stop_reason, STOPS[self.stop_reason])

    def progress(self, message: str, fraction: float | None = None) -> None:
        """Tells the caller how far the work is, and restarts the attempt's timeout. It returns at once."""
        self._report(str(message), None if fraction is None else max(0.0, min(1.0, float(fraction))))

    def ask(self, message: str, **question: Unpack[NewQuestion]) -> Answer:
        """Asks the caller and waits for the answer, with the timeout paused. Raises an error if the call is stopped.

        >>> if call.ask(f"Refund {amount}?").action != "accept": return {"refunded": False}
        """
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            raise RuntimeError("ask() would hold up every other handler; in a coroutine, use await call.ask_async()")
        return block(self._ask(_request(message, question)))

    async def ask_async(self, message: str, **question: Unpack[NewQuestion]) -> Answer:
        """Does what `ask` does, for a handler that is a coroutine."""
        return await relay(self._ask(_request(message, question)))

    def set_cost(self, cost: Decimal | str) -> None:
        """Charges less than the declared cost."""
        self.cost = read_cost(cost)


def _request(message: str, question: NewQuestion) -> AskRequest:
    values = read(question, NewQuestion)
    wait_ms = take_wait_ms(values)
    if isinstance(schema := values.get("schema"), type) and issubclass(schema, BaseModel):
        values["schema"] = schema.model_json_schema()
    return build(AskRequest, message=message, timeout_ms=None if wait_ms is None else round(wait_ms), **values)


def read_cost(cost: Decimal | str) -> str:
    text = format(cost, "f") if isinstance(cost, Decimal) else str(cost)
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text):
        raise ValueError(f'A cost is a decimal such as "0.004", not {text}')
    return text
