from collections.abc import Mapping
from typing import Any, Unpack

from . import _calls, _erasure, _feeds, _requests, _rpc
from ._arguments import CallRequest, ErasureTarget, NewSnapshot, ResultWait, RouteRequest, Wait
from ._calls import CallRef
from ._choose import send_choosing_async
from ._client_base import ClientBase, HandleBase
from ._connection import Connection
from ._engine import relay
from ._feeds import AsyncFeed, OnGap
from ._provider.provider import AsyncProvider
from ._questions import answering_async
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


class AsyncCallHandle(HandleBase):
    """The asyncio version of `CallHandle`."""

    async def wait(self, **limit: Unpack[ResultWait]) -> Receipt:
        """Waits for the result, even while Reach is down, and raises an error unless the call succeeds.

        By default it waits for as long as the `timeout` that was given to `dispatch`.
        """
        connection, wait = self._connection, {"on_question": self._on_question, **limit}
        return await answering_async(
            connection, wait, lambda: relay(_calls.wait_for(connection, self.receipt, limit, self._wait_ms))
        )

    async def cancel(self) -> CancelResult:
        """Ends a queued call, or asks a running one to stop. It undoes nothing, and is safe to repeat."""
        return await relay(_calls.cancel(self._connection, self.receipt))


class AsyncContext:
    """The asyncio version of `Context`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def put(self, *, session_id: str, fields: Mapping[str, Any], **more: Unpack[NewSnapshot]) -> Snapshot:
        """Stores a snapshot, which never changes. Give its `context_ref` to a call."""
        return await relay(_requests.put_context(self._connection, session_id, fields, more))

    async def get(self, context_ref: str) -> dict[str, Any]:
        """The fields of one of the agent's own snapshots, including those of the snapshots that it builds on."""
        return await relay(_requests.get_context(self._connection, context_ref))

    async def delete(self, context_ref: str) -> bool:
        """Deletes one of the agent's own snapshots, and returns False if it was already gone.

        Snapshots that build on it keep all of their fields.
        """
        return await relay(_requests.delete_context(self._connection, context_ref=context_ref)) > 0

    async def delete_session(self, session_id: str) -> int:
        """Deletes every snapshot of one of the agent's sessions, and says how many there were."""
        return await relay(_requests.delete_context(self._connection, session_id=session_id))


class AsyncReachClient(ClientBase):
    """The asyncio version of `ReachClient`. Cancelling a task ends its wait, but the call goes on."""

    @property
    def context(self) -> AsyncContext:
        """Stores what the agent knows once, for calls to refer to."""
        return AsyncContext(self._connection)

    async def invoke(self, **request: Unpack[CallRequest]) -> Receipt:
        """Calls a capability and waits. Returns the receipt if the call succeeds, and otherwise raises a ReachError."""
        return await answering_async(
            self._connection, request, lambda: send_choosing_async(_calls.invoke, self._connection, request)
        )

    async def dispatch(self, **request: Unpack[CallRequest]) -> AsyncCallHandle:
        """Returns as soon as Reach has stored the call. The call waits in the queue while its provider is offline."""
        receipt, wait_ms = await send_choosing_async(_calls.dispatch, self._connection, request)
        return AsyncCallHandle(self._connection, receipt, wait_ms, request.get("on_question"))

    async def wait(self, call: CallRef, **limit: Unpack[ResultWait]) -> Receipt:
        """Collects the result of an earlier call, as `invoke` would have returned it."""
        return await answering_async(
            self._connection, limit, lambda: relay(_calls.wait_for(self._connection, call, limit))
        )

    async def get_call(self, call: CallRef, **limit: Unpack[Wait]) -> Receipt:
        """A call's receipt, whatever its status. With a timeout, waits that long for it to end or ask a question."""
        return await relay(_calls.get_call(self._connection, call, limit))

    async def reveal_call(self, call: CallRef | None = None, *, call_id: str | None = None) -> RevealedCall:
        """For admins: a call with the values that the policy masks. Each use is written to the audit."""
        return await relay(_calls.reveal_call(self._connection, call, call_id))

    async def get_signed_receipt(self, call: CallRef) -> str:
        """The receipt of a call that has ended, as a JWS that `verify_receipt` checks offline."""
        return await relay(_calls.get_signed_receipt(self._connection, call))

    async def answer(
        self, call: CallRef, *, question_id: str, action: Action | None = None, content: Mapping[str, Any] | None = None
    ) -> AnswerResult:
        """Answers the question in a call's receipt. Only the first answer counts.

        If you give `content` and no `action`, the action is `accept`.
        """
        return await relay(_calls.answer(self._connection, call, question_id, action, content))

    async def cancel(self, call: CallRef) -> CancelResult:
        """Ends a queued call, or asks a running one to stop. It undoes nothing, and is safe to repeat."""
        return await relay(_calls.cancel(self._connection, call))

    async def route(self, **request: Unpack[RouteRequest]) -> RouteResult:
        """Says which capability a request would reach, and runs nothing."""
        return await relay(_requests.route(self._connection, request))

    async def feedback(self, *, intent: str, capability: str) -> ProposalId:
        """Proposes an intent as an example of a capability, and gives the proposal's id, which has a `status`."""
        return await relay(_requests.feedback(self._connection, intent, capability))

    async def capabilities(self, *, domain: str | None = None, name_contains: str | None = None) -> list[Capability]:
        """Every capability that the agent may call or provide."""
        return await relay(_requests.capabilities(self._connection, domain, name_contains))

    async def publish(
        self,
        *,
        capability: str,
        type: str,
        data: object = None,
        event_id: str | None = None,
        subject: str | None = None,
    ) -> Published:
        """Publishes an event under a capability that the agent provides. A repeated `event_id` is stored only once."""
        return await relay(_requests.publish(self._connection, capability, type, data, event_id, subject))

    async def erase(self, *, confirm: bool = False, **target: Unpack[ErasureTarget]) -> Erasure:
        """For admins: says what Reach stores about a subject, a session, an agent or a text.

        With `confirm=True` it also erases those records. If it is interrupted, call it again.
        """
        return await relay(_erasure.erase(self._connection, target, confirm))

    async def rpc(self, method: str, /, **fields: object) -> Any:
        """Calls a method of the API's AdminService or ChannelService, and returns its response message.

        Give the fields as they are written in JSON. The request is never resent, so after an UnreachableError it may
        or may not have been done.

        >>> await client.rpc("AdminService/DecideApproval", id=receipt.approval_id, grant=True)
        """
        return await relay(_rpc.rpc(self._connection, method, fields))

    def subscribe(self, capability: str, *, cursor: str | None = None, on_gap: OnGap = None) -> AsyncFeed[Event]:
        """The events of a capability: from now, after `cursor`, or with "0" from the oldest that is kept."""
        return AsyncFeed(_feeds.events(self._connection, capability, cursor), on_gap)

    def watch_receipts(
        self, *, cursor: str | None = None, on_gap: OnGap = None, whole_tenant: bool = False
    ) -> AsyncFeed[Receipt]:
        """The receipts of the agent's calls, as they end."""
        return AsyncFeed(_feeds.receipts(self._connection, whole_tenant, cursor), on_gap)

    def provider(self, *, version: str | None = None, concurrency: int = 32, **form: object) -> AsyncProvider:
        """Makes a provider. `form` takes the other keys of an agent's declaration, such as `heartbeat_ttl`."""
        return AsyncProvider(self._connection, concurrency, {"version": version, **form})
