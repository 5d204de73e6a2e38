from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ._connection import Connection


@dataclass
class _Parent:
    connection: Connection
    call_id: str | None


_handling: ContextVar[_Parent | None] = ContextVar("agent_reach.parent", default=None)


@contextmanager
def as_parent(connection: Connection, call_id: str) -> Iterator[None]:
    """Calls that are made within it name this call as their parent."""
    parent = _Parent(connection, call_id)
    before = _handling.set(parent)
    try:
        yield
    finally:
        # Work that outlives the handler, such as a task it made, must not name the ended call as its parent.
        parent.call_id = None
        _handling.reset(before)


def parent_call_id(connection: Connection) -> str | None:
    """The call being handled, if this connection's agent is the one that holds it."""
    parent = _handling.get()
    return parent.call_id if parent and parent.connection.transport.token == connection.transport.token else None
