import re
import threading
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal

from .._errors import ReachError
from .._gen.callback_pb2 import Attempt
from .._values import decode

Stop = Literal["cancelled", "timeout", "shutdown"]

STOPS: dict[Stop, str] = {
    "cancelled": "The caller cancelled the call",
    "timeout": "The provider did not finish by the deadline",
    "shutdown": "The provider shut down before it finished",
}


class IncomingCall:
    """The call being handled. A handler gets it by having a parameter of this type."""

    def __init__(self, attempt: Attempt, report: Callable[[str, float | None], object]) -> None:
        self.params: dict[str, Any] = decode(attempt.params_json) or {}
        self.params_json = attempt.params_json
        self.intent = attempt.intent
        self.context: dict[str, Any] = decode(attempt.context_json) or {}
        """The fields that the caller shares and `context_fields` lists."""
        self.call_id = attempt.call_id
        self.request_id = attempt.request_id
        self.attempt = attempt.number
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

    def raise_if_stopped(self) -> None:
        """Confirms the stop. A handler that returns instead has its result stored."""
        if self.stop_reason:
            raise ReachError(self.stop_reason, STOPS[self.stop_reason])

    def progress(self, message: str, fraction: float | None = None) -> None:
        """Tells the caller how far the work is, and moves the deadline on. It returns at once."""
        self._report(str(message), None if fraction is None else max(0.0, min(1.0, float(fraction))))

    def set_cost(self, cost: Decimal | str) -> None:
        """Charges less than the declared cost."""
        self.cost = read_cost(cost)


def read_cost(cost: Decimal | str) -> str:
    text = format(cost, "f") if isinstance(cost, Decimal) else str(cost)
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text):
        raise ValueError(f'A cost is a decimal such as "0.004", not {text}')
    return text
