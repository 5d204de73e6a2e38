"""Streams that resume from their cursor."""

import asyncio
import math
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, Self, TypeVar

from ._arguments import build
from ._connection import Connection, log
from ._contracts import Method
from ._decode import to_event, to_receipt
from ._engine import block, relay
from ._errors import GapError
from ._failure import Failure, retry_delay
from ._gen.services import CallbackService, EventService
from ._types import Event, Receipt

T = TypeVar("T")
OnGap = Callable[[], object] | None

_READ_AHEAD = 16


@dataclass
class _Gap:
    after: str


class Source(Generic[T]):
    """Reads ahead on the engine. Readers take from `items` themselves, so a wait that is given up loses nothing."""

    def __init__(
        self, connection: Connection, method: Method[Any, Any], item_of: Callable[[Any], T | None], **request: object
    ) -> None:
        self._connection = connection
        self._method = method
        self._request = build(method.request, **request)
        self._item_of = item_of
        self.items: deque[T | _Gap] = deque()
        self.closed = False
        self._pump: asyncio.Task[None] | None = None
        self._opened = False
        self._news = asyncio.Event()
        self._room = asyncio.Event()

    async def open(self) -> None:
        await self._until(lambda: self._opened)

    async def fill(self) -> None:
        self._room.set()
        await self._until(lambda: bool(self.items))

    def close(self) -> None:
        self.closed = True
        if self._pump:
            self._pump.get_loop().call_soon_threadsafe(self._pump.cancel)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self.closed):
            if self._pump is None:
                self._pump = asyncio.create_task(self._resume())
                self._pump.add_done_callback(lambda _: self._news.set())
            if self._pump.done():
                return self._pump.result()
            self._news.clear()
            await self._news.wait()

    async def _resume(self) -> None:
        # A feed gives up only if it has never opened, because the cause is then more likely a wrong address.
        give_up_at = monotonic() + self._connection.retry_for
        failures = 0
        while not self.closed:
            error = None
            try:
                async with aclosing(self._connection.transport.stream(self._method, self._request)) as stream:
                    async for message in stream:
                        give_up_at, failures = math.inf, 0
                        await self._keep(message)
            except Failure as failure:
                error = failure.error
                passing = failure.passing or failure.doubtful or error.reason == "rate_limited"
                if not passing or monotonic() >= give_up_at:
                    raise error from None
                if failures == 1:
                    log.warning("%s; the stream will resume", error)
            await asyncio.sleep(retry_delay(failures, error))
            failures += 1

    async def _keep(self, message: Any) -> None:
        if message.gap:
            self.items.append(_Gap(self._request.cursor))
        if (item := self._item_of(message)) is not None:
            self.items.append(item)
        self._request.cursor = message.cursor or self._request.cursor
        self._opened = True
        self._news.set()
        while len(self.items) >= _READ_AHEAD:
            self._room.clear()
            await self._room.wait()


def events(connection: Connection, capability: str, cursor: str | None) -> Source[Event]:
    def event_of(message: Any) -> Event | None:
        return to_event(message.event, message.cursor) if message.HasField("event") else None

    return Source(connection, EventService.Subscribe, event_of, capability=capability, cursor=cursor)


def receipts(connection: Connection, whole_tenant: bool, cursor: str | None) -> Source[Receipt]:
    def receipt_of(message: Any) -> Receipt | None:
        return to_receipt(message.receipt, message.cursor) if message.HasField("receipt") else None

    return Source(connection, CallbackService.WatchReceipts, receipt_of, whole_tenant=whole_tenant, cursor=cursor)


class _Reader(Generic[T]):
    def __init__(self, source: Source[T], on_gap: OnGap) -> None:
        self._source = source
        self._on_gap = on_gap
        weakref.finalize(self, source.close)

    def close(self) -> None:
        """Ends the feed quietly. Any thread may call it."""
        self._source.close()

    def _take(self) -> T | None:
        while self._source.items:
            item = self._source.items.popleft()
            if not isinstance(item, _Gap):
                return item
            if self._on_gap is None:
                self.close()
                raise GapError(item.after)
            self._on_gap()
        return None


class Feed(_Reader[T]):
    """Items in commit order, each with its `cursor`. It is open once it is made, and resumes by itself."""

    def __init__(self, source: Source[T], on_gap: OnGap) -> None:
        super().__init__(source, on_gap)
        block(source.open())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        while not self._source.closed:
            if (item := self._take()) is not None:
                return item
            block(self._source.fill())
        raise StopIteration


class AsyncFeed(_Reader[T]):
    """The asyncio version of `Feed`. It opens at `async with`, or else at the first read, and then misses nothing."""

    async def __aenter__(self) -> Self:
        await relay(self._source.open())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        while not self._source.closed:
            if (item := self._take()) is not None:
                return item
            await relay(self._source.fill())
        raise StopAsyncIteration
