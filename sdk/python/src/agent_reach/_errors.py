from collections.abc import Mapping, Sequence
from typing import Any, Self

from ._types import Candidate, FieldProblem, Question, Receipt


class ReachError(Exception):
    """The base of the SDK's errors. Branch on the class or on `reason`, never on the message."""

    def __init__(self, reason: str, message: str, request_id: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.request_id = request_id

    @classmethod
    def _unpickle(cls, *args: object) -> Self:
        return cls.__new__(cls, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        # Process pools and task queues pickle errors, and the default would call __init__ with the message alone.
        return self._unpickle, self.args, self.__dict__


class RefusedError(ReachError):
    """The request was turned down, and started nothing."""

    def __init__(
        self,
        reason: str,
        message: str,
        *,
        candidates: Sequence[Candidate] = (),
        fields: Sequence[FieldProblem] = (),
        retry_after_ms: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(reason, message)
        self.candidates = list(candidates)
        """For `ambiguous`, the capabilities that the intent may mean, best first."""
        self.fields = list(fields)
        """What is wrong with each param or key."""
        self.retry_after_ms = retry_after_ms
        """How long to wait before sending it again, if Reach says."""
        self.metadata = dict(metadata or {})
        """Further facts, such as `approval_id`, `connect_url` or `resets_at`."""


class UnreachableError(ReachError):
    """Reach gave no answer. From `invoke` or `dispatch`, it means that the call was never sent."""

    def __init__(self, message: str) -> None:
        super().__init__("unreachable", message)


class AcceptanceUnknownError(ReachError):
    """The call may have been accepted. Send it again with the same `request_id`; it will not run twice."""

    def __init__(self, request_id: str, last: Exception) -> None:
        advice = f"The call may have been accepted; to find out, send it again with the request id {request_id}"
        super().__init__("acceptance_unknown", f"{advice}. The last try ended with: {last}", request_id)


class CallFailedError(ReachError):
    """The call ended as `failed`, `cancelled` or `unknown`. `receipt.may_have_run` says if it may have run."""

    def __init__(self, receipt: Receipt) -> None:
        error = receipt.error
        why = f": {error.message}" if error and error.message else ""
        message = f"The call to {receipt.tool_id} ended as {receipt.status}{why}"
        super().__init__((error and error.reason) or receipt.status, message, receipt.request_id)
        self.receipt = receipt


class WaitEndedError(ReachError):
    """The wait has ended, but the call goes on. Collect the result with `client.wait(error.receipt)`."""

    def __init__(self, receipt: Receipt) -> None:
        state = f"The call to {receipt.tool_id} is still {receipt.status}"
        if receipt.status == "queued" and receipt.approval_id and receipt.progress:
            state = f"The call to {receipt.tool_id} is still waiting for the approval {receipt.approval_id}"
        advice = f"collect it later by its request id {receipt.request_id}"
        super().__init__("wait_ended", f"{state}; {advice}", receipt.request_id)
        self.receipt = receipt


class InputRequiredError(WaitEndedError):
    """The call waits for an answer to its question. Give it with `client.answer`, and then use `client.wait`."""

    def __init__(self, receipt: Receipt, question: Question) -> None:
        message = f"The call to {receipt.tool_id} asks: {question.message}"
        ReachError.__init__(self, "input_required", message, receipt.request_id)
        self.receipt = receipt
        self.question = question


class GapError(ReachError):
    """Some of the items after the cursor are no longer kept."""

    def __init__(self, cursor: str) -> None:
        lost = f"Some items after the cursor {cursor} are no longer kept"
        super().__init__("gap", f"{lost}; pass on_gap to go on from the oldest one")
        self.cursor = cursor


class HandlerError(Exception):
    """Raise it in a handler to fail the call with a reason that the caller's program can read.

    With `retryable`, Reach tries again, but only if the offer is idempotent.
    """

    def __init__(self, message: str, *, reason: str = "handler_error", retryable: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.retryable = retryable
