"""What the SDK returns."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

CallStatus = Literal["queued", "running", "success", "failed", "cancelled", "unknown"]

Effect = Literal["read", "write", "destructive"]
"""What a call does: it only reads, it changes something, or it destroys something."""


@dataclass(frozen=True)
class CallError:
    reason: str
    message: str


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float | None


@dataclass(frozen=True)
class Question:
    """What a provider asks its caller. With neither `schema` nor `url`, the answer is a yes or a no."""

    id: str
    message: str
    schema: dict[str, Any] | None
    """JSON Schema of the answer's content."""
    url: str
    """A page for a person to visit. Show them the address, and open it only if they ask."""
    name: str
    """What the provider calls it; may be empty."""
    expires_at: datetime | None
    """If there is no answer by then, the provider gets `cancel`."""


Action = Literal["accept", "decline", "cancel"]
"""`cancel` means that no choice was made, which is also what a provider gets when nobody answers in time."""


@dataclass(frozen=True)
class Answer:
    action: Action
    content: dict[str, Any] | None = None
    """Set when a question with a schema is accepted."""

    def __bool__(self) -> bool:
        """True only for `accept`, so that `if call.ask(...)` never takes a no for a yes."""
        return self.action == "accept"


@dataclass(frozen=True)
class MaskedValues:
    kind: str
    """The name of a detector or of a pattern, or `field`."""
    count: int


@dataclass(frozen=True)
class Receipt:
    """A call's stored status and result."""

    request_id: str
    """The caller's name for the call."""
    call_id: str
    """Reach's name for the call, which stays the same in every attempt."""
    tool_id: str
    """The capability that was chosen."""
    status: CallStatus
    """`unknown` means that the call may or may not have had its effect."""
    elapsed_ms: int
    content: Any
    content_json: str
    """The content exactly as the provider wrote it; empty when there is none."""
    unused_params: list[str]
    """Params that the schema does not list, and that were not delivered."""
    inferred_params: list[str]
    """Required params of a read that the caller left out, and that were taken from the intent."""
    chosen_by: str
    """Why the intent could run this capability, such as `example` or `learned`. Empty for a call by name."""
    assistant: str
    """The assistant's model, when it chose the capability or filled in params."""
    may_have_run: bool
    """If this is False on a call that has ended, no provider got the call. If it is True on a `failed` call, the
    provider may have done part of the work."""
    error: CallError | None
    progress: Progress | None
    caller: str
    provider: str
    attempts: int
    trace_id: str
    session_id: str
    parent_call_id: str
    cost: Decimal
    accepted_at: datetime | None
    payload_erased: bool
    """True once the content has been erased, by an admin or by retention."""
    cursor: str = ""
    """Where to resume, for a receipt that came from a feed."""
    version: str = ""
    """The version of the offer that got the last attempt."""
    response_headers: dict[str, str] = field(default_factory=dict)
    """The headers of an HTTP tool's reply that are about paging or rate limits, or that its declaration names."""
    masked: list[MaskedValues] = field(default_factory=list, kw_only=True)
    """What the policy's masks replaced with placeholders for this reader."""
    question: Question | None = None
    """Set while the call waits for its caller's answer."""
    approval_id: str = ""
    """The approval that the call waits for, or had. Empty if it needed none."""

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


@dataclass(frozen=True)
class RevealedCall:
    """A call with the values that the policy masks. `writeOnly` fields stay hidden."""

    receipt: Receipt
    intent: str
    params: dict[str, Any]


@dataclass(frozen=True)
class AnswerResult:
    applied: bool
    """False when that question was not open, as after an earlier answer."""
    receipt: Receipt


@dataclass(frozen=True)
class CancelResult:
    outcome: Literal["stopped", "acknowledged", "already_finished"]
    """`acknowledged` means that the call could not be interrupted, but will not be tried again."""
    receipt: Receipt


@dataclass(frozen=True)
class Candidate:
    capability: str
    confidence: float
    description: str
    effect: Effect
    input_schema: dict[str, Any] | None
    online: bool
    fits: bool | None
    """Whether the request's params fit; None when it gave none."""


@dataclass(frozen=True)
class RouteResult:
    decision: Literal["matched", "ambiguous", "no_match"]
    matcher: str
    candidates: list[Candidate]
    """Best first."""
    chosen_by: str
    """When an intent is `matched`, why it could run the capability. The values are those of a receipt."""
    reason: str
    """For `ambiguous`, why nothing would run."""


@dataclass(frozen=True)
class FieldProblem:
    field: str
    message: str
    suggestion: str = ""
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class Offer:
    agent: str
    version: str
    input_schema: dict[str, Any] | None
    output_schema: dict[str, Any] | None
    idempotent: bool
    timeout_ms: int
    cost_per_call: Decimal
    requires_ticket: bool
    accepts_intent: bool
    online: bool
    has_check: bool = False
    weight: float | None = None


@dataclass(frozen=True)
class Capability:
    name: str
    title: str
    description: str
    effect: Effect
    effect_inferred: bool
    domain: str
    tags: list[str]
    example_queries: list[str]
    written_examples: list[str]
    owner: str
    online: bool
    failing: bool
    offers: list[Offer]


class ProposalId(str):
    """A proposal's id. Its `status` is `open`, or `accepted` or `rejected` if the same proposal was decided before."""

    status: str


@dataclass(frozen=True)
class Event:
    event_id: str
    capability: str
    type: str
    data: Any
    data_json: str
    publisher: str
    published_at: datetime | None
    cursor: str


@dataclass(frozen=True)
class Published:
    event_id: str
    cursor: str


@dataclass(frozen=True)
class Snapshot:
    context_ref: str
    expires_at: datetime | None


@dataclass(frozen=True)
class ErasureCall:
    call_id: str
    caller: str
    capability: str


@dataclass(frozen=True)
class Erasure:
    erasure_id: str
    """The erasure's id in the audit. It is empty for a preview."""
    counts: dict[str, int]
    """By kind of record, such as `calls`, `refusals` and `open_calls`."""
    calls: list[ErasureCall]
    """The first 100 of the calls."""
    open_calls: list[ErasureCall]
    """The first 1,000 of the calls that were skipped because they are queued or running."""
