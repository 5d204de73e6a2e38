from collections.abc import Mapping
from typing import Any, Unpack

from . import _calls, _erasure, _feeds, _requests, _rpc
from ._arguments import CallRequest, ErasureTarget, NewSnapshot, ResultWait, RouteRequest, Wait
from ._calls import CallRef
from ._choose import send_choosing
from ._client_base import ClientBase, HandleBase
from ._connection import Connection
from ._engine import block
from ._feeds import Feed, OnGap
from ._provider.provider import Provider
from ._questions import answering
from ._types import (
    Action,
    AnswerResult,
    CancelResult,
    Capability,
    Erasure,
    Event,
    ProposalId,
    Published,
    Receipt,
    RevealedCall,
    RouteResult,
    Snapshot,
)


class CallHandle(HandleBase):
    """An accepted call."""

    def wait(self, **limit: Unpack[ResultWait]) -> Receipt:
        """Waits for the result, even while Reach is down, and raises an error unless the call succeeds.

        By default it waits for as long as the `timeout` that was given to `dispatch`.
        """
        connection, wait = self._connection, {"on_question": self._on_question, **limit}
        return answering(
            connection, wait, lambda: block(_calls.wait_for(connection, self.receipt, limit, self._wait_ms))
        )

    def cancel(self) -> CancelResult:
        """Ends a queued call, or asks a running one to stop. It undoes nothing, and is safe to repeat."""
        return block(_calls.cancel(self._connection, self.receipt))


class Context:
    """Snapshots that a call refers to by `context_ref` instead of carrying a copy."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def put(self, *, session_id: str, fields: Mapping[str, Any], **more: Unpack[NewSnapshot]) -> Snapshot:
        """Stores a snapshot, which never changes. Give its `context_ref` to a call."""
        return block(_requests.put_context(self._connection, session_id, fields, more))

    def get(self, context_ref: str) -> dict[str, Any]:
        """The fields of one of the agent's own snapshots, including those of the snapshots that it builds on."""
        return block(_requests.get_context(self._connection, context_ref))

    def delete(self, context_ref: str) -> bool:
        """Deletes one of the agent's own snapshots, and returns False if it was already gone.

        Snapshots that build on it keep all of their fields.
        """
        return block(_requests.delete_context(self._connection, context_ref=context_ref)) > 0

    def delete_session(self, session_id: str) -> int:
        """Deletes every snapshot of one of the agent's sessions, and says how many there were."""
        return block(_requests.delete_context(self._connection, session_id=session_id))


class ReachClient(ClientBase):
    """The client through which an agent uses Reach. Threads may share one.

    >>> ReachClient().invoke(intent="where is my parcel", params={"waybill_id": "WB20240001"}).content
    """

    @property
    def context(self) -> Context:
        """Stores what the agent knows once, for calls to refer to."""
        return Context(self._connection)

    def invoke(self, **request: Unpack[CallRequest]) -> Receipt:
        """Calls a capability and waits. Returns the receipt if the call succeeds, and otherwise raises a ReachError."""
        return answering(self._connection, request, lambda: send_choosing(_calls.invoke, self._connection, request))

    def dispatch(self, **request: Unpack[CallRequest]) -> CallHandle:
        """Returns as soon as Reach has stored the call. The call waits in the queue while its provider is offline."""
        receipt, wait_ms = send_choosing(_calls.dispatch, self._connection, request)
        return CallHandle(self._connection, receipt, wait_ms, request.get("on_question"))

    def wait(self, call: CallRef, **limit: Unpack[ResultWait]) -> Receipt:
        """Collects the result of an earlier call, as `invoke` would have returned it."""
        return answering(self._connection, limit, lambda: block(_calls.wait_for(self._connection, call, limit)))

    def get_call(self, call: CallRef, **limit: Unpack[Wait]) -> Receipt:
        """A call's receipt, whatever its status. With a timeout, waits that long for it to end or ask a question."""
        return block(_calls.get_call(self._connection, call, limit))

    def reveal_call(self, call: CallRef | None = None, *, call_id: str | None = None) -> RevealedCall:
        """For admins: a call with the values that the policy masks. Each use is written to the audit."""
        return block(_calls.reveal_call(self._connection, call, call_id))

    def get_signed_receipt(self, call: CallRef) -> str:
        """The receipt of a call that has ended, as a JWS that `verify_receipt` checks offline."""
        return block(_calls.get_signed_receipt(self._connection, call))

    def answer(
        self, call: CallRef, *, question_id: str, action: Action | None = None, content: Mapping[str, Any] | None = None
    ) -> AnswerResult:
        """Answers the question in a call's receipt. Only the first answer counts.

        If you give `content` and no `action`, the action is `accept`.
        """
        return block(_calls.answer(self._connection, call, question_id, action, content))

    def cancel(self, call: CallRef) -> CancelResult:
        """Ends a queued call, or asks a running one to stop. It undoes nothing, and is safe to repeat."""
        return block(_calls.cancel(self._connection, call))

    def route(self, **request: Unpack[RouteRequest]) -> RouteResult:
        """Says which capability a request would reach, and runs nothing."""
        return block(_requests.route(self._connection, request))

    def feedback(self, *, intent: str, capability: str) -> ProposalId:
        """Proposes an intent as an example of a capability, and gives the proposal's id, which has a `status`."""
        return block(_requests.feedback(self._connection, intent, capability))

    def capabilities(self, *, domain: str | None = None, name_contains: str | None = None) -> list[Capability]:
        """Every capability that the agent may call or provide."""
        return block(_requests.capabilities(self._connection, domain, name_contains))

    def publish(
        self,
        *,
        capability: str,
        type: str,
        data: object = None,
        event_id: str | None = None,
        subject: str | None = None,
    ) -> Published:
        """Publishes an event under a capability that the agent provides. A repeated `event_id` is stored only once."""
        return block(_requests.publish(self._connection, capability, type, data, event_id, subject))

    def erase(self, *, confirm: bool = False, **target: Unpack[ErasureTarget]) -> Erasure:
        """For admins: says what Reach stores about a subject, a session, an agent or a text.

        With `confirm=True` it also erases those records. If it is interrupted, call it again.
        """
        return block(_erasure.erase(self._connection, target, confirm))

    def rpc(self, method: str, /, **fields: object) -> Any:
        """Calls a method of the API's AdminService or ChannelService, and returns its response message.

        Give the fields as they are written in JSON. The request is never resent, so after an UnreachableError it may
        or may not have been done.

        >>> client.rpc("AdminService/DecideApproval", id=receipt.approval_id, grant=True)
        """
        return block(_rpc.rpc(self._connection, method, fields))

    def subscribe(self, capability: str, *, cursor: str | None = None, on_gap: OnGap = None) -> Feed[Event]:
        """The events of a capability: from now, after `cursor`, or with "0" from the oldest that is kept."""
        return Feed(_feeds.events(self._connection, capability, cursor), on_gap)

    def watch_receipts(
        self, *, cursor: str | None = None, on_gap: OnGap = None, whole_tenant: bool = False
    ) -> Feed[Receipt]:
        """The receipts of the agent's calls, as they end."""
        return Feed(_feeds.receipts(self._connection, whole_tenant, cursor), on_gap)

    def provider(self, *, version: str | None = None, concurrency: int = 32, **form: object) -> Provider:
        """Makes a provider. `form` takes the other keys of an agent's declaration, such as `heartbeat_ttl`."""
        return Provider(self._connection, concurrency, {"version": version, **form})
