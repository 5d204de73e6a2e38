import os

from ._arguments import OnQuestion
from ._connection import Connection
from ._transport import Address, TokenSource
from ._types import Receipt


class ClientBase:
    def __init__(
        self,
        *,
        agent_id: str | None = None,
        token: TokenSource | None = None,
        endpoint: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        tenant: str | None = None,
        retry_for_ms: float = 10_000,
    ) -> None:
        """Makes no connection yet, and needs no closing.

        Args:
            agent_id: Sent with `invoke`, `dispatch` and a provider's registration, and checked against the token.
            token: By default REACH_TOKEN.
            endpoint: A URL or host:port. By default REACH_URL, or else http://127.0.0.1:7400.
            ca_file: The certificates to trust, in PEM. By default REACH_CA_FILE, or else the system's.
            tenant: For the operator: the tenant to act in.
            retry_for_ms: How long to go on resending after a temporary failure.
        """
        self._connection = Connection(Address(endpoint, ca_file), token, agent_id, tenant, retry_for_ms / 1000)


class HandleBase:
    def __init__(
        self, connection: Connection, receipt: Receipt, wait_ms: float | None, on_question: OnQuestion | None = None
    ) -> None:
        self.request_id = receipt.request_id
        self.call_id = receipt.call_id
        self.receipt = receipt
        """The receipt as it was when the call was accepted."""
        self._connection = connection
        self._wait_ms = wait_ms
        self._on_question = on_question
