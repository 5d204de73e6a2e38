import asyncio
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Self, TypeVar, overload

from .._arguments import invalid
from .._connection import Connection
from .._engine import block, relay, start_loop
from .._errors import RefusedError
from .._values import encode
from .handler import Handler
from .instance import Instance

F = TypeVar("F", bound=Callable[..., Any])

_GRACE_MS = 30_000


class _Declaring:
    def __init__(self, connection: Connection, concurrency: int, form: dict[str, object]) -> None:
        if not isinstance(concurrency, int) or not 1 <= concurrency <= 10_000:
            raise invalid("concurrency", "concurrency must be a whole number from 1 to 10,000")
        self._connection = connection
        self._concurrency = concurrency
        self._form = _given({"agent_id": connection.agent_id, **form})
        self._handlers: dict[str, Handler] = {}
        self._instance: Instance | None = None

    @property
    def instance_id(self) -> str | None:
        """None while it is not serving."""
        return self._instance.id if self._instance else None

    @overload
    def capability(self, function: F, /, **form: object) -> F: ...
    @overload
    def capability(self, name: str | None = None, **form: object) -> Callable[[F], F]: ...
    def capability(self, function: Any = None, /, **form: object) -> Any:  # type: ignore[misc]
        """Declares a function as a capability, and leaves the function as it is.

        Its name, docstring and type hints give the name, description and schemas. It takes the keys of a declaration.
        `check` is a function from an `IncomingCheck` to a `CheckAnswer`, which any instance of the offer may be asked.

        >>> @provider.capability(name="text.shout", idempotent=True)
        ... def shout(text: str) -> str:
        ...     "Write a text in capitals."
        ...     return text.upper()
        """
        if not callable(function):
            return lambda decorated: self.capability(decorated, **{"name": function, **form})
        handler = Handler(function, _given(form))
        if handler.name in self._handlers:
            raise RefusedError("invalid_declaration", f"{handler.name} is declared twice")
        if self._instance:
            raise RefusedError("invalid_declaration", f"Declare {handler.name} before the provider starts")
        self._handlers[handler.name] = handler
        return function

    def _prepare(self, loop: asyncio.AbstractEventLoop) -> Instance:
        if self._instance:
            raise RuntimeError("The provider has already started")
        if not self._handlers:
            raise RefusedError("invalid_declaration", "Declare a capability with @provider.capability first")
        declaration = encode({**self._form, "capabilities": [one.declaration for one in self._handlers.values()]})
        self._instance = Instance(self._connection, declaration, self._handlers, self._concurrency, loop)
        return self._instance

    async def _close(self, grace_ms: float) -> None:
        if instance := self._instance:
            await instance.close(grace_ms / 1000)
            self._instance = None


class Provider(_Declaring):
    """Serves capabilities from this process. Its coroutine handlers share one event loop, on a thread of their own."""

    def start(self) -> None:
        """Serves the capabilities in the background. Returns once they can be called, and waits if Reach is down."""
        instance = self._prepare(_handler_loop(os.getpid()))
        try:
            block(instance.start())
        except BaseException:
            self.close(grace_ms=0)
            raise

    def close(self, *, grace_ms: float = _GRACE_MS) -> None:
        """Takes no more calls, lets running ones finish, and sends their results.

        A call that is still running after `grace_ms` ends as `unknown`.
        """
        block(self._close(grace_ms))

    def run(self, *, grace_ms: float = _GRACE_MS) -> None:
        """Serves until Ctrl-C or SIGTERM, and then closes. Call it from the main thread."""
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt):
                self.start()
                while self._instance:
                    time.sleep(0.5)
        finally:
            signal.signal(signal.SIGTERM, before)
            self.close(grace_ms=grace_ms)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncProvider(_Declaring):
    """The asyncio version of `Provider`. Coroutine handlers run on the event loop that starts it."""

    async def start(self) -> None:
        """Serves the capabilities in the background. Returns once they can be called, and waits if Reach is down."""
        instance = self._prepare(asyncio.get_running_loop())
        try:
            await relay(instance.start())
        except BaseException:
            await self.close(grace_ms=0)
            raise

    async def close(self, *, grace_ms: float = _GRACE_MS) -> None:
        """Takes no more calls, lets running ones finish, and sends their results.

        A call that is still running after `grace_ms` ends as `unknown`.
        """
        await relay(self._close(grace_ms))

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


@cache
def _handler_loop(pid: int) -> asyncio.AbstractEventLoop:
    return start_loop(f"agent-reach-handlers-{pid}")


def _given(form: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in form.items() if value is not None}
