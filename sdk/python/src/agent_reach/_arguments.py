"""Checks the keyword arguments of requests and turns them into messages. None means that an argument was left out."""

import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import timedelta
from difflib import get_close_matches
from typing import Any, Literal, TypedDict

from ._contracts import Request
from ._errors import RefusedError
from ._types import Answer, Candidate, FieldProblem, Question
from ._values import encode

Duration = str | timedelta
"""A text such as "500ms", "30s", "10m", "2h" or "1d". A bare number is refused, since its unit would be a guess."""

Choice = Candidate | str | None
Choose = Callable[[list[Candidate]], Choice | Awaitable[Choice]]
"""Gets the candidates, best first, and returns one of them or its name, or None to run none."""

OnQuestion = Callable[[Question], Answer | Awaitable[Answer | None] | None]
"""Returns the answer, or None to leave the question open."""

_DURATION = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
)
_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_LONGEST_WAIT_MS = 2_000_000_000


class Wait(TypedDict, total=False):
    """How long to wait. Give `timeout` or `timeout_ms`. When the wait ends, the call goes on."""

    timeout: Duration | None
    """How long to wait, as a timedelta or a text such as "30s"."""
    timeout_ms: float | None
    """The same, in milliseconds."""


class ResultWait(Wait, total=False):
    on_question: OnQuestion | None
    """Called when the call has a question, after which the wait starts again. Without it, InputRequiredError is
    raised."""


class _Need(TypedDict, total=False):
    intent: str | None
    """What is needed, in Chinese or English. Give this, `capability` or both."""
    capability: str | None
    """The name of the capability. With it, nothing is searched for."""
    params: Mapping[str, Any] | None
    """The input, as the capability's schema describes it."""
    domain: str | None
    """Searches only this domain."""
    tags: Sequence[str] | None
    """Searches only the capabilities that have all of these tags."""


class RouteRequest(_Need, total=False):
    limit: int | None
    """The most candidates to return; 5 by default."""
    as_agent: str | None
    """For admins: answer with the rights of this agent."""


class CallRequest(_Need, ResultWait, total=False):
    choose: Choose | None
    """Called when Reach is unsure, or when the best candidate changes things. Reach runs the candidate that it
    returns, and learns the wording for this agent. If it returns None, the `ambiguous` refusal is raised."""
    payload: Mapping[str, Any] | None
    """Another spelling of `params`."""
    preferred_tool: str | None
    """Another spelling of `capability`."""
    request_id: str | None
    """Sending the same id again gets the first call's receipt and runs nothing. By default the SDK makes one."""
    expires_in: Duration | None
    """How long the whole call may take, its time in the queue included; 24 hours by default."""
    prefer: Literal["latency", "cost"] | None
    """How to choose among offers: by latency and success, which is the default, or by the lowest cost."""
    version: str | None
    """Only an offer of this version may serve the call."""
    agent_id: str | None
    """The agent that you expect to be. Reach refuses the call if the token belongs to another agent."""
    session_id: str | None
    """A name of your own for a conversation. Its calls stay on one version during a rollout."""
    subject: str | None
    """The person or customer whom the call is about, by an id of your own, for `erase`. Child calls inherit it."""
    context_ref: str | None
    """A snapshot from `context.put`. The provider gets the fields that are both shared and declared."""
    ticket: str | None
    """A ticket, or the id of a granted approval. It works once."""
    wait_for_approval: bool | None
    """If the call needs an approval, it stays `queued` until a person decides, and is not refused."""
    callback_url: str | None
    """Gets the receipt as a signed webhook when the call ends. Its host must be among the agent's `hosts`."""
    parent_call_id: str | None
    """Set for you inside a handler."""


class NewSnapshot(TypedDict, total=False):
    share: Sequence[str] | None
    """The fields that providers may read, where `*` matches any text. By default no field is shared."""
    base_ref: str | None
    """A snapshot of the same session to build on."""
    expires_in: Duration | None
    """24 hours by default, and at most 30 days unless the server allows more."""
    subject: str | None
    """Whom it is about, for `erase`. Inside a handler it is the call's subject by default."""


