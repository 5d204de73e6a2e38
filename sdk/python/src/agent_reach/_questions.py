"""Answering a call's questions.

`on_question` is the user's code, and may wait for a person or a model, so it runs in the caller's thread or task.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from . import _calls
from ._arguments import OnQuestion, Wait, invalid
from ._connection import Connection
from ._engine import block, relay
from ._errors import InputRequiredError, ReachError
from ._types import Answer, Receipt


def answering(connection: Connection, arguments: Any, first: Callable[[], Receipt]) -> Receipt:
    """Waits for a call's result, and passes each question that the call asks to the `on_question` in `arguments`."""
    on_question = _on_question(arguments)
    if inspect.iscoroutinefunction(on_question):
        raise invalid("on_question", "An async on_question needs AsyncReachClient")
    reply: tuple[InputRequiredError, object] | None = None
    while True:
        try:
            return block(_go_on(connection, arguments, *reply)) if reply else first()
        except InputRequiredError as asked:
            given = on_question and on_question(asked.question)
            if given is None:
                raise
            reply = asked, given


async def answering_async(connection: Connection, arguments: Any, first: Callable[[], Awaitable[Receipt]]) -> Receipt:
    on_question = _on_question(arguments)
    reply: tuple[InputRequiredError, object] | None = None
    while True:
        try:
            return await (relay(_go_on(connection, arguments, *reply)) if reply else first())
        except InputRequiredError as asked:
            returned = on_question and on_question(asked.question)
            given = await returned if inspect.isawaitable(returned) else returned
            if given is None:
                raise
            reply = asked, given


def _on_question(arguments: Any) -> OnQuestion | None:
    on_question: OnQuestion | None = arguments.get("on_question")
    if on_question is not None and not callable(on_question):
        raise invalid("on_question", "on_question must be a function")
    return on_question


async def _go_on(connection: Connection, arguments: Any, asked: InputRequiredError, given: object) -> Receipt:
    try:
        if not isinstance(given, Answer):
            raise invalid("on_question", "on_question must return an Answer or None")
        answered = await _calls.answer(connection, asked.receipt, asked.question.id, given.action, given.content)
    except ReachError as error:
        error.request_id = asked.request_id
        raise
    limit = Wait(timeout=arguments.get("timeout"), timeout_ms=arguments.get("timeout_ms"))
    return await _calls.wait_for(connection, answered.receipt, limit)
