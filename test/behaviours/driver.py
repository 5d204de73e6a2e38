"""Drives the Python SDK, sync or async, for the shared behaviours. driver.mjs has the same operations."""

import asyncio
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from agent_reach import Answer, AsyncReachClient, HandlerError, IncomingCall, ReachClient, verify_caller_statement

ASYNC = sys.argv[1] == "async"

tracing = TracerProvider()
tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(tracing)


async def do(method, *args, **kwargs):
    return await (method(*args, **kwargs) if ASYNC else asyncio.to_thread(method, *args, **kwargs))


def echo(call: IncomingCall):
    call.set_cost("0.004")
    seen = {name: getattr(call, name) for name in ("params", "intent", "context", "caller")}
    return {**seen, "statement": call.caller_statement}


def add(a: int, b: int = 1) -> int:
    return a + b


def find(order_id: str) -> str:
    return order_id


def fail(call: IncomingCall):
    if call.attempt > 1:
        return call.attempt
    raise HandlerError("out of stock", **call.params) if call.params else ValueError("broken")


class Seat(BaseModel):
    seat: int


def ask(call: IncomingCall):
    answer = call.ask("Which seat?", schema=Seat)
    return [answer.action, answer.content]


async def ask_async(call: IncomingCall):
    answer = await call.ask_async("Which seat?", schema=Seat)
    return [answer.action, answer.content]


class Agent:
    def __init__(self, url, **settings):
        self.url = url
        self.client = (AsyncReachClient if ASYNC else ReachClient)(endpoint=url, **settings)
        self.log = []
        self.released = threading.Event()

    def begin(self, call):
        self.log.append("started")
        if "progress" in call.params:
            call.progress(call.params["progress"], 0.5)

    def hold(self, call: IncomingCall):
        self.begin(call)
        while not self.released.is_set():
            if call.stopped.wait(0.02):
                self.log.append(call.stop_reason)
                if "stubborn" not in call.params:
                    call.raise_if_stopped()
                self.released.wait()
        return "released"

    async def hold_async(self, call: IncomingCall):
        self.begin(call)
        try:
            await asyncio.to_thread(self.released.wait)
        except asyncio.CancelledError:
            self.log.append(call.stop_reason)
            if "stubborn" not in call.params:
                raise
            await asyncio.to_thread(self.released.wait)
        return "released"

    def check(self, asked):
        """It raises, then gives no answer in two ways, and then the one that the request id names."""
        self.log.append(asked.call_id)
        times = self.log.count(asked.call_id)
        if times == 1:
            raise ValueError("broken")
        if times <= 3:
            return {"status": "running" if times == 2 else "unknown"}
        content = {"attempt": asked.attempt, "caller": asked.caller}
        error = {"reason": "sold_out", "message": "out of stock"}
        return {"status": asked.request_id, "content": content, "cost": "0.004", "error": error}

    async def check_async(self, asked):
        return self.check(asked)

    def pay(self, call: IncomingCall):
        self.log.append("paid")
        return call.params

    def chooser(self, pick):
        """`pick` is what it answers: a candidate's place, a name, or None."""

        def choose(candidates):
            self.log.append(",".join(f"{one.capability}: {one.effect}" for one in candidates))
            return candidates[pick] if isinstance(pick, int) else pick

        async def choose_async(candidates):
            return choose(candidates)

        return choose_async if ASYNC else choose

    def relay(self, call: IncomingCall):
        return self.client.invoke(**call.params).content

    async def relay_async(self, call: IncomingCall):
        return (await self.client.invoke(**call.params)).content

    async def provide(self, name, **options):
        hold, relay = (self.hold_async, self.relay_async) if ASYNC else (self.hold, self.relay)
        check = self.check_async if ASYNC else self.check
        form, handler = {
            "echo": ({"context_fields": ["city", "secret"], "cost_per_call": "0.01"}, echo),
            "add": ({"effect": "read", "written_examples": ["sum up"]}, add),
            "find": ({"description": "Find an order"}, find),
            "pay": ({"effect": "write"}, self.pay),
            "fail": ({"idempotent": True}, fail),
            "ask": ({}, ask_async if ASYNC else ask),
            "nan": ({}, lambda: float("nan")),
            "hold": ({}, hold),
            "hurry": ({"timeout_ms": 2000}, hold),
            "checked": ({"timeout_ms": 2000, "cost_per_call": "0.01", "check": check}, hold),
            "relay": ({}, relay),
        }[name]
        self.provider = self.client.provider(**options)
        self.provider.capability(name, **{"description": f"Does {name}", **form})(handler)
        await do(self.provider.start)
        return self.provider.instance_id

    async def open(self, start, on_gap=False, **options):
        options["on_gap"] = (lambda: self.log.append("gap")) if on_gap else None
        self.feed = await (start(**options).__aenter__() if ASYNC else do(start, **options))

    async def perform(self, operation, args):
        if "pick" in args:
            args["choose"] = self.chooser(args.pop("pick"))
        if reply := args.pop("reply", None):
            args["on_question"] = lambda question: self.log.append(question.message) or Answer(**reply)
        match operation:
            case "dispatch":
                self.handle = await do(self.client.dispatch, **args)
                return self.handle.receipt
            case "handle_wait" | "handle_cancel":
                return await do(getattr(self.handle, operation.removeprefix("handle_")), **args)
            case "put_context" | "get_context" | "delete_context" | "delete_session_context":
                return await do(getattr(self.client.context, operation.removesuffix("_context")), **args)
            case "subscribe" | "watch_receipts":
                return await self.open(getattr(self.client, operation), **args)
            case "next":
                return await do(anext if ASYNC else next, self.feed)
            case "verify":
                return await asyncio.to_thread(verify_caller_statement, endpoint=self.url, **args)
            case "provide":
                return await self.provide(**args)
            case "close":
                return await do(self.provider.close, **args)
            case "release":
                return self.released.set()
            case "log":
                return self.log
            case _:
                return await do(getattr(self.client, operation), **args)


agents = {}


async def answer(id, settings, operation, args):
    key = json.dumps(settings)
    if key not in agents:
        agents[key] = Agent(**settings)
    try:
        reply = {"value": await agents[key].perform(operation, args)}
    except Exception as error:
        reply = {"error": {**vars(error), "kind": type(error).__name__, "message": str(error)}}
    print(json.dumps(to_jsonable_python({"id": id, **reply}, fallback=str)), flush=True)


async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(200))
    tasks = []
    while line := await asyncio.to_thread(sys.stdin.readline):
        tasks.append(asyncio.create_task(answer(**json.loads(line))))
    os._exit(0)


asyncio.run(main())
