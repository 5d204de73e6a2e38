"""Confirming a call that Reach would not choose by itself.

`choose` is the user's code, and may wait for a person or a model, so it runs in the caller's thread or task.
"""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ._arguments import CallRequest, invalid
from ._connection import Connection
from ._engine import block, relay
from ._errors import RefusedError
from ._types import Candidate

T = TypeVar("T")
Send = Callable[[Connection, CallRequest], Coroutine[Any, Any, T]]


def send_choosing(send: Send[T], connection: Connection, request: CallRequest) -> T:
    choose = request.get("choose")
    if inspect.iscoroutinefunction(choose):
        raise invalid("choose", "An async choose needs AsyncReachClient")
    try:
        return block(send(connection, request))
    except RefusedError as refusal:
        if choose is None or not _offers_choice(refusal):
            raise
        confirmed = _confirmed(request, refusal, choose(list(refusal.candidates)))
    return block(send(connection, confirmed))


async def send_choosing_async(send: Send[T], connection: Connection, request: CallRequest) -> T:
    choose = request.get("choose")
    try:
        return await relay(send(connection, request))
    except RefusedError as refusal:
        if choose is None or not _offers_choice(refusal):
            raise
        choice = choose(list(refusal.candidates))
        confirmed = _confirmed(request, refusal, await choice if inspect.isawaitable(choice) else choice)
    return await relay(send(connection, confirmed))


def _offers_choice(refusal: RefusedError) -> bool:
    return refusal.reason == "ambiguous" and bool(refusal.candidates)


def _confirmed(request: CallRequest, refusal: RefusedError, choice: object) -> CallRequest:
    """The same request under the same id, with the chosen capability."""
    if choice is None:
        raise refusal
    names = [candidate.capability for candidate in refusal.candidates]
    name = choice.capability if isinstance(choice, Candidate) else choice
    # A model may answer with a name that it was not offered.
    if not isinstance(name, str) or name not in names:
        error = invalid("choose", f"choose must return one of the candidates ({', '.join(names)}) or None, not {name}")
        error.request_id = refusal.request_id
        raise error
    return {**request, "request_id": refusal.request_id, "capability": name}
