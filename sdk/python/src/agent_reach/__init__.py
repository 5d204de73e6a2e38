"""Call and provide capabilities on an Agent-Reach network."""

from ._async_client import AsyncCallHandle, AsyncReachClient
from ._caller_statement import VerifiedCaller, verify_caller_statement
from ._client import CallHandle, ReachClient
from ._errors import (
    AcceptanceUnknownError,
    CallFailedError,
    GapError,
    HandlerError,
    ReachError,
    RefusedError,
    UnreachableError,
    WaitEndedError,
)
from ._feeds import AsyncFeed, Feed
from ._provider.check import CheckAnswer, IncomingCheck
from ._provider.incoming import IncomingCall
from ._provider.provider import AsyncProvider, Provider
from ._types import (
    CallError,
    CallStatus,
    CancelResult,
    Candidate,
    Capability,
    Effect,
    Event,
    FieldProblem,
    Offer,
    Progress,
    Published,
    Receipt,
    RouteResult,
    Snapshot,
)

__all__ = [
    "AcceptanceUnknownError",
    "AsyncCallHandle",
    "AsyncFeed",
    "AsyncProvider",
    "AsyncReachClient",
    "CallError",
    "CallFailedError",
    "CallHandle",
    "CallStatus",
    "CancelResult",
    "Candidate",
    "Capability",
    "CheckAnswer",
    "Effect",
    "Event",
    "Feed",
    "FieldProblem",
    "GapError",
    "HandlerError",
    "IncomingCall",
    "IncomingCheck",
    "Offer",
    "Progress",
    "Provider",
    "Published",
    "ReachClient",
    "ReachError",
    "Receipt",
    "RefusedError",
    "RouteResult",
    "Snapshot",
    "UnreachableError",
    "VerifiedCaller",
    "WaitEndedError",
    "verify_caller_statement",
]
