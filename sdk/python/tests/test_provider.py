import asyncio
import os
import subprocess
import sys
import threading
import time
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from agent_reach import AsyncReachClient, CallFailedError, IncomingCall, RefusedError, WaitEndedError


class Line(BaseModel):
    sku: str
    price: Decimal

    @field_validator("sku")
    @classmethod
    def known(cls, sku):
        if sku != "A1":
            raise ValueError("is not sold")
        return sku


class Quote(BaseModel):
    total: Decimal
    year: int
    speed: str


def quote(
    lines: list[Line],
    due: "date",
    copies: Annotated[int, Field(ge=1, description="How many")] = 1,
    speed: Literal["slow", "fast"] = "slow",
) -> Quote:
    """Price an order."""
    return Quote(total=sum(line.price for line in lines) * copies, year=due.year, speed=speed)


def test_hints_give_the_schemas_and_the_types_of_the_arguments(client, provider):
    assert provider.capability(quote, effect="read") is quote
    provider.start()
    [found] = client.capabilities()
    schema = found.offers[0].input_schema
    assert (found.name, found.description, schema["required"]) == ("quote", "Price an order.", ["lines", "due"])
    assert schema["properties"]["copies"] == {"type": "integer", "minimum": 1, "default": 1, "description": "How many"}
    assert found.offers[0].output_schema["properties"]["total"] == {"type": "number"}

    lines = [{"sku": "A1", "price": price} for price in (0.1, "0.2", Decimal("1.00000000000000000001"))]
    result = client.invoke(capability="quote", params={"lines": lines, "due": date(2027, 1, 5), "extra": 1})
    assert result.content == {"total": Decimal("1.30000000000000000001"), "year": 2027, "speed": "slow"}
    assert result.unused_params == ["extra"]


def test_a_version_with_weight_zero_serves_only_the_calls_that_pin_it(client, provider):
    provider.capability("which", description="Name the version")(lambda: "old")
    canary = client.provider(version="2", weight=0)
    canary.capability("which", description="Name the version")(lambda: "new")
    with provider, canary:
        receipts = [client.invoke(capability="which", version=version) for version in (None, "2")]
        assert [(one.version, one.content) for one in receipts] == [("1", "old"), ("2", "new")]
        assert [offer.weight for offer in client.capabilities()[0].offers] == [None, 0]


def test_what_only_a_validator_can_refuse_starts_nothing_and_is_not_quoted(client, provider):
    provider.capability(quote)
    provider.start()
    with pytest.raises(CallFailedError, match=r"lines\.0\.sku") as caught:
        client.invoke(capability="quote", params={"lines": [{"sku": "secret", "price": 1}], "due": "2027-01-05"})
    assert caught.value.reason == "invalid_params"
    assert "secret" not in str(caught.value)


def test_a_result_that_breaks_its_hint_fails(client, provider):
    @provider.capability(description="Count")
    def count() -> int:
        return "many"

    provider.start()
    with pytest.raises(CallFailedError) as caught:
        client.invoke(capability="count")
    assert caught.value.reason == "invalid_result"


def test_a_wrong_declaration_says_what_to_change(provider):
    with pytest.raises(RefusedError, match="docstring"):
        provider.capability(lambda: 1)
    with pytest.raises(RefusedError, match="by name"):
        provider.capability(description="Sum")(lambda *numbers: sum(numbers))
    provider.capability(quote, idempotant=True)
    with pytest.raises(RefusedError, match="twice"):
        provider.capability(quote)
    with pytest.raises(RefusedError, match="idempotent"):
        provider.start()


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_handler_that_exits_fails_only_its_call(client, provider, kind):
    def leave(code: int):
        return sys.exit(code) if code else "stayed"

    async def leave_async(code: int):
        return leave(code)

    provider.capability("leave", description="Leave")(leave if kind == "def" else leave_async)
    provider.start()
    with pytest.raises(CallFailedError):
        client.invoke(capability="leave", params={"code": 1})
    assert client.invoke(capability="leave", params={"code": 0}).content == "stayed"


def test_blocking_handlers_delay_no_heartbeat(client, token):
    started, released = threading.Semaphore(0), threading.Event()

    def block():
        started.release()
        return released.wait(100)

    async def block_the_loop():
        return block()

    def watch():
        calls = [client.dispatch(capability=name) for name in ("block", "block_the_loop")]
        assert all(started.acquire(timeout=60) for _ in calls)
        try:
            # Nothing happening is the point: the lease would run out in the meantime.
            until = time.monotonic() + 9.5
            while time.monotonic() < until:
                assert [one.online for one in client.capabilities()] == [True, True]
                time.sleep(0.25)
        finally:
            released.set()
        return [call.wait().content for call in calls]

    async def serve():
        provider = AsyncReachClient(token=token).provider(heartbeat_ttl=8)
        for handler in (block, block_the_loop):
            provider.capability(handler, description=handler.__name__)
        async with provider:
            return await asyncio.to_thread(watch)

    assert asyncio.run(serve()) == [True, True]


def test_work_past_its_deadline_keeps_its_slot(client):
    released, runs = threading.Event(), []
    provider = client.provider(concurrency=1)

    @provider.capability(timeout_ms=1000)
    def stuck():
        """Hang."""
        runs.append("stuck")
        released.wait(100)
        runs.append("freed")

    provider.capability("quick", description="Answer")(lambda: runs.append("quick"))
    with provider:
        first = client.dispatch(capability="stuck")
        with pytest.raises(CallFailedError):
            first.wait()
        second = client.dispatch(capability="quick", timeout="300ms")
        with pytest.raises(WaitEndedError):
            second.wait()
        released.set()
        second.wait(timeout="60s")
    assert runs == ["stuck", "freed", "quick"]
    assert client.wait(first.request_id).status == "success"


def test_progress_moves_the_deadline(client, provider):
    @provider.capability(timeout_ms=6000)
    def crawl(call: IncomingCall):
        """Take longer than the timeout."""
        for step in range(65):
            call.progress(f"step {step}")
            call.stopped.wait(0.1)
            call.raise_if_stopped()
        return call.intent

    provider.start()
    assert client.dispatch(capability="crawl", intent="slowly").wait().content == "slowly"


def test_run_finishes_its_call_after_sigterm(client, token):
    program = """
import sys
from agent_reach import ReachClient
provider = ReachClient().provider()

@provider.capability(description="Read a line", effect="write")
def read():
    print("started", flush=True)
    return sys.stdin.readline().strip()

provider.run()
"""
    environment = {**os.environ, "REACH_TOKEN": token}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    child = subprocess.Popen([sys.executable, "-c", program], env=environment, text=True, **pipes)

    def until_online(expected):
        while [one.online for one in client.capabilities()] != [expected]:
            assert child.poll() is None
            time.sleep(0.05)

    try:
        until_online(True)
        call = client.dispatch(capability="read")
        assert child.stdout.readline() == "started\n"
        child.terminate()
        until_online(False)
        assert child.communicate("last\n") == ("", "")
        assert (child.returncode, call.wait().content) == (0, "last")
    finally:
        child.kill()
