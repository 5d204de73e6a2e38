"""The thread on which all of the SDK's I/O runs.

Users' code never runs on it, so nothing that blocks can delay a heartbeat, and one implementation serves both clients.
"""

import asyncio
import atexit
import os
import selectors
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp

T = TypeVar("T")


def start_loop(name: str) -> asyncio.AbstractEventLoop:
    # A forked child shares its parent's epoll, so the parent would get no more events from a connection that the child
    # closes. Poll keeps no state in the kernel, and so does not have this problem.
    loop = asyncio.SelectorEventLoop(selectors.PollSelector()) if hasattr(os, "fork") else asyncio.new_event_loop()

    def work() -> None:
        while True:
            # asyncio lets these out of a task, but a handler that calls sys.exit must not end the other handlers.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=work, name=name, daemon=True).start()
    return loop


class _Engine:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.loop = start_loop("agent-reach")
        self.http = asyncio.run_coroutine_threadsafe(self._open(), self.loop).result()
        atexit.register(self._close)

    async def _open(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=30)
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def _end(self) -> None:
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await self.http.close()

    def _close(self) -> None:
        if self.pid == os.getpid():
            asyncio.run_coroutine_threadsafe(self._end(), self.loop).result(5)


_engines: dict[int, _Engine] = {}
_locks: dict[int, threading.Lock] = {}


def engine() -> _Engine:
    """One for each process, so that a client made before a fork works after it."""
    pid = os.getpid()
    if pid not in _engines:
        with _locks.setdefault(pid, threading.Lock()):
            if pid not in _engines:
                _engines[pid] = _Engine()
    return _engines[pid]


def block(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine on the SDK's thread, with the caller's context variables, and waits for its result."""
    future = asyncio.run_coroutine_threadsafe(work, engine().loop)
    try:
        return future.result()
    finally:
        future.cancel()


async def relay(work: Coroutine[Any, Any, T]) -> T:
    """Does what `block` does, for a caller on any event loop."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, engine().loop))
