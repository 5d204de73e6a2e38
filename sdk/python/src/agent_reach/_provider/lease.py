import asyncio
import itertools
from contextlib import suppress

from .._connection import Connection, log
from .._errors import ReachError
from .._failure import Failure, retry_delay
from .._gen import registry_pb2 as pb
from .._gen.services import RegistryService

# Refusals that would only be repeated if the same registration were sent again.
_FINAL = (
    "invalid_declaration",
    "invalid_request",
    "invalid_settings",
    "too_large",
    "permission_denied",
    "unauthenticated",
)


class Lease:
    """Keeps an instance registered."""

    def __init__(self, connection: Connection, instance_id: str, declaration: str) -> None:
        self._transport = connection.transport
        self._id = instance_id
        self._declaration = declaration
        self._interval = 5.0
        self._heartbeats: asyncio.Task[None] | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._ended = False

    async def start(self) -> None:
        """Registers, waiting out any outage, and then heartbeats until `end`. Raises when Reach refuses."""
        await self._register()
        self._heartbeats = asyncio.create_task(self._heartbeat())

    async def renew(self) -> None:
        """Registers again after a lost lease."""
        if self._ended:
            return
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._register_again())
        await asyncio.wait([self._renewal])

    async def end(self) -> None:
        """Deregisters. If that request fails, the lease runs out by itself."""
        self._ended = True
        for task in (self._heartbeats, self._renewal):
            if task:
                task.cancel()
        with suppress(Failure):
            await self._transport.unary(RegistryService.Deregister, pb.DeregisterRequest(instance_id=self._id), 3)

    async def _register_again(self) -> None:
        try:
            await self._register()
        except ReachError as error:
            log.warning("Cannot register again: %s", error)

    async def _register(self) -> None:
        request = pb.RegisterRequest(instance_id=self._id, declaration=self._declaration)
        for failures in itertools.count():
            try:
                # The server embeds the declaration's texts before it answers.
                answer = await self._transport.unary(RegistryService.Register, request, 120)
                break
            except Failure as failure:
                if failure.error.reason in _FINAL:
                    raise failure.error from None
                if failures == 0:
                    log.warning("%s; the provider will keep trying to register", failure.error)
                await asyncio.sleep(retry_delay(failures, failure.error))
        self._interval = answer.heartbeat_interval.ToMilliseconds() / 1000 or self._interval
        log.info("Registered as instance %s, with a TTL of %d s", self._id, answer.ttl.seconds)
        for warning in answer.warnings:
            log.warning("%s", warning)

    async def _heartbeat(self) -> None:
        request = pb.HeartbeatRequest(instance_id=self._id)
        pause = self._interval
        while True:
            await asyncio.sleep(pause)
            try:
                if not (await self._transport.unary(RegistryService.Heartbeat, request, self._interval)).registered:
                    await self.renew()
                pause = self._interval
            except Failure:
                # After a failed heartbeat, the next one is sent sooner, so that the lease does not run out.
                pause = min(1, self._interval)