class ErasureTarget(TypedDict, total=False):
    """What to erase. Give exactly one of these."""

    subject: str | None
    """What was sent with this subject."""
    session_id: str | None
    """What belongs to a session of this id, whichever agent's it is."""
    agent: str | None
    """What this agent called, stored, published or proposed."""
    containing: str | None
    """Each record that holds this text."""


def invalid(field: str, message: str, suggestion: str = "") -> RefusedError:
    return RefusedError("invalid_request", message, fields=[FieldProblem(field, message, suggestion)])


# Names that other systems use for a request id. Without this list, `message_id` would get the suggestion `session_id`.
_REQUEST_ID_NAMES = re.compile(r"(message|msg|unique)?id|nonce|(idempoten|(message)?dedup).*")


def read(given: Mapping[str, Any], shape: type) -> dict[str, Any]:
    """Refuses unknown arguments, because ignoring a misspelt `request_id` could make a call run twice."""
    known = list(shape.__annotations__)
    for key in given.keys() - known:
        means_id = "request_id" in known and _REQUEST_ID_NAMES.fullmatch(key.replace("_", "").lower())
        nearest = "request_id" if means_id else "".join(get_close_matches(key, known, 1))
        raise invalid(key, f'Unknown argument "{key}"; the arguments are {", ".join(known)}', nearest)
    values = {key: value for key, value in given.items() if value is not None}
    for spelling, key in (("payload", "params"), ("preferred_tool", "capability")):
        if spelling in values:
            value = values.pop(spelling)
            if values.setdefault(key, value) != value:
                raise invalid(spelling, f"{spelling} is another spelling of {key}; give one of them")
    return values


def take_wait_ms(values: dict[str, Any]) -> float | None:
    timeout, wait_ms = values.pop("timeout", None), values.pop("timeout_ms", None)
    if timeout is not None:
        if wait_ms is not None:
            raise invalid("timeout", "Give timeout or timeout_ms, not both")
        return min(_duration_ms("timeout", timeout), _LONGEST_WAIT_MS)
    if wait_ms is None or (isinstance(wait_ms, int | float) and 0 <= wait_ms <= _LONGEST_WAIT_MS):
        return wait_ms
    raise invalid("timeout_ms", "timeout_ms must be a number from 0 to 2,000,000,000")


def build(kind: type[Request], **values: Any) -> Request:
    """Builds a message from arguments, or raises an error that names the argument at fault."""
    message = kind()
    for name, value in values.items():
        try:
            message.MergeFrom(kind(**_field(name, value)))
        except (TypeError, ValueError, RecursionError) as error:
            raise invalid(name, f"Cannot send {name}: {error}") from error
    return message


def _field(name: str, value: Any) -> dict[str, Any]:
    if name in ("params", "fields", "data", "content", "schema"):
        return {f"{name}_json": encode(value)}
    if value is None:
        return {}
    if name == "expires_in":
        seconds, milliseconds = divmod(_duration_ms(name, value), 1000)
        return {name: {"seconds": seconds, "nanos": milliseconds * 1_000_000}}
    if name == "prefer":
        if value not in ("latency", "cost"):
            raise ValueError('it must be "latency" or "cost"')
        return {name: f"PREFER_{value.upper()}"}
    if name == "action":
        if value not in ("accept", "decline", "cancel"):
            raise ValueError('it must be "accept", "decline" or "cancel"')
        return {name: f"ANSWER_ACTION_{value.upper()}"}
    if name in ("tags", "share") and isinstance(value, str):
        raise TypeError("it must be a list of strings")
    if name in ("request_id", "event_id") and value == "":
        raise ValueError("it is empty")
    return {name: value}


def _duration_ms(name: str, value: object) -> int:
    if isinstance(value, timedelta) and value >= timedelta(0):
        return math.ceil(value / timedelta(milliseconds=1))
    if isinstance(value, str) and (match := _DURATION.fullmatch(value.strip().lower())):
        amount, unit = match.groups()
        return math.ceil(float(amount) * (1 if unit.startswith(("ms", "mil")) else _UNIT_MS[unit[0]]))
    raise invalid(name, f'{name} must be a timedelta, or a duration with its unit such as "30s" or "2h"')
