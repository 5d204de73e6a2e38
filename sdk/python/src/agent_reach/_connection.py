import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from ._contracts import Method, Request, Response
from ._errors import AcceptanceUnknownError, UnreachableError
from ._failure import Failure, retry_delay
from ._transport import ANSWER_TIMEOUT, Address, TokenSource, Transport, read_variable

T = TypeVar("T")

log = logging.getLogger("agent_reach")


class Connection:
    """Sends one agent's requests to one server, retries them, and turns their failures into ReachErrors."""

    def __init__(
        self, address: Address, token: TokenSource | None, agent_id: str | None, tenant: str | None, retry_for: float
    ) -> None:
        self.transport = Transport(address, read_variable("REACH_TOKEN") if token is None else token, tenant)
        self.agent_id = agent_id
        self.retry_for = retry_for
        # Set from the moment that a request gave up on the server until the server next answers.
        self._down: str | None = None
        self._next_try_at = 0.0

    async def call(self, method: Method[Request, Response], request: Request) -> Response:
        return await self.send(lambda: self.transport.unary(method, request))

    async def send(
        self, attempt: Callable[[], Awaitable[T]], *, request_id: str | None = None, retry_for: float | None = None
    ) -> T:
        """Sends a request, and sends it again after a temporary failure. Raises a ReachError.

        Give `request_id` when the request starts a call. If it is then unclear whether Reach accepted the call, the
        error is an AcceptanceUnknownError.
        """
        ordinary = retry_for is None
        if ordinary and self._down and monotonic() < self._next_try_at:
            known = UnreachableError(self._down)
            known.request_id = request_id
            raise known
        doubtful = False
        give_up_at = None
        for failures in itertools.count():
            sent_at = monotonic()
            try:
                answer = await attempt()
                self._down = None
                return answer
            except Failure as caught:
                failure = caught
            error, now = failure.error, monotonic()
            unreachable = isinstance(error, UnreachableError)
            silent = isinstance(failure.__cause__, TimeoutError)
            if not unreachable:
                self._down = None
            doubtful |= failure.doubtful
            # A proxy that cuts a long wait is no sign of an outage, so the time allowed for retries starts again.
            cut = unreachable and now - sent_at > ANSWER_TIMEOUT and not silent
            if give_up_at is None or cut:
                give_up_at = now + (self.retry_for if retry_for is None else retry_for)
            delay = retry_delay(failures, error)
            passing = failure.passing or (doubtful and error.reason == "rate_limited")
            known_down = ordinary and self._down and not doubtful
            if not passing or known_down or now + delay >= give_up_at:
                break
            await asyncio.sleep(delay)

        if unreachable and (not failure.doubtful or (silent and ordinary)):
            self._down = str(error)
            # If the failure was slow, as when packets are dropped, requests in the next five seconds fail at once.
            self._next_try_at = now + 5 if now - sent_at > 1 else now
        if doubtful and request_id is not None:
            raise AcceptanceUnknownError(request_id, error) from error
        error.request_id = request_id
        raise error
