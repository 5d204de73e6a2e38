"""Call and provide capabilities on an Agent-Reach network."""

from ._async_client import AsyncCallHandle, AsyncReachClient
from ._caller_statement import VerifiedCaller, verify_caller_statement
from ._client import CallHandle, ReachClient
from ._errors import (
    AcceptanceUnknownError,
    CallFailedError,
    GapError,
    HandlerError,
    InputRequiredError,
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
    Answer,
    AnswerResult,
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
    ProposalId,
    Published,
    Question,
    Receipt,
    RouteResult,
    Snapshot,
)

__all__ = [
    "AcceptanceUnknownError",
    "Answer",
    "AnswerResult",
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
    "InputRequiredError",
    "Offer",
    "Progress",
    "Provider",
    "ProposalId",
    "Published",
    "Question",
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
